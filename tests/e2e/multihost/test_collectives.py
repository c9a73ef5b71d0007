"""libccl between test hosts: results, bytes on the wire, and peers that fail."""

import json
import os
import signal
from pathlib import Path

import pytest
from conda import conda_environment
from harness import CCLRUN, ROOT, TIMEOUT

pytestmark = pytest.mark.usefixtures("in_tmp_path")

BENCH = ROOT / "bin/ccl-bench"
MIB = 1 << 20


def test_every_collective_verifies_with_unequal_ranks_a_host(cluster):
    sizes = ("--sizes", "8,40K,3M", "--iters", 1, "--warmup", 0, "--root", 3)
    output = cluster.cclrun("-H", "h1:2,h2:3,h3:1", BENCH, "all", *sizes).ok()
    assert "alltoall" in output


@pytest.mark.unsanitized
def test_every_collective_verifies_on_psm3(cluster):
    """Intel MPI's libfabric has it, over sockets. It moves data only while it is polled."""
    root = conda_environment("impi")
    env = {"LIBFABRIC_ROOT": root, "FI_PROVIDER_PATH": root / "lib", "FI_PROVIDER": "psm3"}
    sizes = ("--sizes", "8,1M", "--iters", 1, "--warmup", 0)
    assert "alltoall" in cluster.cclrun("-H", "h1:2,h2:1", BENCH, "all", *sizes, env=env).ok()


def test_tuning_times_the_algorithms_between_hosts(cluster):
    options = ("--tune", "--json", "--sizes", "1M", "--iters", 1, "--warmup", 0)
    output = cluster.cclrun("-H", "h1:2,h2:1", BENCH, "allgather", *options).ok()
    (cell,) = json.loads(output)["results"]
    timed = {cell["default"], *(each["algorithm"] for each in cell["candidates"])}
    assert {"direct", "ring"} <= timed
    assert not {"recursive-doubling", "copy-in-out"} & timed


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("hosts", "kind", "passes"),
    [("h1:1,h2:1", "float32", 2), ("h1:3,h2:2,h3:2", "float32", 2), ("h1:2,h2:2", "bfloat16", 3)],
)
def test_a_host_sends_its_share_of_an_allreduce_whatever_its_ranks(
    cluster, build, hosts, kind, passes
):
    count = hosts.count(",") + 1
    before = cluster.bytes_sent("h1"), cluster.bytes_sent("h2")
    cluster.cclrun("-H", hosts, build("steps"), "init", f"large-{kind}", "destroy").ok()
    for host, earlier in zip(("h1", "h2"), before):
        share = (cluster.bytes_sent(host) - earlier) / (32 * MIB)
        assert share == pytest.approx(passes * (count - 1) / count, rel=0.08)


def start_steps(cluster, build, words, env=None):
    """Each rank's shell outlives it, so that libccl and not cclrun is the one to notice."""
    script = '"$@"; echo "$RANK is over"; while [ ! -e end ]; do sleep 0.02; done'
    command = ("sh", "-c", script, "sh", build("steps"), *words.split())
    return cluster.start("h1", CCLRUN, "-H", "h1:2,h2:2", "-l", *command, env=env)


def read_pids(job):
    return {int(rank): int(pid) for _, rank, pid in (job.stdout.readline().split() for _ in "0123")}


def finish(job):
    lines = []
    while sum("is over" in line for line in lines) < 4:
        lines.append(job.stdout.readline())
        assert lines[-1], job.stderr.read()
    Path("end").touch()
    return "".join(lines), job.stderr.read()


@pytest.mark.parametrize("victim", [2, 3])
def test_a_killed_rank_is_named_on_every_host(cluster, build, victim):
    words = f"init say {victim}:await=never large-float32"
    settings = {"CCL_LOG_LEVEL": "info", "CCL_WARN_AFTER": 0.2}
    with start_steps(cluster, build, words, settings) as job:
        pids = read_pids(job)
        while "rank 0 on h1: collectives: in allreduce" not in (line := job.stderr.readline()):
            assert line
        os.kill(pids[victim], signal.SIGKILL)
        output, errors = finish(job)
    assert output.count("onecclError") == 3
    for rank in {0, 1, 2, 3} - {victim}:
        lines = [line for line in errors.splitlines() if line.startswith(f"[{rank}]")]
        assert any(f"rank {victim} " in line and "has ended" in line for line in lines), errors
    # Only the victim's neighbour can find that in shared memory, whoever reports it.
    for line in errors.splitlines():
        if "shared memory: " in line and "has ended" in line:
            assert f"rank {5 - victim} on h2: shared memory: rank {victim} " in line


@pytest.mark.unsanitized
def test_a_stopped_rank_outlasts_the_host_timeout_and_is_waited_for(cluster, build):
    settings = {"CCL_HOST_TIMEOUT": 2, "CCL_WARN_AFTER": 3}
    with start_steps(cluster, build, "init say await=go large-float32 destroy", settings) as job:
        stopped = read_pids(job)[2]
        os.kill(stopped, signal.SIGSTOP)
        Path("go").touch()
        while "waiting for rank 2" not in (line := job.stderr.readline()):
            assert line
        os.kill(stopped, signal.SIGCONT)
        assert "Error" not in finish(job)[0]


@pytest.mark.unsanitized
def test_a_silent_host_fails_the_call_without_a_launcher(cluster, build):
    def rank(number, words):
        env = {"RANK": number, "LD_LIBRARY_PATH": ROOT / "lib", "CCL_HOST_TIMEOUT": 2}
        return cluster.start(f"h{number + 1}", build("steps"), *words.split(), env=env)

    with (
        rank(0, "id join=2 say await=go allreduce") as first,
        rank(1, "join=2 say await=never") as second,
    ):
        assert first.stdout.readline() and second.stdout.readline()
        with cluster.partition("h2"):
            Path("go").touch()
            output, errors = first.communicate(timeout=TIMEOUT)
    assert output == "allreduce: onecclError\n"
    assert "rank 1 on h2 is needed for allreduce #1" in errors
    assert "its host does not answer" in errors


def test_what_a_rank_sent_arrives_after_its_process_has_gone(cluster, build):
    words = "init 2:send=1 3:send=1 2:destroy 2:exit 3:exit 1:await=go 1:receive=2 1:receive=3"
    with start_steps(cluster, build, words) as job:
        lines = [job.stdout.readline() for _ in range(3)]
        Path("go").touch()
        lines.append(job.stdout.readline())
        Path("end").touch()
        assert job.communicate(timeout=TIMEOUT) == ("", "")
    assert sorted(lines) == [f"[{rank}] {rank} is over\n" for rank in range(4)]
