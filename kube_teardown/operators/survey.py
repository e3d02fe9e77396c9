"""One look through all of a cluster's custom kinds, for the objects that own something outside it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from typing import Any

from kube_teardown.kube import discovery
from kube_teardown.kube.api import Api
from kube_teardown.kube.deployments import DEPLOYMENTS, Container, Deployment
from kube_teardown.kube.errors import AbsentError, ApiError, CutOffError, ForbiddenError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.operators import unknown
from kube_teardown.operators.operator import External, Operator, Surroundings
from kube_teardown.tables.operators import OPERATORS

WORKERS = 8
PATIENCE_SECONDS = 5
"""How long a kind may take to answer, if nothing would be deleted on its word."""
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
    def __init__(self, api: Api, is_patient: bool, earlier: "Survey | None" = None):
        """With `is_patient`, the kinds that may be deleted get the usual retries.

        A kind that `earlier` could not read, and that can be done without, is not asked for again.
        """
        self._api, self.is_patient = api, is_patient
        self.kinds = claimed(api)
        failed = earlier.unread if earlier else {}
        self.unread: dict[Kind[Any], ApiError] = {
            kind: failed[kind] for kind in self.kinds if kind in failed and not self.is_needed(kind)
        }
        self._containers: dict[str, list[Container]] = {}
        asked = [kind for kind in self.kinds if kind not in self.unread]
        with ThreadPoolExecutor(WORKERS, "survey") as pool:
            self.objects = {
                kind: found for kind, found in zip(asked, pool.map(self._list, asked), strict=True) if found
            }

    def is_needed(self, kind: Kind[Any]) -> bool:
        return self.is_patient and self.kinds[kind].deletes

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
        for cluster in (each for each in found if each.is_cluster):
            cluster.spared, cluster.obstacle = ANOTHER_CLUSTER, None
        return found

    def _list(self, kind: Kind[Any]) -> list[Object]:
        api = self._api if self.is_needed(kind) else self._api.hurried(PATIENCE_SECONDS)
        try:
            return api.snapshot(kind, where=self.kinds[kind].matters)[0]
        except (AbsentError, CutOffError):
            raise
        except ApiError as error:
            self.unread[kind] = error
            return []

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
