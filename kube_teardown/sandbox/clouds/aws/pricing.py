"""AWS's price list, which moto lacks. Its prices are made up: outside us-east-1, they are a fifth higher."""

import json
from collections.abc import Iterator
from typing import Any

from werkzeug import Response

from kube_teardown.sandbox.clouds.aws.calls import AwsError, Call

ENDPOINTS = ("us-east-1", "eu-central-1", "ap-south-1")
DISKS = {"gp3": 0.08, "gp2": 0.1, "io1": 0.125, "io2": 0.125, "st1": 0.045, "sc1": 0.015, "standard": 0.05}
DISK_USAGES = {"io1": "EBS:VolumeUsage.piops", "standard": "EBS:VolumeUsage"}
ADDRESSES = {"group": "VPCPublicIPv4Address"}
PRODUCTS: list[tuple[str, str, str, str, float, dict[str, str]]] = [
    *(
        (
            "AmazonEC2",
            "Storage",
            DISK_USAGES.get(name, f"EBS:VolumeUsage.{name}"),
            "GB-Mo",
            usd,
            {"volumeApiName": name},
        )
        for name, usd in DISKS.items()
    ),
    ("AmazonEC2", "Storage Snapshot", "EBS:SnapshotUsage", "GB-Mo", 0.05, {}),
    ("AmazonEC2", "Storage Snapshot", "EBS:SnapshotUsage.outposts", "GB-Mo", 0.027, {}),
    ("AmazonEC2", "Storage Snapshot", "EBS:SnapshotArchiveStorage", "GB-Mo", 0.0125, {}),
    ("AWSELB", "Load Balancer", "LoadBalancerUsage", "Hrs", 0.025, {}),
    ("AWSELB", "Load Balancer", "DataProcessing-Bytes", "GB", 0.008, {}),
    ("AWSELB", "Load Balancer-Network", "LoadBalancerUsage", "Hrs", 0.0225, {}),
    ("AWSELB", "Load Balancer-Network", "LCUUsage", "LCU-Hrs", 0.006, {}),
    ("AWSELB", "Load Balancer-Application", "LoadBalancerUsage", "Hrs", 0.0225, {}),
    ("AWSELB", "Load Balancer-Application", "TS-LoadBalancerUsage", "Hrs", 0.005, {}),
    ("AWSELB", "Load Balancer-Application", "Outposts-LoadBalancerUsage", "Hrs", 0.03, {}),
    ("AmazonVPC", "", "PublicIPv4:IdleAddress", "Hrs", 0.005, ADDRESSES),
    ("AmazonVPC", "", "PublicIPv4:InUseAddress", "Hrs", 0.005, ADDRESSES),
]
"""The service, family, usage type, unit, price and other attributes. As in AWS, some usage types end alike."""


def answer(call: Call) -> Response:
    params: Any = call.params
    if call.operation != "GetProducts" or call.region not in ENDPOINTS:
        raise AwsError("InvalidParameterException", f"The sandbox has no {call.action} in {call.region}.")
    wanted = {each["Field"]: each["Value"] for each in params.get("Filters", ())}
    offers = [
        json.dumps(offer)
        for offer in _offers(params["ServiceCode"], wanted.get("regionCode", "us-east-1"))
        if wanted.items() <= (offer["product"] | offer["product"]["attributes"]).items()
    ]
    body = {"FormatVersion": "aws_v1", "PriceList": offers}
    return Response(json.dumps(body), content_type="application/x-amz-json-1.1")


def _offers(service: str, region: str) -> Iterator[dict[str, Any]]:
    prefix, factor = ("", 1) if region == "us-east-1" else (f"{region[:2]}{region[3]}{region[-1]}-".upper(), 1.2)
    for number, (code, family, usage, unit, usd, attributes) in enumerate(PRODUCTS):
        if code == service:
            sku, price = f"SKU{number}", {"unit": unit, "pricePerUnit": {"USD": f"{usd * factor:.10f}"}}
            product = {"sku": sku, "attributes": {"regionCode": region, "usagetype": prefix + usage, **attributes}}
            yield {
                "serviceCode": service,
                "product": product | ({"productFamily": family} if family else {}),
                "terms": {"OnDemand": {f"{sku}.TERM": {"sku": sku, "priceDimensions": {f"{sku}.TERM.RATE": price}}}},
            }
