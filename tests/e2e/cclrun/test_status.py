"""cclrun --status, and the same report at --timeout."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import CCLRUN, TIMEOUT, cclrun, run, wait_until
from jobs import Job, finished, said, sh, state_of

pytestmark = pytest.mark.usefixtures("in_tmp_path")

ALLREDUCE = r"allreduce #(\d+) \(1024 x float32, sum\)"
IDLE = sh("echo $$; await go")


def await_report(job, *lines):
    """Asks until the lines after the heading match these patterns, and returns the match."""
    pattern = rf"job {job.pid} \(.*\)\n" + "".join(line + "\n" for line in lines)

    def matches():
        report = cclrun("--status", job.pid).ok()
        if report != seen[-1]:
            seen.append(report)
            print(report)  # shown if the test fails
        return re.fullmatch(pattern, report)

    seen = [None]
    return wait_until(matches)


def pids_of(job, count):
    return job.read_numbers(count)[1::2]


def release(job):
    Path("go").touch()
    return job.result()


def test_the_missing_rank_is_named_even_when_stopped(build):
    steps = ["init", "allreduce", "say", "3:await=go", "allreduce", "destroy"]
    with Job("-n", 8, build("steps"), *steps) as job:
        pids = pids_of(job, 8)
        waiting = rf"in {ALLREDUCE} for \d+ s, waiting for rank 3"
        outside = r"outside libccl since allreduce #(\d+)"
        found = await_report(
            job, f"ranks 0-2,4-7: {waiting}", rf"rank 3 \(pid {pids[3]}\): {outside}"
        )
        assert int(found[1]) == int(found[2]) + 1

        for rank in (0, 3):
            os.kill(pids[rank], signal.SIGSTOP)
        await_report(
            job,
            f"ranks 1-2,4-7: {waiting}",
            rf"rank 3 \(pid {pids[3]}\): stopped, {outside}",
            rf"rank 0 \(pid {pids[0]}\): stopped, in {ALLREDUCE}",
        )
        for rank in (0, 3):
            os.kill(pids[rank], signal.SIGCONT)
        await_report(job, f"ranks 0-2,4-7: {waiting}", rf"rank 3 \(pid {pids[3]}\): {outside}")
        assert release(job).ok() == ""


@pytest.mark.parametrize("late", [0, 2])
def test_a_rank_that_is_late_for_init_shows(build, late):
    with Job("-n", 3, build("steps"), "say", f"{late}:await=go", "init", "destroy") as job:
        pids = pids_of(job, 3)
        lines = [
            rf"ranks {'0-1' if late else '1-2'}: in init.*",
            rf"rank {late} \(pid {pids[late]}\): no call of libccl yet",
        ]
        either = f"({lines[0]}|{lines[1]})"
        await_report(job, either, either)
        assert release(job).ok() == ""


def test_queued_work_shows_and_so_does_a_rank_that_has_exited(build):
    steps = (
        "init barrier destroy 2:exit 0:id join=2 say open 1:await=go queue await=go close destroy"
    )
    with Job("-n", 3, build("steps"), *steps.split()) as job:
        pids = pids_of(job, 2)
        await_report(
            job,
            rf"rank 0 \(pid {pids[0]}\): in {ALLREDUCE} on communicator \w+ of 2 ranks "
            r"for \d+ s, waiting for rank 1",
            rf"rank 1 \(pid {pids[1]}\): outside libccl since init",
            r"rank 2: exited with status 0, after barrier #\d+",
        )
        assert release(job).ok() == ""


def test_the_time_limit_reports_before_the_signal_and_the_cause_is_last(build):
    """Where the limit expires before the ranks wait, a longer one is tried."""
    for limit in (1, 4, 16, 64):
        steps = ["init", "barrier", "1:await=never", "allreduce"]
        result = finished("-n", 3, "--timeout", limit, build("steps"), *steps)
        if "allreduce" in result.stderr and " s, waiting" in result.stderr:
            break
    own = "".join(re.findall(r"^cclrun: .*\n", result.stderr, re.MULTILINE))
    cause = said(f"the job reached its time limit of {limit} s (--timeout)")
    report = said(
        rf"ranks 0,2: in {ALLREDUCE} for \d+ s, waiting for rank 1",
        r"rank 1 \(pid \d+\): outside libccl since barrier #\d+",
    )
    assert result.status == 124
    stack = r"cclrun: stack of rank 1:\n(cclrun:   .*\n)+"
    assert re.fullmatch(report + stack + re.escape(cause), own)
    assert result.stderr.endswith(cause)


def test_a_restarted_job_answers():
    script = sh('[ "$CCLRUN_RESTART_COUNT" = 2 ] || exit 1; echo $$; await go')
    with Job("-n", 1, "--max-restarts", 2, *script) as job:
        [pid] = job.read_numbers()
        assert cclrun(f"--status={job.pid}").ok() == (
            f"job {job.pid} (sh, restart 2)\nrank 0 (pid {pid}): no call of libccl yet\n"
        )
        assert release(job).status == 0


def test_clients_that_are_silent_or_send_garbage_do_no_harm():
    with Job("-n", 2, *IDLE) as job, contextlib.ExitStack() as clients:
        job.read_lines(2)
        name = f"\0cclrun-front-{os.geteuid()}-{os.stat('/proc/self/ns/pid').st_ino}-{job.pid}"
        for index in range(60):
            client = clients.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            client.settimeout(TIMEOUT)
            client.connect(name)
            if index % 3 == 1:
                with contextlib.suppress(ConnectionError):
                    client.send(b"\xff" * 4096)
            elif index % 3 == 2:
                client.close()
        await_report(job, "ranks 0-1: no call of libccl yet")
        assert release(job).ok() == ""


def test_a_suspended_job_is_an_error_until_it_goes_on():
    with Job("-n", 2, *IDLE) as job:
        job.read_lines(2)
        job.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(job.pid) == "T")
        result = cclrun("--status", job.pid)
        assert (result.status, result.stdout) == (125, "")
        assert result.stderr.startswith(said(f"job {job.pid} is suspended, and cannot answer"))
        job.send_signal(signal.SIGCONT)
        await_report(job, "ranks 0-1: no call of libccl yet")
        assert release(job).ok() == ""


@pytest.mark.unsanitized
def test_a_front_that_does_not_answer_is_given_up():
    name = f"\0cclrun-front-{os.geteuid()}-{os.stat('/proc/self/ns/pid').st_ino}-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as mute:
        mute.bind(name)
        mute.listen()
        result = cclrun("--status", os.getpid())
    assert result.status == 125
    assert result.stderr == said(f"job {os.getpid()} did not answer within 5 s")


def test_a_wrong_pid_or_usage_is_an_error():
    with subprocess.Popen(["true"]) as gone:
        pass
    for words, cause in [
        ([gone.pid], f"there is no process {gone.pid}"),
        ([os.getpid()], f"process {os.getpid()} is not a cclrun"),
        (["./app"], "'./app'"),
        ([os.getpid(), "./app"], "takes a PID at most"),
        ([os.getpid(), "-n", 2], "no option but"),
    ]:
        result = cclrun("--status", *words)
        assert (result.status, result.stdout) == (125, "")
        assert cause in result.stderr


def test_without_a_pid_every_job_is_found():
    """In a network namespace of its own, the user's other jobs are out of reach."""
    if run("unshare", "-rn", "true").status:
        pytest.skip("there are no user namespaces")
    script = """
        ip link set lo up || exit
        "$0" --status 2>&1; echo "status $?"
        for size in 2 3; do
            "$0" -n $size sh -c "touch $size.\\$RANK; until [ -e go ]; do sleep 0.01; done" &
            echo "job $! (sh)" >>jobs
        done
        for file in 2.0 2.1 3.0 3.1 3.2; do await $file; done
        "$0" --status; echo "status $?"
        touch go; wait
    """
    lines = run("unshare", "-rn", *sh(script), CCLRUN).ok().splitlines()
    assert lines[:2] == ["cclrun: you have no job that was started on this host", "status 125"]
    assert lines[-1] == "status 0"
    reports = [f"ranks 0-{last}: no call of libccl yet" for last in (1, 2)]
    expected = zip(Path("jobs").read_text().splitlines(), reports, strict=True)
    assert sorted(zip(lines[2:-1:2], lines[3:-1:2], strict=True)) == sorted(expected)
