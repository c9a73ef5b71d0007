"""Stacks, at --timeout and with --status --stacks; --status --json; and --summary."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import CCLRUN, cclrun, environment, run, wait_until
from jobs import HOST, Job, finished, python, state_of
from mpis import ON_THIS_HOST

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LATE_RANK_2 = ["init", "allreduce", "say", "2:await=go", "allreduce", "destroy"]
AWAITING = r"(  .*\n)*  await \(steps.c:\d+\)\n(  .*\n)*  main \(steps.c:\d+\)\n"


def ranks_of(job, *options):
    report = json.loads(cclrun("--status", *options, "--json", job.pid).ok())
    assert (report["schema"], [each["pid"] for each in report["jobs"]]) == (1, [job.pid])
    return report["jobs"][0]["ranks"]


def await_waiting(job, count):
    def count_waiting():
        return sum(call["state"] == "waiting" for rank in ranks_of(job) for call in rank["calls"])

    wait_until(lambda: count_waiting() == count)


def only_tool(name):
    """A PATH that has that debugger alone, or none."""
    Path("bin").mkdir()
    if name:
        Path("bin", name).symlink_to(shutil.which(name, path=environment()["PATH"]))
    return {"PATH": Path("bin").absolute()}


def test_json_has_each_rank_with_its_calls(build):
    with Job("-n", 3, build("steps"), *LATE_RANK_2) as job:
        pids = job.read_numbers(3)[1::2]
        await_waiting(job, 2)
        ranks = ranks_of(job)
        assert job.pid in [
            each["pid"] for each in json.loads(cclrun("--status", "--json").ok())["jobs"]
        ]
        Path("go").touch()
        assert job.result().status == 0
    assert [(each["rank"], each["host"], each["pid"], each["state"]) for each in ranks] == [
        (rank, HOST, pids[rank], "running") for rank in range(3)
    ]
    waiting, late = ranks[0]["calls"][0], ranks[2]["calls"][0]
    assert (waiting["name"], waiting["number"], waiting["waiting_for"]) == ("allreduce", 2, [2])
    assert (late["state"], late["number"]) == ("returned", 1)


def test_json_keeps_any_name_and_tells_how_ranks_ended():
    name = './"\\\n\x1b'
    Path(name).write_text(
        "#!/bin/sh\n[ $RANK = 0 ] && exit 3; [ $RANK = 1 ] && kill -9 $$; echo; sleep 999"
    )
    Path(name).chmod(0o755)
    with Job("-n", 3, "--keep-going", name) as job:
        job.read_lines(1)
        ends = [(3, None), (None, "SIGKILL"), (None, None)]
        wait_until(lambda: [(x["exit_status"], x["signal"]) for x in ranks_of(job)] == ends)
        assert json.loads(cclrun("--status", job.pid, "--json").ok())["jobs"][0]["program"] == name


@pytest.mark.unsanitized
@pytest.mark.parametrize("tool", ["eu-stack", "gdb"])
def test_the_awaited_rank_shows_its_stack_even_under_a_script_and_stopped(build, tool):
    script = ["/bin/sh", "-c", '"$@"; exit $?', "sh", build("steps"), *LATE_RANK_2]
    with Job("-n", 4, *script, env=only_tool(tool)) as job:
        late = job.read_numbers(4)[5]
        await_waiting(job, 3)
        for number in (signal.SIGCONT, signal.SIGSTOP):
            os.kill(late, number)
            report = cclrun("--status", job.pid, "--stacks").ok()
            assert re.search(rf"\nstack of rank 2:\n{AWAITING}$", report), report
        wait_until(lambda: state_of(late) == "T")
        os.kill(late, signal.SIGCONT)
        assert [rank["stack"] is not None for rank in ranks_of(job, "--stacks")] == [0, 0, 1, 0]
        Path("go").touch()
        assert job.result().ok() == ""


def test_without_a_debugger_a_line_says_so():
    with Job("-n", 2, "/bin/sh", "-c", "echo; exec /bin/sleep 999", env=only_tool(None)) as job:
        job.read_lines(2)
        report = cclrun("--status", "--stacks", job.pid).ok()
    assert "stack of ranks 0-1:\n  no native frames: install elfutils (eu-stack) or gdb" in report


@pytest.mark.unsanitized
def test_a_hung_mpi_program_shows_like_stacks_once(build_with):
    with Job("-n", 3, build_with("openmpi", "mpi_job", "-g"), "hang", env=ON_THIS_HOST) as job:
        job.read_lines(3)

        def has_settled():
            report = cclrun("--status", job.pid, "--stacks").ok()
            in_barrier = r"stack of ranks 0-1:\n  P?MPI_Barrier .*\n  main \(mpi_job.c:\d+\)\n"
            return re.search(rf"stack of rank 2:\n  .*pause.*\n  main .*\n{in_barrier}", report)

        wait_until(has_settled)


@pytest.mark.alone
def test_the_time_limit_shows_stacks_before_the_cause():
    result = finished("-n", 2, "--timeout", 1.5, "sleep", 999)
    assert result.status == 124
    stacks = r"(cclrun: stack of ranks? [-01]+:\n(cclrun:   .*\n)+)+"
    assert re.fullmatch(stacks + r"cclrun: the job reached its time limit.*\n", result.stderr)


def test_stacks_need_status():
    result = cclrun("--stacks", "true")
    assert (result.status, "--stacks needs --status" in result.stderr) == (125, True)


def test_json_without_a_job_is_an_empty_list():
    alone = ("unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc")
    assert json.loads(run(*alone, CCLRUN, "--status", "--json").ok()) == {"schema": 1, "jobs": []}


def test_the_summary_names_the_straggler(build):
    with Job("-n", 3, "--summary", build("steps"), *LATE_RANK_2) as job:
        job.read_lines(3)
        wait_until(lambda: ranks_of(job)[0]["calls"][0].get("waited_seconds"))
        Path("go").touch()
        result = job.result()
    assert result.status == 0
    waited = re.search(r"cclrun: the others waited ([\d.]+) s for rank 2\n$", result.stderr)
    assert float(waited[1]) > 0.5
    assert re.search(
        r"cclrun: rank 2: wall .* s, CPU .* s, peak memory \d+ MiB, in coll", result.stderr
    )


def test_the_summary_has_memory_and_cpu_time_and_comes_before_the_cause():
    script = python("""
        import os, time
        if os.environ["RANK"] == "1":
            memory = b"x" * (200 << 20)
            while time.process_time() < 0.3: pass
            os._exit(3)
        """)
    result = finished("-n", 2, "--summary", *script)
    found = re.search(
        r"rank 1: wall .*, CPU ([\d.]+) s, peak memory (\d+) MiB\ncclrun: rank 1 on", result.stderr
    )
    assert (result.status, float(found[1]) >= 0.29, 200 <= int(found[2]) < 300) == (3, True, True)
