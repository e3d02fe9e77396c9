"""The objects that a cluster's users would apply."""

from kube_teardown.sandbox.dialect import AWS, Dialect
from kube_teardown.sandbox.objects import Object, new

INGRESS_CLASS = AWS.ingress_class
MACHINES_API = "cluster.k8s.io/v1alpha1"


def service(key: str) -> Object:
    # There are only 2,768 node ports, and a benchmark wants more Services than that.
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}], "allocateLoadBalancerNodePorts": False}
    return new("v1", "Service", key, spec=spec)


def ingress_class(dialect: Dialect = AWS) -> Object:
    spec = {"controller": dialect.ingress_controller}
    return new("networking.k8s.io/v1", "IngressClass", dialect.ingress_class, spec=spec)


def ingress(key: str, dialect: Dialect = AWS) -> Object:
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    spec = {"ingressClassName": dialect.ingress_class, "defaultBackend": backend}
    return new("networking.k8s.io/v1", "Ingress", key, spec=spec)


def gateway(key: str, dialect: Dialect = AWS) -> Object:
    spec = {"gatewayClassName": dialect.gateway_class, "listeners": [{"name": "http", "port": 80, "protocol": "HTTP"}]}
    return new("gateway.networking.k8s.io/v1", "Gateway", key, spec=spec)


def claim_spec(retain: bool = False) -> Object:
    return {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": "retain" if retain else "delete",
    }


def claim(key: str, retain: bool = False) -> Object:
    return new("v1", "PersistentVolumeClaim", key, spec=claim_spec(retain))


def pod_spec(*claims: str) -> Object:
    volumes = [{"name": f"v{n}", "persistentVolumeClaim": {"claimName": name}} for n, name in enumerate(claims)]
    return {"containers": [{"name": "app", "image": "app.invalid/app"}], "volumes": volumes}


def pod(key: str, *claims: str) -> Object:
    return new("v1", "Pod", key, {"labels": {"app": key.rpartition("/")[2]}}, spec=pod_spec(*claims))


def stateful_set(key: str, replicas: int) -> Object:
    labels = {"app": key.rpartition("/")[2]}
    spec = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec()},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}],
    }
    return new("apps/v1", "StatefulSet", key, spec=spec)


def machine_spec(provider: str = "aws", **settings: object) -> Object:
    value = {
        "cloudProvider": provider,
        "cloudProviderSpec": settings,
        "operatingSystem": "ubuntu",
        "operatingSystemSpec": {},
    }
    return {"providerSpec": {"value": value}, "versions": {"kubelet": "1.34.3"}}


def machine_deployment(name: str, replicas: int, machine: Object | None = None) -> Object:
    labels = {"pool": name}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": machine or machine_spec()},
    }
    return new(MACHINES_API, "MachineDeployment", f"kube-system/{name}", spec=spec)


def credentials_request(key: str) -> Object:
    namespace, _, name = key.partition("/")
    spec = {"secretRef": {"namespace": namespace, "name": f"{name}-credentials"}}
    return new("cloudcredential.openshift.io/v1", "CredentialsRequest", key, spec=spec)
