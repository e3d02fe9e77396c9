"""Prices, from the sandbox's price list or from the table."""

import json
import threading
import time

import pytest
from botocore.validate import validate_parameters

from kube_teardown.clouds.aws.prices import TABLE, Prices
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.sandbox.clouds.aws import pricing
from tests.support.aws import under_the_released_policy

RESOURCES = [
    AwsResource("Volume", "gp3", size_gib=100, variant="gp3"),
    AwsResource("Volume", "io1", size_gib=10, variant="io1"),
    AwsResource("Volume", "magnetic", size_gib=10, variant="standard"),
    AwsResource("Snapshot", "snapshot", size_gib=20),
    AwsResource("LoadBalancer", "classic", variant="classic"),
    AwsResource("LoadBalancer", "application", variant="application"),
    AwsResource("Address", "address"),
    AwsResource("Volume", "of a new type", size_gib=1, variant="gp9"),
    AwsResource("Volume", "of no known size", variant="gp3"),
    AwsResource("SecurityGroup", "free"),
]
IN_VIRGINIA = {"gp3": 8, "io1": 1.25, "magnetic": 0.5, "snapshot": 1, "classic": 18.25, "application": 16.425}
IN_VIRGINIA |= {"address": 3.65}


@pytest.fixture
def prices(account, connect):
    return lambda region="eu-central-1", patience=60: Prices(connect().client, account.account_id, region, patience)


def asked(account):
    return [call.region for call in account.calls if call.service == "pricing"]


def assert_costs(costs, factor, source):
    expected = {id: pytest.approx(usd * factor, abs=0.006) for id, usd in IN_VIRGINIA.items()}
    assert {id: cost.monthly_usd for id, cost in costs.items()} == expected
    assert {cost.prices for cost in costs.values()} == {source}


def test_the_price_list_is_asked_once_for_each_kind_and_region_that_has_something_to_price(account, prices):
    assert (prices().of(RESOURCES[-2:]), asked(account)) == ({}, [])
    assert (prices().of(RESOURCES[:3]).keys(), asked(account)) == ({"gp3", "io1", "magnetic"}, ["us-east-1"])

    assert_costs(prices().of(RESOURCES), 1.2, "AWS Price List, eu-central-1")
    assert_costs(prices("us-east-1").of(RESOURCES), 1, "AWS Price List, us-east-1")
    assert_costs(prices("cn-north-1").of(RESOURCES), 1, TABLE)
    assert asked(account) == 8 * ["us-east-1"]


def test_the_table_stands_in_for_a_list_that_is_denied_or_makes_no_sense(account, prices, monkeypatch):
    under_the_released_policy(account)
    assert_costs(prices("eu-west-1").of(RESOURCES), 1, TABLE)
    account.faults.allowed = None

    offers = pricing._offers
    monkeypatch.setattr(pricing, "_offers", lambda *where: (each | {"terms": []} for each in offers(*where)))
    assert_costs(prices("eu-west-2").of(RESOURCES), 1, TABLE)


def test_a_list_that_hangs_is_waited_for_once(account, prices):
    answer = threading.Event()
    account.faults.after_call.append(lambda call: answer.wait(60))
    slow, began = prices(patience=1), time.monotonic()

    for _ in range(5):
        assert_costs(slow.of(RESOURCES), 1, TABLE)

    assert time.monotonic() - began < 4
    answer.set()
    assert_costs(prices().of(RESOURCES), 1.2, "AWS Price List, eu-central-1")


def test_the_sandboxes_answer_fits_botocores_model(account):
    client, chosen = account.client("pricing", "us-east-1"), {"Field": "volumeApiName", "Value": "gp2"}
    client.get_products(ServiceCode="AmazonEC2", Filters=[{"Type": "TERM_MATCH", **chosen}])

    body = pricing.answer(account.calls[-1]).get_json(force=True)

    validate_parameters(body, client.meta.service_model.operation_model("GetProducts").output_shape)
    assert [json.loads(each)["product"]["attributes"]["usagetype"] for each in body["PriceList"]] == [
        "EBS:VolumeUsage.gp2"
    ]
