"""The real external-dns, on the sandbox's Route 53."""

from collections.abc import Callable, Mapping

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox.clouds.aws import ClusterCloud
from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.supplied import Requirement, Supplied
from kube_teardown.sandbox.standins.external_dns import FLAGS, ON, deployment

REQUIRES = Requirement("external-dns", ("external-dns",))


class RealExternalDns:
    """Watches the cluster's Services and Ingresses until `stop` or the next reset, whatever becomes of the nodes.

    `flags` are its own, without the dashes. The cluster gets a Deployment that shows them.
    """

    def __init__(self, cluster: Cluster, supplied: Supplied, flags: Mapping[str, str]):
        if not isinstance(cloud := cluster.cloud, ClusterCloud):
            raise TeardownError(f"{cluster.name} is not on AWS; make it with aws=True")
        cluster.workload.create(deployment(flags))
        program = supplied.program(cluster.sandbox, "external-dns")
        self.access_key_id, secret = cloud.sandbox.keys.issue()
        """A key that only it uses, so that `sandbox.aws.calls` shows who did what."""
        local = {
            "kubeconfig": program.kubeconfig(cluster.workload),
            "metrics-address": "127.0.0.1:0",
            "interval": "1s",
            "aws-batch-change-interval": "0s",
        }
        env = {
            "EXTERNAL_DNS_SOURCE": "service\ningress",
            "AWS_ENDPOINT_URL": program.reach(cloud.sandbox.url),
            "AWS_REGION": cloud.region,
            "AWS_ACCESS_KEY_ID": self.access_key_id,
            "AWS_SECRET_ACCESS_KEY": secret,
        }
        env |= {f"EXTERNAL_DNS_{flag.upper().replace('-', '_')}": ON for flag in flags if flags[flag] == ON}
        with_values = {flag: value for flag, value in flags.items() if value != ON}
        self._process = program.start({**FLAGS, **with_values, **local}, env)

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """Fails with the end of its log."""
        self._process.wait_until(is_done, 60)

    def stop(self) -> None:
        self._process.stop()
