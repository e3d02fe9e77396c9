"""Reads the objects that own something outside the cluster, and watches them only if they are to be deleted."""

from collections.abc import Iterable, Mapping
from typing import Any

from kube_teardown.kube.errors import AdmissionError, ApiError, ForbiddenError, UnavailableError
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import View
from kube_teardown.operators.operator import External
from kube_teardown.operators.survey import Survey
from kube_teardown.targets import signs
from kube_teardown.targets.cluster import Cluster

EVERY_CUSTOM_KIND = Kind("", "*", "*", Object)
"""Among the kinds that a step has listed afresh, it stands for a new survey."""


class Externals:
    def __init__(self, cluster: Cluster, view: View):
        self._cluster, self._view = cluster, view
        self._survey: Survey | None = None
        self._is_stale = False
        self._found: dict[str, External] = {}

    def renew(self) -> None:
        self._is_stale = True

    @property
    def unread(self) -> dict[Kind[Any], ApiError]:
        """The kinds that the last survey could not read."""
        return dict(self._survey.unread) if self._survey else {}

    @property
    def signed(self) -> list[Object]:
        """The custom objects that had a sign at the last survey."""
        return self._survey.signed if self._survey else []

    def read(
        self, namespaces: Mapping[str, Object], others: Iterable[Object]
    ) -> tuple[dict[str, External], dict[Kind[Any], ApiError]]:
        """Returns them by UID, and the kinds that may not go unread and did."""
        api, deletes = self._cluster.workload, self._cluster.deletes_external_resources
        survey = self._survey
        if not survey or self._is_stale or survey.is_patient != deletes:
            self._is_stale, self._survey = True, (survey := Survey(api, deletes, signs.is_signed, survey))
            self._view.forget([kind for kind in survey.kinds if survey.is_needed(kind)])
        elif not deletes:  # Nothing is watched, so nothing has changed.
            return self._found, {}
        for kind in [kind for kind in survey.objects if survey.is_needed(kind) and kind not in survey.unread]:
            try:
                survey.objects[kind] = self._view.list(api, kind, where=survey.kinds[kind].matters)
            except (AdmissionError, ForbiddenError, UnavailableError) as error:
                survey.unread[kind] = error
        needed = {kind: error for kind, error in survey.unread.items() if survey.is_needed(kind)}
        self._found = {each.obj.uid: each for each in survey.externals(namespaces, others)}
        self._is_stale = False
        return self._found, needed
