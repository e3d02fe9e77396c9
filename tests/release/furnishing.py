"""The cluster that the release was run on, and the ids in it that differ from one sandbox to the next."""

SERVICE, CLAIM = "shop/web", "shop/data"


def furnish(cluster):
    cluster.add_machines(1)
    cluster.add_load_balancer(SERVICE, wait=False)
    cluster.add_claim(CLAIM, wait=False)
    cluster.settle()


def volume_of(cluster):
    claim = cluster.workload.get("PersistentVolumeClaim", CLAIM)
    return claim and cluster.workload.get("PersistentVolume", claim["spec"]["volumeName"])


def ids_of(cluster):
    """Each id under a name that says what it is. What the cluster lacks is left out."""
    ids = {
        "kube-system": cluster.workload.get("Namespace", "kube-system")["metadata"]["uid"],
        "account": getattr(cluster.cloud, "account_id", None),
        "vpc": getattr(cluster.cloud, "vpc_id", None),
    }
    for found in cluster.management.list("Cluster.cluster.x-k8s.io"):
        ids["cluster-api-cluster"] = found["metadata"]["uid"]
    for kind, id in cluster.cloud.inventory():
        ids.setdefault(kind, id)
    if service := cluster.workload.get("Service", SERVICE):
        ids["address"] = service["status"]["loadBalancer"]["ingress"][0]["hostname"]
    return {name: id for name, id in ids.items() if id}
