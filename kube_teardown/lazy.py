"""A cached property for values that take a call to another program."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

R = TypeVar("R")


class asked_once(functools.cached_property[R]):
    """On Python 3.11 all instances share `cached_property`'s lock, so one cluster that hangs would hold up the rest."""

    def __init__(self, function: Callable[[Any], R]):
        super().__init__(function)
        self.lock = nullcontext()
