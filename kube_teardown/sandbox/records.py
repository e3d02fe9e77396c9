"""Each kind of record as its owner would have made it, with the Secrets that it points at."""

from kube_teardown.sandbox.clouds.cloud import Account
from kube_teardown.sandbox.dialect import AWS
from kube_teardown.sandbox.objects import Object, new
from kube_teardown.sandbox.planes.plane import Plane

_MADE_UP_KEYS = {"accessKeyId": "SANDBOXACCESSKEY", "secretAccessKey": "sandbox-secret-access-key"}


class Record:
    target: str
    plane: Plane
    """Where the record lives."""
    kind: str
    key: str
    kubeconfig_key: str | None = None
    credentials_key: str | None = None
    own_url: str | None = None
    """What its kubeconfig names in place of the workload plane's URL."""

    def __init__(self, plane: Plane, workload: Plane, account: Account | None):
        self.plane, self._workload, self.account = plane, workload, account
        self.dialect = account.dialect if account else AWS

    def create(self) -> None:
        self.write_kubeconfig()
        if self.credentials_key:
            keys = self.account.secret_data() if self.account else _MADE_UP_KEYS
            self.plane.apply(new("v1", "Secret", self.credentials_key, stringData=keys))

    def write_kubeconfig(self) -> None:
        if self.kubeconfig_key:
            data = {"kubeconfig": self._workload.kubeconfig(url=self.own_url)}
            self.plane.apply(new("v1", "Secret", self.kubeconfig_key, stringData=data))


class ContextRecord(Record):
    """The record of a `context/` target. The teardown creates it, not the sandbox."""

    kind, key = "ConfigMap", "kube-system/kube-teardown"

    def __init__(self, workload: Plane):
        super().__init__(workload, workload, None)
        self.target = f"context/{workload.name}"


class ManagedRecord(Record):
    kind = "ManagedCluster"
    kubeconfig_key: str
    credentials_key: str

    def __init__(self, name: str, management: Plane, workload: Plane, account: Account | None):
        super().__init__(management, workload, account)
        self.target, self.key = f"managed/{name}", name
        self.kubeconfig_key = f"clusters/{name}-kubeconfig"
        self.credentials_key = f"clusters/{name}-{self.dialect.provider}"

    def create(self) -> None:
        super().create()
        spec: Object = {
            "kubeconfigSecretRef": _reference(self.kubeconfig_key) | {"key": "kubeconfig"},
            "machines": {"type": "kubermatic"},
            "credentialsSecretRef": _reference(self.credentials_key),
            "deleteCredentials": True,
        }
        if self.account:
            spec["cloud"] = {self.dialect.provider: self.account.settings()}
        self.plane.create(new("kube-teardown.dev/v1alpha1", self.kind, self.key, spec=spec))


class KubermaticRecord(Record):
    kubeconfig_key: str
    credentials_key: str

    def __init__(
        self,
        name: str,
        management: Plane,
        workload: Plane,
        account: Account | None,
        *,
        of_2020: bool,
        alive: bool,
    ):
        """`alive` adds the finalizers that only a live Kubermatic would clear."""
        super().__init__(management, workload, account)
        self.target, self.key = f"kubermatic/{name}", name
        self._of_2020, self._alive = of_2020, alive
        self._group = "kubermatic.k8s.io" if of_2020 else "kubermatic.k8c.io"
        self.prefix = "kubermatic.io/" if of_2020 else "kubermatic.k8c.io/"
        self.kind = f"Cluster.{self._group}"
        self.kubeconfig_key = f"cluster-{name}/admin-kubeconfig"
        self._provider = self.dialect.provider if account else "hetzner"
        self.credentials_key = f"kubermatic/credential-{self._provider}-{name}"

    def create(self) -> None:
        super().create()
        finalizers = ["delete-nodes", "cleanup-credentials-secrets"]
        if self._of_2020:
            finalizers += ["cleanup-image-registry-configs", "cleanup-credentials-requests"]
        if self._alive:
            finalizers += [*self.dialect.kubermatic_finalizers, "cleanup-namespace"]
        metadata: Object = {"finalizers": [self.prefix + name for name in finalizers]}
        if self.account and self.dialect is AWS:
            metadata["annotations"] = {"kubermatic.io/aws-region": self.account.region}
        status = {"namespaceName": f"cluster-{self.key}"}
        self.plane.create(new(f"{self._group}/v1", "Cluster", self.key, metadata, spec=self._spec(), status=status))
        if not self._of_2020:
            self.plane.patch(self.kind, self.key, {"status": status}, "status")

    def _spec(self) -> Object:
        settings = self.account.kubermatic_settings(self._of_2020) if self.account else {}
        cloud: Object = {
            "dc": "sandbox",
            self._provider: settings | {"credentialsReference": _reference(self.credentials_key)},
        }
        if not self._of_2020:
            cloud["providerName"] = self._provider
        return {
            "cloud": cloud,
            "clusterNetwork": {
                "dnsDomain": "cluster.local",
                "pods": {"cidrBlocks": ["172.25.0.0/16"]},
                "services": {"cidrBlocks": ["10.96.0.0/16"]},
                "proxyMode": "ipvs",
            },
            "exposeStrategy": "NodePort",
            "humanReadableName": self.key,
            "version": "1.34.3",
        }


def _reference(key: str) -> Object:
    namespace, _, name = key.partition("/")
    return {"namespace": namespace, "name": name}
