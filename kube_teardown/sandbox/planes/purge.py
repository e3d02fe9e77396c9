"""Taking a plane back to how it started, without restarting it.

The audit log says which kinds were written to, so only those are looked at.
"""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kube_teardown.kube.errors import AdmissionError, ConflictError, NotFoundError
from kube_teardown.sandbox.objects import Object, dig, finalizers_of, key_of, new
from kube_teardown.sandbox.planes.plane import Plane, Resource
from kube_teardown.sandbox.waiting import until

_ADMISSION = "admissionregistration.k8s.io"
_CRD = "CustomResourceDefinition"
_DEFINITIONS = ("apiextensions.k8s.io", "customresourcedefinitions")
_NAMESPACES = ("", "namespaces")


class Purge:
    def __init__(self, plane: Plane):
        """Notes the objects that the plane holds now. A purge keeps those."""
        self._plane = plane
        self._lasting = set(plane.snapshot())
        self._resources = plane.stored_resources()
        self._written: set[tuple[str, str, str]] = set()
        self._namespaces = {key_of(found): found["metadata"] for found in plane.list("Namespace")}

    def run(self) -> set[tuple[str, str]]:
        """Returns the (resource, name) of all that was written to, before the purge or during it."""
        self._written.clear()
        written = self._take_writes()
        touched = {(group, plural) for group, plural, _ in written}
        if not touched:
            return set()
        kinds_changed = not touched.isdisjoint({_DEFINITIONS, ("apiregistration.k8s.io", "apiservices")})
        resources = self._plane.stored_resources() if kinds_changed else self._resources
        for resource in resources:
            if resource.group in (_ADMISSION, "apiregistration.k8s.io") and _id(resource) in touched:
                self._clear(resource)
        # A terminating namespace admits nothing new, which stops controllers from making things again.
        added = self._extras(self._plane.resource("Namespace")) if _NAMESPACES in touched else []
        namespaces = [key_of(found) for found in added]
        for name in namespaces:
            until(lambda: self._remove("Namespace", name), f"namespace {name} to go")  # noqa: B023
        contents = [r for r in resources if r.kind not in ("Namespace", _CRD) and r.group != _ADMISSION]
        until(lambda: self._sweep(contents, touched), f"{self._plane.name} to be empty", seconds=600)
        if (_ADMISSION, "validatingadmissionpolicybindings") in touched:
            self._outwait_policies()
        if _NAMESPACES in touched:
            self._finish_namespaces(namespaces)
        if _DEFINITIONS in touched:
            definitions = self._plane.resource(_CRD)
            until(lambda: not self._clear(definitions), "the added CRDs to go")
        return {(plural, name) for _, plural, name in self._written}

    def _take_writes(self) -> set[tuple[str, str, str]]:
        requests = self._plane.audit_log.take()
        written = {(r.group, r.resource, r.name) for r in requests if r.is_write and not r.dry_run}
        self._written |= written
        return written

    def _sweep(self, resources: list[Resource], touched: set[tuple[str, str]]) -> bool:
        touched |= {(group, plural) for group, plural, _ in self._take_writes()}
        # Owners first: the core group holds what they make.
        due = sorted((r for r in resources if _id(r) in touched), key=lambda resource: not resource.group)
        return not sum(self._clear(resource) for resource in due)

    def _extras(self, resource: Resource) -> list[Object]:
        kind = self._plane.short_name(resource)
        return [
            found
            for found in self._plane.list_metadata(resource)
            if (kind, found["metadata"].get("namespace", ""), found["metadata"]["name"]) not in self._lasting
        ]

    def _clear(self, resource: Resource) -> int:
        keys = [key_of(found) for found in self._extras(resource)]
        with ThreadPoolExecutor(8) as pool:
            return len(list(pool.map(lambda key: self._remove(resource.name, key), keys)))

    def _remove(self, kind: str, key: str) -> bool:
        try:
            left = self._plane.delete(kind, key, grace_seconds=0)
            # A CRD's finalizer is what takes its objects out of etcd.
            if finalizers_of(left) and not kind.startswith(_CRD):
                self._plane.patch(kind, key, {"metadata": {"finalizers": None}})
        except AdmissionError:  # From a policy or webhook that is deleted, and not yet forgotten.
            return False
        except (NotFoundError, ConflictError):
            pass
        return True

    def _finish_namespaces(self, added: list[str]) -> None:
        for name in added:
            # This is the namespace controller's work, where that runs.
            with suppress(NotFoundError):
                body = new("v1", "Namespace", name, spec={"finalizers": []})
                self._plane.request("PUT", self._plane.path("Namespace", name, "finalize"), body=body)
        for found in self._plane.list("Namespace"):
            if key_of(found) in added:
                self._remove("Namespace", key_of(found))
                continue
            original = self._namespaces.get(key_of(found), {})
            for field in ("annotations", "labels"):
                if (present := dig(found, "metadata", field)) != original.get(field):
                    restored = dict.fromkeys(present or {}) | original.get(field, {})
                    self._plane.patch("Namespace", key_of(found), {"metadata": {field: restored}})

    def _outwait_policies(self) -> None:
        """Waits until deleted policies are out of force. That is so once a policy made after them denies a request."""
        name = f"sandbox-{uuid.uuid4().hex}"
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["configmaps"],
            "resourceNames": [name],
        }
        policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]}
        binding = {"policyName": name, "validationActions": ["Deny"]}
        canary = {"ValidatingAdmissionPolicy": policy, "ValidatingAdmissionPolicyBinding": binding}

        def bites() -> bool:
            try:
                self._plane.create(new("v1", "ConfigMap", f"default/{name}"), dry_run=True)
            except AdmissionError as error:
                return name in str(error).partition("ValidatingAdmissionPolicy")[2]
            return False

        for kind, spec in canary.items():
            self._plane.create(new(f"{_ADMISSION}/v1", kind, name, spec=spec))
        until(bites, "the deleted admission policies to be dropped", pause=0.1)
        for kind in canary:
            self._plane.delete(kind, name)


def _id(resource: Resource) -> tuple[str, str]:
    return resource.group, resource.plural
