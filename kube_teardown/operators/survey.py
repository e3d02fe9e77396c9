"""One look through all of a cluster's custom kinds, for the objects that own something outside it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from typing import Any

from kube_teardown.kube import discovery
from kube_teardown.kube.api import Api
from kube_teardown.kube.deployments import DEPLOYMENTS, Container, Deployment
from kube_teardown.kube.errors import AbsentError, ApiError, CutOffError, ForbiddenError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.operators import backups, specs, unknown
from kube_teardown.operators.operator import External, Operator, Surroundings
from kube_teardown.tables.operators import OPERATORS

WORKERS = 8
ANOTHER_CLUSTER = "it is a cluster that this one manages"


def operator_of(kind: Kind[Any], categories: Collection[str]) -> Operator | None:
    operators: Iterator[Operator] = (import_module(module).OPERATOR for module in OPERATORS)
    return next((each for each in operators if each.claims(kind, categories)), None)


def claimed(api: Api) -> dict[Kind[Any], Operator]:
    """The served kinds that are worth a look, each with its operator."""
    found = {}
    for kind, categories in discovery.custom_kinds(api).items():
        if operator := operator_of(kind, categories):
            found[replace(kind, model=operator.model)] = operator
            api.assume_served(kind)
    return found


class Survey:
    def __init__(
        self, api: Api, is_patient: bool, is_signed: Callable[[Object], bool], earlier: "Survey | None" = None
    ):
        """With `is_patient`, the kinds that bear on what may be deleted get the usual retries.

        A kind that `earlier` could not read, and that can be done without, is not asked for again.
        """
        self._api, self.is_patient, self._is_signed = api, is_patient, is_signed
        self.kinds = claimed(api)
        failed = earlier.unread if earlier else {}
        self.unread: dict[Kind[Any], ApiError] = {
            kind: failed[kind] for kind in self.kinds if kind in failed and not self.is_needed(kind)
        }
        self.signed: list[Object] = []
        """The objects of any kind that have a sign, whether they own something or not."""
        self._containers: dict[str, list[Container]] = {}
        asked = [kind for kind in self.kinds if kind not in self.unread]
        with ThreadPoolExecutor(WORKERS, "survey") as pool:
            self.objects = {
                kind: found for kind, found in zip(asked, pool.map(self._list, asked), strict=True) if found
            }

    def is_needed(self, kind: Kind[Any]) -> bool:
        return self.is_patient and self.kinds[kind].is_essential

    def externals(self, namespaces: Mapping[str, Object], others: Iterable[Object] = ()) -> list[External]:
        """`others` are objects of built-in kinds that the caller has at hand, to be judged by their finalizers."""
        by_operator: dict[Operator, list[Object]] = defaultdict(list, {unknown.OPERATOR: list(others)})
        for kind, objects in self.objects.items():
            by_operator[self.kinds[kind]] += objects
        found = []
        for operator, objects in by_operator.items():
            kinds = [kind for kind, its in self.kinds.items() if its is operator]
            found += operator.describe_all(objects, Surroundings(namespaces, kinds, self._containers_with))
        # Another program may use the same group, or put its finalizer on an object that its operator has let go.
        described, around = {each.obj.uid for each in found}, Surroundings(namespaces, (), self._containers_with)
        rest = [obj for objects in by_operator.values() for obj in objects if obj.uid not in described]
        found += unknown.OPERATOR.describe_all([obj for obj in rest if not obj.terminating], around)
        unread = {(kind.group, kind.name) for kind in self.unread}
        for external in found:
            _spare(external, unread)
        return found

    def _list(self, kind: Kind[Any]) -> list[Object]:
        api = self._api if self.is_needed(kind) else self._api.hurried()
        matters = self.kinds[kind].matters
        try:
            found = api.snapshot(kind, where=lambda obj: matters(obj) or self._is_signed(obj))[0]
        except (AbsentError, CutOffError):
            raise
        except ApiError as error:
            self.unread[kind] = error
            return []
        self.signed.extend(filter(self._is_signed, found))
        return list(filter(matters, found))

    def _containers_with(self, flag: str) -> list[Container]:
        def has_it(deployment: Deployment) -> list[Container]:
            return [each for each in deployment.containers if each.flag(flag)]

        if flag not in self._containers:
            try:
                found = self._api.snapshot(DEPLOYMENTS, where=has_it)[0]
            except ForbiddenError:
                found = []
            self._containers[flag] = [container for each in found for container in has_it(each)]
        return self._containers[flag]


def _spare(external: External, unread: Collection[tuple[str, str]]) -> None:
    """Applies what holds for every operator. `unread` has the groups and names of the kinds that were not seen."""
    unseen = next((name for group, name in external.part_kinds if {(group, name), (group, "")} & {*unread}), None)
    if external.is_cluster:
        external.spared, external.obstacle = ANOTHER_CLUSTER, None
    elif external.operator.deletes and external.obj.type.name.endswith(("Snapshot", "Backup")):
        external.spared = backups.KEPT
    elif unseen:
        external.spared = f"it would take along a {unseen}, which could not be read and may be kept"
    if tag := specs.keep_tag(external.obj):
        external.chosen = f"its spec has the tag {tag}"
