import threading
from concurrent.futures import ThreadPoolExecutor

from kube_teardown.lazy import asked_once


class Asker:
    def __init__(self, ask):
        self._ask = ask

    @asked_once
    def answer(self):
        return self._ask()


def test_it_asks_once():
    asker = Asker(iter([1, 2]).__next__)

    assert (asker.answer, asker.answer) == (1, 1)


def test_one_that_waits_for_its_answer_holds_up_no_other():
    both = threading.Barrier(2, timeout=10)

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda _: Asker(both.wait).answer, range(2))) == {0, 1}
