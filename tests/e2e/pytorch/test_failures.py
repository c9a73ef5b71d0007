"""shrink_group, and Python's frames of a rank that hangs."""

import re
import signal
from pathlib import Path

import pytest
from conda import conda_environment
from harness import PROGRAMS, ROOT, cclrun, wait_until
from jobs import Job, said

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized, pytest.mark.usefixtures("in_tmp_path")]


@pytest.fixture(scope="module")
def python():
    return conda_environment("torch") / "bin/python"


def test_the_example_loses_a_rank_in_training_and_finishes(python):
    result = cclrun("-n", 3, "--keep-going", python, ROOT / "share/ccl/examples/shrink.py")
    assert result.status == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == [
        f"rank {rank} of 2: weights 2.00 -3.00 0.50" for rank in range(2)
    ]


def test_groups_shrink_after_deaths_and_a_hang(python):
    result = cclrun("-n", 5, "--keep-going", python, PROGRAMS / "torch_shrink.py")
    assert result.status == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == [f"{rank} [1, 4] [0, 1] ccl" for rank in range(2)]
    assert result.stderr.endswith(said("the job has finished without ranks 0,2-3"))


def test_python_frames_come_with_or_without_the_gil_and_the_program_keeps_its_signals(python):
    def shows(function):
        report = cclrun("--status", job.pid, "--stacks").ok()
        frame = rf'File ".*torch_hang.py", line \d+ in {function}\n.* in <module>\n'
        return re.search(rf"\nstack of rank 1:\n  Python frames:\n    {frame}  native", report)

    with Job("-n", 2, python, PROGRAMS / "torch_hang.py") as job:
        job.read_lines(2)
        wait_until(lambda: shows("sleep_in_python"))
        Path("hold").touch()
        job.read_until("holding\n")
        wait_until(lambda: shows("hold_the_gil"))
        job.send_signal(signal.SIGUSR1)
        result = job.result()
    assert (result.status, result.stdout) == (0, "SIGUSR1\n" * 2), result.stderr
