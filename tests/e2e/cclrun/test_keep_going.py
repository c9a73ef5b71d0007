"""--keep-going on one host."""

import os
import signal
from pathlib import Path

import pytest
from harness import ROOT, cclrun
from jobs import HOST, Job, finished, said, sh, wait_until_gone
from mpis import ON_THIS_HOST
from survivors import await_start, exclude_rank_1_and_wake_it_last, finishers, kill, stop

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_the_example_loses_a_rank_and_finishes(build):
    result = cclrun("-n", 4, "--keep-going", build("shrink", ROOT / "share/ccl/examples"))
    assert result.status == 0
    assert sorted(result.stdout.splitlines()) == [
        f"rank {first} has finished as rank {last} of 3" for last, first in enumerate((0, 2, 3))
    ]
    assert said(f"rank 1 on {HOST} was killed by SIGKILL") in result.stderr
    assert result.stderr.endswith(said("the job has finished without rank 1"))


def test_a_failure_is_reported_at_once_and_counts_without_a_shrink():
    script = sh("[ $RANK = 1 ] && exit 7; await go; echo $RANK; exit $RANK")
    first = f"rank 1 on {HOST} exited with status 7"
    with Job("-n", 3, "--keep-going", *script) as job:
        assert job.read_until("\n", job.stderr) == said(first)
        Path("go").touch()
        result = job.result()
    assert (result.status, sorted(result.stdout.split())) == (7, ["0", "2"])
    assert result.stderr == said(
        f"rank 2 on {HOST} exited with status 2",
        "the job has failed: ranks 1-2 failed, and no shrink has left them out",
        f"the first failure: {first}",
    )


def test_the_program_under_a_killed_script_is_ended_so_that_the_others_notice(build):
    script = sh(f"echo $RANK $$; {build('survivor')}; exit $?")
    with Job("-n", 3, "--keep-going", *script) as job:
        shell = job.read_numbers(3)[1]
        program = await_start(3)[0]
        kill(shell)
        wait_until_gone(program)
        stop()
        assert job.result().status == 0
    assert finishers(3) == {1, 2}


def test_a_stopped_rank_is_excluded_awaited_and_refused(build):
    Path("exclude").write_text("1")
    with Job("-n", 3, "--keep-going", build("survivor"), env={"CCL_TIMEOUT": 2}) as job:
        result = exclude_rank_1_and_wake_it_last(job, 3)
    assert (result.status, finishers(3)) == (0, {0, 2})
    assert "has finished a shrink that left this rank out" in result.stderr


def test_linger_ends_a_rank_that_was_left_out_and_the_job_succeeds(build):
    Path("exclude").write_text("1")
    words = ("-n", 3, "--keep-going", "--linger", 0.1, build("survivor"))
    with Job(*words, env={"CCL_TIMEOUT": 2}) as job:
        os.kill(await_start(3)[1], signal.SIGSTOP)
        stop()
        result = job.result()
    assert (result.status, finishers(3)) == (0, {0, 2})
    assert result.stderr.endswith(said("the job has finished without rank 1"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("library", ["openmpi", "mpich"])
def test_an_mpi_job_that_cannot_start_without_the_rank_does_not_hang(build_with, library):
    script = sh(f"[ $RANK = 1 ] && exit 7; exec {build_with(library, 'mpi_job')}")
    result = finished("-n", 2, "--keep-going", *script, env=ON_THIS_HOST)
    assert result.status == 7
    assert f"rank 1 on {HOST} failed while other ranks were waiting for it" in result.stderr


def test_a_rank_that_fails_during_a_barrier_of_pmi_1_gives_its_status():
    enter = "echo cmd=init pmi_version=1; echo cmd=barrier_in"
    barrier = f"bash -c '({enter}) >&$PMI_FD'; touch entered; await go"
    script = sh(f"[ $RANK = 1 ] && await entered && exit 7; {barrier}")
    result = finished("-n", 2, "--keep-going", *script)
    assert result.status == 7
    assert f"rank 1 on {HOST} failed while other ranks were waiting for it" in result.stderr


def test_a_job_that_has_failed_in_the_end_is_restarted():
    script = sh("exit $((RANK * (1 - CCLRUN_RESTART_COUNT)))")
    result = finished("-n", 2, "--keep-going", "--max-restarts", 1, *script)
    assert result.status == 0
    assert result.stderr.endswith(said("restarting the job (1 of 1)"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--min-hosts", 2, "true"], "the job has ranks on 1 host, but is to keep 2"),
        (["--min-hosts", 1, "true", ":", "true"], "each of several programs has a fixed number"),
    ],
)
def test_min_hosts_that_cannot_hold_is_refused(words, cause):
    result = cclrun(*words)
    assert result.status == 125
    assert cause in result.stderr
