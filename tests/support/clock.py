from kube_teardown.run_context import Clock


class FakeClock(Clock):
    """A clock that only moves when someone sleeps on it, or sets `time`."""

    def __init__(self):
        self.time = 0
        self.pauses = []

    def now(self):
        return self.time

    def wait(self, event, seconds):
        if not event.is_set():
            self.pauses.append(seconds)
            self.time += seconds
        return event.is_set()
