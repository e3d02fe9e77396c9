"""The names of the contexts in the user's kubeconfig."""

from kube_teardown.kube.kubeconfig import _documents
from kube_teardown.run_context import RunContext


def contexts(path: str | None, ctx: RunContext) -> list[str]:
    documents = ctx.call("the kubeconfig", lambda: _documents(path))  # A pipe may never end.
    return sorted({name for document in documents for name in document.sections["contexts"]})
