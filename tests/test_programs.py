import os
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from kube_teardown import programs
from kube_teardown.errors import NoAnswerError, StoppedError
from kube_teardown.run_context import RunContext
from tests.support.clock import FakeClock


def test_a_program_gives_its_exit_code_and_output():
    done = programs.run(RunContext(), "it", ["/bin/sh", "-c", "echo $WORD; echo b >&2; exit 3"], env={"WORD": "a"})
    assert (done.returncode, done.stdout, done.stderr) == (3, "a\n", "b\n")
    with pytest.raises(FileNotFoundError):
        programs.run(RunContext(), "it", ["/no/such/program"])


@pytest.mark.parametrize("error", [NoAnswerError, StoppedError])
@pytest.mark.parametrize(("has_terminal", "script"), [(False, "sleep 60; :"), (True, "exec sleep 60")])
def test_a_program_that_hangs_is_named_and_killed(tmp_path, monkeypatch, error, has_terminal, script):
    monkeypatch.setattr(programs, "_has_terminal", lambda: has_terminal)
    ctx, pipe = RunContext(60, clock=FakeClock()), tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(programs.run, ctx, "`kind`", ["sh", "-c", f'exec 3>"$0"; {script}', str(pipe)])
        with pipe.open() as held:  # It ends when no process has it open.
            if error is StoppedError:
                ctx.stop("cancelled")
            ctx.clock.time = 100
            with pytest.raises(error, match="`kind`"):
                run.result()
            assert select.select([held], [], [], 20)[0]
