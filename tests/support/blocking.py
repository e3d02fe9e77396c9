"""Running the command into a blocker."""


def blocked(teardown, cluster, words, *flags, **options):
    """The result of a run that times out as soon as a blocker shows these words.

    The blocker must show by itself, long before the time-out that the command was given.
    `words` may be a tuple, to wait for several blockers.
    """
    words = (words,) if isinstance(words, str) else words
    result = teardown.start("delete", cluster.target, "--yes", *flags, **options).time_out_at(*words)
    assert (result.exit_code, result.report["outcome"]) == (3, "blocked")
    reasons = [blocker["reason"] for step in result.report["steps"] for blocker in step["blockers"]]
    assert all(any(each in reason for reason in reasons) for each in words), f"no blocker says {words}: {result}"
    return result
