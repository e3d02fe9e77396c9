"""Clusters that deny writes to `kube-system`, by an authorizer, a policy or a webhook.

None of them holds back `system:masters`. So the sandbox's usual user may write there, and `limited` may not.
"""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CONFIG_MAPS, NAMESPACES
from kube_teardown.kube.errors import AdmissionError
from kube_teardown.sandbox import Sandbox
from kube_teardown.sandbox.identities import LIMITED, write_certificates
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.planes.local import LocalServers
from kube_teardown.sandbox.planes.servers import kubeconfig_text
from tests.support import rbac
from tests.support.waiting import eventually

ADMISSION, RBAC = "admissionregistration.k8s.io/v1", "rbac.authorization.k8s.io"
POLICY = "aks-managed-protect-system-namespaces"
EXEMPT = ["system:masters", "system:serviceaccounts:kube-system"]
BY_USERS = {"name": "users", "expression": f"!request.userInfo.groups.exists(g, g in {EXEMPT})"}
IN_SYSTEM = {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}
WRITES = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"], "scope": "Namespaced"}
IN_WORKLOAD = "system:serviceaccount:kube-teardown-state:kube-teardown"


def kubeconfig_of(sandbox, folder, in_management=LIMITED, in_workload=LIMITED):
    contexts = {
        "management": sandbox.management.context(in_management),
        "workload": sandbox.workload.context(in_workload),
    }
    (file := folder / f"kubeconfig-{in_workload.rpartition(':')[2]}").write_text(kubeconfig_text(contexts))
    return str(file)


def administrator(sandbox, folder):
    """The kubeconfig of a user who has every role, and is not exempt."""
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    user = {"apiGroup": RBAC, "kind": "User", "name": LIMITED}
    for plane in (sandbox.management, sandbox.workload):
        plane.apply(new(f"{RBAC}/v1", "ClusterRoleBinding", "administrator", roleRef=role, subjects=[user]))
    return kubeconfig_of(sandbox, folder)


def confined(sandbox, folder):
    """The kubeconfig of the accounts of deploy/, without what a locked cluster would not let anyone create."""
    for side in ("management", "workload"):
        for body in (*rbac.manifests(f"{side}-rbac.yaml"), *rbac.manifests(f"locked/{side}.yaml")):
            if body["metadata"].get("namespace") != "kube-system":
                sandbox.plane(side).apply(body)
    return kubeconfig_of(sandbox, folder, rbac.IN_MANAGEMENT, IN_WORKLOAD)


def lock_by_policy(plane, as_administrator):
    """As AKS Automatic does: access reviews say yes, and admission says no."""
    policy = {
        "matchConstraints": {"resourceRules": [WRITES], "namespaceSelector": IN_SYSTEM},
        "matchConditions": [BY_USERS],
        "validations": [{"expression": "false", "message": "this namespace is managed", "reason": "Forbidden"}],
    }
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicy", POLICY, spec=policy))
    binding = {"policyName": POLICY, "validationActions": ["Deny"]}
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicyBinding", f"{POLICY}-binding", spec=binding))
    _until_denied(plane, as_administrator, CONFIG_MAPS, {"namespace": "kube-system", "name": "probe"})


def deny_everywhere(plane, as_administrator, resource, message):
    """As an ordinary cluster's policy might, which is about the object and not about its namespace."""
    policy = {
        "matchConstraints": {"resourceRules": [WRITES | {"resources": [resource.plural]}]},
        "matchConditions": [BY_USERS],
        "validations": [{"expression": "false", "message": message}],
    }
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicy", "everywhere", spec=policy))
    binding = {"policyName": "everywhere", "validationActions": ["Deny"]}
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicyBinding", "everywhere", spec=binding))
    _until_denied(plane, as_administrator, resource, {"namespace": "default", "name": "probe"})


def _until_denied(plane, as_administrator, kind, metadata):
    api = Api(kubeconfig.from_files(as_administrator, plane.name))

    def bites():
        try:
            api.create(kind, {"metadata": metadata}, dry_run=True)
        except AdmissionError:
            return True
        return False

    eventually(bites)
    api.transport.close()


def deny_new_namespaces(plane, as_administrator, message):
    rule = {"apiGroups": [""], "apiVersions": ["*"], "resources": ["namespaces"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "message": message}],
    }
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicy", "namespaces", spec=policy))
    binding = {"policyName": "namespaces", "validationActions": ["Deny"]}
    plane.create(new(ADMISSION, "ValidatingAdmissionPolicyBinding", "namespaces", spec=binding))
    _until_denied(plane, as_administrator, NAMESPACES, {"name": "probe"})


class _Reviewer(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = json.dumps(review | self.verdict(review)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class _Webhook(_Reviewer):
    def verdict(self, review):
        return {"response": {"uid": review["request"]["uid"], "allowed": False, "status": {"message": "hands off"}}}


@contextmanager
def locked_by_webhook(plane, as_administrator, folder):
    """As a platform team's own webhook might, in words that the product does not know."""
    write_certificates(folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Webhook) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        authority = base64.b64encode((folder / "ca.crt").read_bytes()).decode()
        hook = {
            "name": "guard.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority},
            "rules": [WRITES],
            "namespaceSelector": IN_SYSTEM,
            "matchConditions": [BY_USERS],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        try:
            plane.create(new(ADMISSION, "ValidatingWebhookConfiguration", "guard", webhooks=[hook]))
            _until_denied(plane, as_administrator, CONFIG_MAPS, {"namespace": "kube-system", "name": "probe"})
            yield
        finally:
            server.shutdown()


class _Warden(_Reviewer):
    def verdict(self, review):
        asked, status = review["spec"].get("resourceAttributes", {}), {"allowed": False}
        is_managed = asked.get("namespace") == "kube-system" or asked.get("resource") in self.server.reserved
        if is_managed and asked["verb"] in ("create", "update", "patch", "delete", "deletecollection"):
            why = f'the namespace "kube-system" is managed and the request\'s verb "{asked["verb"]}" is denied'
            status |= {"denied": True, "reason": f"GKE Warden authz [denied by managed-namespaces-limitation]: {why}"}
        return {"status": status}


@contextmanager
def locked_by_authorizer(crds, folder):
    """A sandbox whose servers ask an authorizer before RBAC, as GKE Autopilot's do: access reviews say no too.

    Yields it with a set, to which a test may add resources that are denied everywhere.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Warden) as warden:
        warden.reserved = set()
        threading.Thread(target=warden.serve_forever, args=(0.05,), daemon=True).start()
        config = {
            "clusters": [{"name": "warden", "cluster": {"server": f"http://127.0.0.1:{warden.server_port}"}}],
            "contexts": [{"name": "warden", "context": {"cluster": "warden"}}],
            "current-context": "warden",
        }
        (file := folder / "authorizer").write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | config))
        flags = {
            "authorization-mode": "Webhook,RBAC",
            "authorization-webhook-config-file": file,
            "authorization-webhook-version": "v1",
            "authorization-webhook-cache-unauthorized-ttl": "0s",
        }
        usual = LocalServers._api_flags
        try:
            with patch.object(LocalServers, "_api_flags", lambda *args: usual(*args) | flags), Sandbox(crds) as sandbox:
                yield sandbox, warden.reserved
        finally:
            warden.shutdown()
