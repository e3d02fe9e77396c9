"""For objects that hold passwords and keys: neither their annotations nor a server's errors may repeat them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from pydantic import model_validator

from kube_teardown.findings import Finding
from kube_teardown.kube.errors import AdmissionError, ApiError, UnreachableError
from kube_teardown.kube.objects import Object

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_HARMLESS = re.compile(
    r'User "[^"]*" cannot \w+ resource "[^"]*"'
    r'|(admission|calling) webhook "[-.\w]+"'
    r"|ValidatingAdmissionPolicy '[-.\w]+'"
)


class Sensitive(Object):
    @model_validator(mode="after")
    def _forget_the_copy_of_its_spec(self) -> Self:
        self.metadata.annotations.pop(_LAST_APPLIED, None)
        return self


@contextmanager
def withholding(what: str) -> Iterator[None]:
    """Keeps an error's type and status, and of its message only who said no."""
    try:
        yield
    except UnreachableError:
        raise
    except ApiError as error:
        if not error.status:  # Our own words.
            raise
        who = f" ({match[0]})" if (match := _HARMLESS.search(str(error))) else ""
        message = f"HTTP {error.status} for {what}{who}; the server's message is withheld, as it may quote secrets"
        # The diagnosis would look for a webhook's words in an AdmissionError.
        raise (ApiError if isinstance(error, AdmissionError) else type(error))(message, error.status) from None


def discreet(finding: Finding) -> Finding:
    if act := finding.act:
        finding.act = withholding(str(finding))(act)
    return finding
