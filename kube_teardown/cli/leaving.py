"""Ending the process at once, without Python's shutdown."""

import os
import sys
from typing import NoReturn


def leave(exit_code: int) -> NoReturn:
    """Ends the process while threads that we gave up on may still run.

    Python's shutdown would abort the process if one of them is inside a compiled library. Prefect's exit handlers
    would wait for a server that does not answer.
    """
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    os._exit(exit_code)
