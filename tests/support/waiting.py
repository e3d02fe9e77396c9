import time


def eventually(predicate, timeout=20, pause=0.02):
    """The predicate's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout}s"
        time.sleep(pause)
    return result
