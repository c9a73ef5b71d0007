"""How a job ends: the cause that is reported, time limits, restarts, and what is left behind."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import SANITIZED, wait_until
from jobs import HOST, Job, finished, is_gone, said, sh, wait_until_gone

pytestmark = pytest.mark.usefixtures("in_tmp_path")

# Prints the ids of the agent, the rank, a child, and a detached process that ignores signals and
# has left the rank's session and output.
FAMILY = """sleep 1000 & child=$!
    detached=$(setsid sh -c 'trap "" TERM HUP; echo $$; exec sleep 1000 >&- 2>&-' &)
    touch "${OMPI_MCA_btl_sm_backing_directory?}/file.$RANK"
    echo $PPID $$ $child $detached
"""


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("exit 7", 7, "exited with status 7"),
        ("exit 255", 255, "exited with status 255"),
        ("kill -SEGV $$", 139, "was killed by SIGSEGV"),
        ("kill -KILL $$", 137, "was killed by SIGKILL"),
        ("kill -TERM $$", 143, "was killed by SIGTERM"),
    ],
)
def test_the_first_failure_ends_the_job_and_is_said_last(ending, status, words):
    script = f"if [ $RANK = 1 ]; then printf 'last words' >&2; {ending}; fi; exec sleep 1000"
    result = finished("-n", 3, *sh(script))
    assert result.status == status
    assert result.stderr == "last words\n" + said(f"rank 1 on {HOST} {words}")


def test_ranks_that_fail_when_told_to_stop_are_not_the_cause_and_print_before_it():
    script = """[ $RANK = 2 ] && await ready.0 && await ready.1 && exit 7
        trap 'echo stopping >&2; exit 1' TERM; (: >ready.$RANK; exec sleep 1000) & wait"""
    result = finished("-n", 3, *sh(script))
    assert result.status == 7
    assert result.stderr == "stopping\n" * 2 + said(f"rank 2 on {HOST} exited with status 7")


def test_ranks_that_all_fail_are_one_cause():
    result = finished("-n", 16, *sh("exit $((RANK + 1))"))
    cause = f"rank {result.status - 1} on {HOST} exited with status {result.status}"
    assert result.stderr == said(cause)


def test_a_rank_that_exits_0_does_not_end_the_others():
    with Job("-n", 2, *sh("[ $RANK = 1 ] && echo $$ && exit; await go; echo saved")) as job:
        wait_until_gone(*job.read_numbers())
        Path("go").touch()
        assert job.result().ok() == "saved\n"


def own_memory_cgroup():
    """Returns its directory, and the files that limit memory and swap there."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if "memory" in controllers.split(","):
            mount = Path("/sys/fs/cgroup/memory")
            directory = mount / path[1:] if (mount / path[1:]).exists() else mount
            return directory, "memory.limit_in_bytes", "memory.swappiness"
        if not controllers:
            unified = Path("/sys/fs/cgroup" + path)
    # In version 2, a cgroup that has processes cannot give its children a controller.
    for directory in (unified, *unified.parents):
        control = directory / "cgroup.subtree_control"
        if control.exists() and "memory" in control.read_text().split():
            return directory, "memory.max", "memory.swap.max"
    pytest.skip("no cgroup here has the memory controller")


@pytest.fixture
def in_small_cgroup():
    """A wrapper that runs a command in a new cgroup with little memory and no swap."""
    if os.geteuid() != 0:
        pytest.skip("making a memory cgroup needs root")
    parent, memory, swap = own_memory_cgroup()
    directory = parent / f"ccl-test.{os.getpid()}"
    try:
        directory.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a memory cgroup: {error}")
    try:
        (directory / memory).write_text("256M" if SANITIZED else "64M")
        if (directory / swap).exists():
            (directory / swap).write_text("0")
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', directory / "cgroup.procs"]
    finally:
        wait_until(lambda: not (directory / "cgroup.procs").read_text())
        directory.rmdir()


HOG = "dd if=/dev/zero of=/dev/null bs=512M count=1"


def test_the_out_of_memory_killer_is_named(in_small_cgroup):
    script = f"[ $RANK = 1 ] && exec {HOG}; exec sleep 1000"
    result = finished("-n", 2, *sh(script), wrapper=in_small_cgroup)
    cause, remedy = result.stderr.splitlines(keepends=True)
    assert result.status == 137
    assert cause == said(
        f"rank 1 on {HOST} was killed by SIGKILL: the out-of-memory killer ended it"
    )
    assert remedy.startswith("cclrun: ")


def test_the_out_of_memory_killer_is_not_blamed_for_what_it_did_before_the_job(in_small_cgroup):
    wrapper = [*in_small_cgroup, "sh", "-c", f'({HOG}; :) 2>/dev/null; exec "$@"', "sh"]
    result = finished("-n", 1, *sh("kill -KILL $$"), wrapper=wrapper)
    assert result.stderr == said(f"rank 0 on {HOST} was killed by SIGKILL")


@pytest.mark.parametrize(
    ("victim", "number", "status", "words"),
    [
        ("rank", signal.SIGKILL, 137, f"rank 0 on {HOST} was killed by SIGKILL"),
        ("agent", signal.SIGKILL, 125, f"lost the agent on {HOST}: it was killed by SIGKILL"),
        ("front", signal.SIGTERM, 143, "the job was stopped by SIGTERM"),
    ],
)
def test_nothing_is_left_when_cclrun_returns(victim, number, status, words, tmp_path):
    with Job("-n", 1, *sh(FAMILY + "wait"), env={"TMPDIR": tmp_path}) as job:
        agent, rank, *_ = pids = job.read_numbers()
        os.kill({"front": job.pid, "agent": agent, "rank": rank}[victim], number)
        result = job.result()
    assert (result.status, result.stderr) == (status, said(words))
    assert [is_gone(pid) for pid in pids] == [True] * 4
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_is_left_after_the_front_is_killed(kill, tmp_path):
    with Job("-n", 3, *sh("trap '' TERM HUP;" + FAMILY + "wait"), env={"TMPDIR": tmp_path}) as job:
        pids = job.read_numbers(3)
        kill(job.pid, signal.SIGKILL)
        wait_until_gone(*pids)
    assert not list(tmp_path.iterdir())


def test_children_that_cclrun_inherited_from_a_shell_are_not_the_jobs():
    wrapper = ["sh", "-c", 'sleep 1000 >&- 2>&- & echo $!; exec "$@"', "sh"]
    bystander = int(finished("-n", 1, "false", wrapper=wrapper).stdout)
    assert not is_gone(bystander)
    os.kill(bystander, signal.SIGKILL)


def test_the_time_limit_stops_the_job_and_is_not_restarted():
    start = time.monotonic()
    result = finished("-n", 2, "--timeout", 1, "--max-restarts", 2, "sleep", 1000)
    assert time.monotonic() - start >= 1
    assert result.status == 124
    assert result.stderr.endswith(said("the job reached its time limit of 1 s (--timeout)"))
    assert "restarting" not in result.stderr


def test_the_time_limit_covers_all_attempts():
    result = finished("-n", 1, "--timeout", 1, "--max-restarts", 1000, *sh("sleep 0.2; exit 1"))
    assert result.status == 124
    assert result.stderr.endswith(said("the job reached its time limit of 1 s (--timeout)"))


def test_a_job_within_its_time_limit_does_not_wait_for_it():
    assert finished("-n", 1, "--timeout", 10000, "echo", "done").ok() == "done\n"


def test_restarts_run_out_and_the_last_failure_is_the_status():
    script = "[ $RANK = 1 ] && exit $((CCLRUN_RESTART_COUNT + 3)); exec sleep 1000"
    result = finished("-n", 2, "--max-restarts", 2, *sh(script))
    assert result.status == 5
    assert result.stderr == said(
        f"rank 1 on {HOST} exited with status 3",
        "restarting the job (1 of 2)",
        f"rank 1 on {HOST} exited with status 4",
        "restarting the job (2 of 2)",
        f"rank 1 on {HOST} exited with status 5",
    )


def test_a_restart_has_a_fresh_namespace_and_port_and_may_succeed(build):
    script = f"""echo $CCLRUN_RESTART_COUNT $PMIX_NAMESPACE $MASTER_PORT
        '{build("world")}' >/dev/null && [ $RANK$CCLRUN_RESTART_COUNT != 10 ]"""
    result = finished("-n", 2, "--max-restarts", 3, *sh(script))
    assert result.status == 0
    assert result.stderr.endswith(said("restarting the job (1 of 3)"))
    first, second = (line.split() for line in sorted(set(result.stdout.splitlines())))
    assert (first[0], second[0]) == ("0", "1")
    assert first[1] != second[1]
    assert first[2] != second[2]


def test_nothing_of_one_attempt_lives_in_the_next(tmp_path):
    script = f"[ $CCLRUN_RESTART_COUNT = 0 ] || {{ echo again; await go; exit; }}\n{FAMILY} exit 1"
    with Job("-n", 1, "--max-restarts", 1, *sh(script), env={"TMPDIR": tmp_path}) as job:
        _, *pids = job.read_numbers()
        assert job.read_lines(1) == ["again"]
        assert [is_gone(pid) for pid in pids] == [True] * 3
        Path("go").touch()
        assert job.result().status == 0
    assert os.listdir() == ["go"]


def test_a_missing_program_is_not_restarted():
    result = finished("-n", 2, "--max-restarts", 2, "missing")
    assert (result.status, result.stderr) == (127, said("cannot run missing: it is not in PATH"))


def test_a_signal_during_a_failed_attempt_prevents_the_restart():
    script = """[ $RANK = 1 ] && await ready && exit 3
        trap 'echo stopping; trap "" TERM; await go; exit' TERM
        (: >ready; exec sleep 1000) & wait"""
    with Job("-n", 2, "--max-restarts", 1, *sh(script)) as job:
        job.read_lines(1)
        job.send_signal(signal.SIGINT)
        result = job.result()
    assert (result.status, result.stderr) == (3, said(f"rank 1 on {HOST} exited with status 3"))
