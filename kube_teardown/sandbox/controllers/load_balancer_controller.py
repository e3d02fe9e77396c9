"""The real AWS Load Balancer Controller, with its webhooks, in place of the stand-in, on moto."""

import base64
from collections.abc import Mapping

from kube_teardown.errors import TeardownError
from kube_teardown.kube.errors import ApiError
from kube_teardown.sandbox import identities, manifests
from kube_teardown.sandbox.clouds.aws import ClusterCloud
from kube_teardown.sandbox.clouds.aws.network import tag_list
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.supplied import Requirement, Supplied
from kube_teardown.sandbox.host.processes import LOOPBACK, Port, Process
from kube_teardown.sandbox.objects import Object, dig, key_of, new
from kube_teardown.sandbox.planes.plane import kind_of
from kube_teardown.sandbox.standins.load_balancer import AWS_REQUEST, GROUP, LoadBalancer, address_of

NAME = "aws-load-balancer-controller"
_ADMISSION = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_GATEWAY_API = "gateway.networking.k8s.io"
REQUIRES = Requirement(
    NAME,
    (NAME,),
    (
        *(f"{each}.elbv2.k8s.aws" for each in ("targetgroupbindings", "ingressclassparams")),
        *(f"{each}configurations.gateway.k8s.aws" for each in ("targetgroup", "loadbalancer", "listenerrule")),
        *(f"{each}.{_GATEWAY_API}" for each in ("gatewayclasses", "gateways", "httproutes", "grpcroutes")),
        f"referencegrants.{_GATEWAY_API}",
        *_ADMISSION,
    ),
)
Annotations = Mapping[str, str] | None


class LoadBalancerController:
    """Runs until `stop` or the next reset. Add the cluster's machines first, and call `settle` after adding objects."""

    def __init__(self, cluster: Cluster, supplied: Supplied):
        if not isinstance(cluster.cloud, ClusterCloud):
            raise TeardownError(f"{cluster.name} is not on AWS; make it with aws=True")
        self._cloud, self._plane, self._elbv2 = cluster.cloud, cluster.workload, cluster.cloud.sandbox.client("elbv2")
        self._exposed: list[Object] = []
        cluster.pause(LoadBalancer.name)
        supplied.install_crds(cluster.sandbox, self._plane)
        self._add_subnets()
        self.access_key_id, secret = self._cloud.sandbox.keys.issue()
        """A key that only this controller uses, so that `sandbox.aws.calls` shows who did what."""
        self._process = self._start(cluster, supplied, secret)
        self._plane.apply(manifests.ingress_class())

    def add_service(self, key: str, type: str = "LoadBalancer", annotations: Annotations = None) -> None:
        """A Service with a network load balancer."""
        metadata = {"annotations": {**({} if type == "LoadBalancer" else AWS_REQUEST), **(annotations or {})}}
        self._expose(new("v1", "Service", key, metadata, spec={"type": type, "ports": [{"port": 80}]}))

    def add_ingress(self, key: str, host: str, group: str = "", annotations: Annotations = None) -> None:
        metadata = {"annotations": {**({GROUP: group} if group else {}), **(annotations or {})}}
        backend = {"service": {"name": self._backend_for(key), "port": {"number": 80}}}
        rule = {"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
        spec = {"ingressClassName": manifests.INGRESS_CLASS, "rules": [rule]}
        self._expose(new("networking.k8s.io/v1", "Ingress", key, metadata, spec=spec))

    def add_gateway(self, key: str) -> None:
        """A Gateway with an application load balancer, and a route of the same name."""
        api, gateway = f"{_GATEWAY_API}/v1", manifests.gateway(key)
        of_class = gateway["spec"]["gatewayClassName"]
        self._plane.apply(new(api, "GatewayClass", of_class, spec={"controllerName": "gateway.k8s.aws/alb"}))
        rule = {"backendRefs": [{"name": self._backend_for(key), "port": 80}]}
        spec = {"parentRefs": [{"name": gateway["metadata"]["name"]}], "rules": [rule]}
        self._plane.create(new(api, "HTTPRoute", key, spec=spec))
        self._expose(gateway)

    def add_binding(self, key: str) -> str:
        """A user's own target group, bound to the nodes. Returns its ARN."""
        arn = self._cloud.network.target_group({})
        spec = {"serviceRef": {"name": self._backend_for(key), "port": 80}, "targetGroupARN": arn}
        self._plane.create(new("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", key, spec=spec))
        return arn

    def targets(self, target_group: str) -> set[str]:
        """The ids that are registered in it, and not draining."""
        found = self._elbv2.describe_target_health(TargetGroupArn=target_group)["TargetHealthDescriptions"]
        return {each["Target"]["Id"] for each in found if each["TargetHealth"]["State"] != "draining"}

    def settle(self) -> None:
        """Waits until every load balancer is made, and the nodes are registered for every binding."""

        def has_settled() -> bool:
            bindings = self._plane.list("TargetGroupBinding")
            return all(map(self._is_served, self._exposed)) and all(
                self.targets(each["spec"]["targetGroupARN"]) for each in bindings
            )

        self._process.wait_until(has_settled, 120)

    def stop(self) -> None:
        """Its webhooks stay registered, as when its pods are gone."""
        self._process.stop()

    def _expose(self, body: Object) -> None:
        self._exposed.append(self._plane.create(body))

    def _is_served(self, made: Object) -> bool:
        if dig(made, "spec", "type") in (None, "LoadBalancer"):
            return bool(address_of(self._plane.get(kind_of(made), key_of(made))))
        # The API server lets no other Service have an address, and the bindings are what the controller makes last.
        namespace, name = key_of(made).split("/")
        return bool(self._plane.list("TargetGroupBinding", namespace, labels=f"service.k8s.aws/stack-name={name}"))

    def _backend_for(self, key: str) -> str:
        spec = {"type": "NodePort", "ports": [{"port": 80}]}
        return str(self._plane.apply(new("v1", "Service", f"{key}-backend", spec=spec))["metadata"]["name"])

    def _add_subnets(self) -> None:
        """An application load balancer needs two zones."""
        cloud, ec2, block = self._cloud, self._cloud.sandbox.client("ec2"), "10.1.0.0/16"
        ec2.associate_vpc_cidr_block(VpcId=cloud.vpc_id, CidrBlock=block)
        second = ec2.create_subnet(VpcId=cloud.vpc_id, CidrBlock=block, AvailabilityZone=f"{cloud.region}b")
        roles = {f"kubernetes.io/role/{role}": "1" for role in ("elb", "internal-elb")}
        ec2.create_tags(Resources=[cloud.network.subnet_id, second["Subnet"]["SubnetId"]], Tags=tag_list(roles))

    def _start(self, cluster: Cluster, supplied: Supplied, secret: str) -> Process:
        program, port, cloud = supplied.program(cluster.sandbox, NAME), Port(), self._cloud
        cluster.sandbox.until_reset.callback(port.release)
        identities.write_certificates(program.home)
        flags = {
            "kubeconfig": program.kubeconfig(self._plane),
            "cluster-name": cloud.cluster_name,
            # Without these two it would ask the instance metadata service.
            "aws-region": cloud.region,
            "aws-vpc-id": cloud.vpc_id,
            **dict.fromkeys(("enable-leader-election", "enable-waf", "enable-wafv2", "enable-shield"), "false"),
            # Or it takes a keep tag off whenever it reconciles.
            "external-managed-tags": "kube-teardown.dev/keep",
            "webhook-bind-port": port.number,
            "webhook-cert-dir": program.home,
            "webhook-cert-file": "server.crt",
            "webhook-key-file": "server.key",
        }
        keys = {"AWS_ACCESS_KEY_ID": self.access_key_id, "AWS_SECRET_ACCESS_KEY": secret}
        process = program.start(flags, keys | {"AWS_ENDPOINT_URL": program.reach(cloud.sandbox.url)}, [port.number])
        authority = base64.b64encode((program.home / "ca.crt").read_bytes()).decode()
        for configuration in (each for kind in _ADMISSION for each in supplied.of_kind(kind)):
            self._register(configuration, f"https://{LOOPBACK}:{port.number}", authority)
        process.wait_until(self._claims_services)
        return process

    def _register(self, configuration: Object, url: str, authority: str) -> None:
        """Leaves out the webhooks on pods, which an installation limits to the pods that ask for them."""
        hooks = [
            hook | {"clientConfig": {"url": url + hook["clientConfig"]["service"]["path"], "caBundle": authority}}
            for hook in configuration["webhooks"]
            if not any("pods" in rule["resources"] for rule in hook["rules"])
        ]
        self._plane.apply(configuration | {"webhooks": hooks})

    def _claims_services(self) -> bool:
        try:
            return "loadBalancerClass" in self._plane.create(manifests.service("default/probe"), dry_run=True)["spec"]
        except ApiError:
            return False
