"""The fields that Google fills in where a new resource leaves them out."""

from kube_teardown.sandbox.objects import Object

DEFAULTS: dict[str, Object] = {
    "addresses": {"description": "", "addressType": "EXTERNAL", "networkTier": "PREMIUM"},
    "forwardingRules": {
        "description": "",
        "IPProtocol": "TCP",
        "loadBalancingScheme": "EXTERNAL",
        "networkTier": "PREMIUM",
    },
    "targetPools": {"description": "", "sessionAffinity": "NONE"},
    "backendServices": {
        "description": "",
        "loadBalancingScheme": "EXTERNAL",
        "protocol": "HTTP",
        "sessionAffinity": "NONE",
        "timeoutSec": 30,
    },
    "firewalls": {"description": "", "direction": "INGRESS", "priority": 1000, "disabled": False},
    "routes": {"description": "", "priority": 1000},
    "sslCertificates": {"type": "SELF_MANAGED"},
    "disks": {"status": "READY", "sizeGb": "10"},
    "snapshots": {"status": "READY"},
    "instances": {"status": "RUNNING", "deletionProtection": False},
}
