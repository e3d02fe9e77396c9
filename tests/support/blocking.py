"""Running into a blocker, however loaded the machine is."""


def blocked(teardown, cluster, words, *flags, steps_ahead=0):
    """The result of a run that ends at its time-out with these words in a blocker.

    A time-out that ends before the run has got as far is tried again with a longer one.
    """
    for seconds in (4 + steps_ahead, 10, 30):
        result = teardown("delete", cluster.target, "--yes", "--timeout", f"{seconds}s", *flags)
        assert (result.exit_code, result.report["outcome"]) == (3, "blocked")
        if any(words in blocker["reason"] for step in result.report["steps"] for blocker in step["blockers"]):
            return result
    raise AssertionError(f"no blocker says {words!r}: {result}")


def timed_out(run, has_got_there, seconds=5):
    """The result of `run(timeout)`, which is called again with a longer time-out if it ended too early."""
    for each in (seconds, 15, 45):
        if has_got_there(result := run(f"{each}s")):
            break
    return result
