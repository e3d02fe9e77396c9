"""Running into a blocker, however loaded the machine is."""


def timed_out(run, has_got_there, seconds=5, longer=(15, 45)):
    """The result of `run(timeout)`, which is called again with a longer time-out if it ended too early."""
    for each in (seconds, *longer):
        if has_got_there(result := run(f"{each}s")):
            break
    return result


def blocked(teardown, cluster, words, *flags, steps_ahead=0):
    """The result of a run that ends at its time-out with these words in a blocker."""

    def run(timeout):
        result = teardown("delete", cluster.target, "--yes", "--timeout", timeout, *flags)
        assert (result.exit_code, result.report["outcome"]) == (3, "blocked")
        return result

    def has_words(result):
        return any(words in blocker["reason"] for step in result.report["steps"] for blocker in step["blockers"])

    result = timed_out(run, has_words, 4 + steps_ahead, (10, 30))
    assert has_words(result), f"no blocker says {words!r}: {result}"
    return result
