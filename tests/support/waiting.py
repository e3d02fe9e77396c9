import time


def eventually(predicate, timeout=20):
    """The predicate's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout}s"
        time.sleep(0.02)
    return result
