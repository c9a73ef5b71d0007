"""Jobs on several hosts that outlive a failure: shrinks, --keep-going and --min-hosts.

CCLTEST_SHRINK_SEEDS=FIRST-LAST runs those seeds of random deaths and partitions.
"""

import contextlib
import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest
from harness import ROOT, TIMEOUT, wait_until
from jobs import Job, said, sh
from remote import changed
from survivors import (
    await_start,
    exclude_rank_1_and_wake_it_last,
    finishers,
    kill,
    kill_host,
    log_of,
    stop,
)

pytestmark = pytest.mark.usefixtures("in_tmp_path")

QUICK = {"CCL_HOST_TIMEOUT": 2, "CCL_JOB_SECRET": "only the ranks know this"}
FIRST, LAST = map(int, os.environ.get("CCLTEST_SHRINK_SEEDS", "0-3").split("-"))


@contextlib.contextmanager
def under_cclrun(cluster, program, hosts, *options, env=QUICK):
    """`hosts` has each rank's, in blocks. Yields the pids, and a function that awaits the end."""
    slots = ",".join(f"{host}:{hosts.count(host)}" for host in dict.fromkeys(hosts))
    words = ("-H", slots, "--keep-going", "--grace", 1, *options, program)
    with Job(*words, wrapper=cluster.prefix("h1"), env=env) as job:
        yield await_start(len(hosts)), job.result
    cluster.wait_until_idle()


@contextlib.contextmanager
def without_launcher(cluster, program, hosts):
    env = QUICK | {"LD_LIBRARY_PATH": ROOT / "lib"}
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(
                cluster.start(host, program, rank, len(hosts), "h1", 29600, env=env)
            )
            for rank, host in enumerate(hosts)
        ]
        yield await_start(len(hosts)), lambda: [rank.communicate(timeout=TIMEOUT) for rank in ranks]


def test_a_lost_host_takes_no_other_with_it_whatever_the_fan_out(cluster, build):
    hosts = ["h1", "h2", "h2", "h3", "h4"]
    with under_cclrun(cluster, build("survivor"), hosts, "--fan-out", 2) as (pids, end):
        kill(pids[0])
        kill_host(cluster, "h2")
        stop()
        result = end()
    assert (result.status, finishers(5)) == (0, {3, 4}), result.stderr
    assert "cclrun: --fan-out has no effect with --keep-going" in result.stderr
    assert "cclrun: lost the agent on h2" in result.stderr


@pytest.mark.unsanitized
def test_the_side_of_cclrun_goes_on_although_it_is_the_smaller(cluster, build):
    with (
        under_cclrun(cluster, build("survivor"), ["h1", "h2", "h2"]) as (_, end),
        cluster.partition("h2"),
    ):
        stop()
        result = end()
        cluster.wait_until_idle("h2")
    assert (result.status, finishers(3)) == (0, {0}), result.stderr


@pytest.mark.unsanitized
def test_a_stopped_rank_alone_on_its_host_can_be_excluded(cluster, build):
    Path("exclude").write_text("1")
    with under_cclrun(cluster, build("survivor"), ["h1", "h2"], env={"CCL_TIMEOUT": 3}) as (
        pids,
        end,
    ):
        os.kill(pids[1], signal.SIGSTOP)
        stop()
        wait_until(lambda: "end" in log_of(0))
        kill(pids[1])
        assert end().status == 0


@pytest.mark.unsanitized
def test_a_rank_that_wakes_after_the_survivors_have_ended_does_not_go_on(cluster, build):
    Path("exclude").write_text("1")
    words = ("-H", "h1,h2", "-ppn", 1, "--keep-going", build("survivor"))
    with Job(*words, wrapper=cluster.prefix("h1"), env={"CCL_TIMEOUT": 2}) as job:
        result = exclude_rank_1_and_wake_it_last(job, 2)
    assert (result.status, finishers(2)) == (0, {0}), result.stderr
    assert "has finished a shrink that left this rank out" in result.stderr


@pytest.mark.unsanitized
def test_a_rank_without_descriptors_says_so_and_the_rest_go_on(cluster, build):
    with under_cclrun(cluster, build("survivor"), ["h1", "h2", "h3"]) as (pids, end):
        resource.prlimit(pids[0], resource.RLIMIT_NOFILE, (3, 3))
        kill(pids[2])
        stop()
        result = end()
    assert (result.status, finishers(3)) == (0, {1}), result.stderr
    assert "cannot connect to another rank: Too many open files" in "".join(log_of(0))


def terminate_daemon(cluster, host):
    """As a shutdown would."""
    for pid in cluster.processes(host):
        if Path(f"/proc/{pid}/comm").read_text() == "cclrun-daemon\n":
            os.kill(pid, signal.SIGTERM)
            return
    raise AssertionError(f"{host} has no daemon")


def test_a_host_that_is_shut_down_ends_alone(cluster, build):
    with under_cclrun(cluster, build("survivor"), ["h1", "h2", "h2", "h3"]) as (_, end):
        terminate_daemon(cluster, "h2")
        cluster.wait_until_idle("h2")
        stop()
        result = end()
    assert (result.status, finishers(4)) == (0, {0, 3}), result.stderr
    assert said("lost the agent on h2: stopped by SIGTERM") in result.stderr


@pytest.mark.unsanitized
def test_no_side_of_an_even_partition_goes_on_even_if_a_firewall_refuses(cluster, build):
    rule = "add table inet t; add chain inet t c { type filter hook input priority 0; }; "
    rule += "add rule inet t c iifname eth0 ip protocol tcp reject"
    with (
        without_launcher(cluster, build("survivor"), ["h1", "h2"]) as (_, end),
        changed(cluster, ["h1", "h2"], f"nft '{rule}'", "nft delete table inet t"),
    ):
        stop()
        end()
    assert finishers(2) == set()
    assert "only a strict majority may go on" in "".join(log_of(0))


@pytest.mark.unsanitized
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_random_deaths_and_partitions(cluster, build, seed):
    draw = random.Random(seed)
    has_cclrun, has_partition = seed % 2, seed // 2 % 2
    hosts = [
        host for host in cluster.hosts[: draw.randint(2, 4)] for _ in range(draw.randint(1, 3))
    ]
    cut = draw.choice(sorted(set(hosts))[has_cclrun:]) if has_partition else None
    victims = draw.sample(range(len(hosts)), draw.randint(not cut, min(2, len(hosts) - 1)))
    faults = victims + [cut] * has_partition
    draw.shuffle(faults)

    start = under_cclrun if has_cclrun else without_launcher
    with start(cluster, build("survivor"), hosts) as (pids, end), contextlib.ExitStack() as outage:
        for fault in faults:
            if fault == cut:
                outage.enter_context(cluster.partition(cut))
            else:
                kill(pids[fault])
            # About when the others notice it, and so are in the shrink.
            time.sleep(
                draw.uniform(3.9, 4.5) if fault == cut != faults[-1] else draw.uniform(0.2, 0.5)
            )
        stop()
        result = end()
        cluster.wait_until_idle()

    sides = [{rank for rank, host in enumerate(hosts) if (host == cut) == far} for far in (0, 1)]
    ended = finishers(len(hosts))
    for side, other in (sides, sides[::-1]):
        alive = side - set(victims)
        if alive and (side is sides[0] if has_cclrun else len(alive) > len(other)):
            assert ended == alive, [log_of(rank) for rank in range(len(hosts))]
    assert any(ended in (set(), side - set(victims)) for side in sides)
    # The far side may have shrunk to itself before it was cut off, but cclrun has lost it.
    assert not has_cclrun or (result.status == 0) == bool(ended & sides[0]), result.stderr
    assert not (has_cclrun and ended & sides[1]) or faults[-1] == cut


@pytest.mark.unsanitized
def test_slurms_step_outlives_a_node(slurm, build):
    salloc = [*slurm.prefix("h1"), "salloc", "--quiet", "--no-kill", "-w", "h[1-3]", "--nodes=3"]
    with Job("-ppn", 1, "--keep-going", build("survivor"), wrapper=salloc) as job:
        await_start(3)
        try:
            kill_host(slurm, "h2")
            slurm.run("h1", "scontrol", "update", "nodename=h2", "state=down", "reason=test").ok()
            wait_until(lambda: log_of(2)[-1].endswith(" 5"))
            stop()
            result = job.result()
        finally:
            slurm.run("h1", "scontrol", "update", "nodename=h2", "state=resume")
            wait_until(
                lambda: slurm.run("h1", "sinfo", "-h", "-n", "h2", "-o", "%t").ok() == "idle\n"
            )
    assert (result.status, finishers(3)) == (0, {0, 2}), result.stderr


SHOW = sh("echo $CCLRUN_RESTART_COUNT $RANK $WORLD_SIZE $(hostname); await go")


def test_a_job_starts_again_on_the_hosts_that_are_left_while_they_are_enough(cluster):
    words = ("-H", "h2,h3,h4", "-n", 5, "--max-restarts", 5, "--min-hosts", 2, *SHOW)
    with Job(*words, wrapper=cluster.prefix("h1")) as job:
        job.read_lines(5)
        kill_host(cluster, "h2")
        assert job.read_lines(3) == ["1 0 3 h3", "1 1 3 h3", "1 2 3 h4"]
        kill_host(cluster, "h4")
        result = job.result()
    cluster.wait_until_idle()
    assert result.status == 125
    assert said("restarting the job (1 of 5) on the 2 hosts that are left") in result.stderr
    assert result.stderr.endswith(said("too few hosts are left: 1, and --min-hosts is 2"))


def test_a_host_that_is_shut_down_has_its_grace_and_is_not_taken_back(cluster):
    script = "trap 'echo saved; exit 1' TERM; echo $WORLD_SIZE; await go"
    words = ("-H", "h1,h2", "-ppn", 1, "--max-restarts", 1, "--min-hosts", 1, *sh(script))
    with Job(*words, wrapper=cluster.prefix("h1")) as job:
        job.read_lines(2)
        terminate_daemon(cluster, "h2")
        assert job.read_lines(3) == ["1", "saved", "saved"]
        Path("go").touch()
        assert job.result().status == 0
    cluster.wait_until_idle()


@pytest.mark.parametrize("option", ["--max-restarts", "--min-hosts"])
def test_the_option_that_a_restart_lacks_is_named(cluster, option):
    with Job("-H", "h1,h2", "-ppn", 1, option, 1, *SHOW, wrapper=cluster.prefix("h1")) as job:
        job.read_lines(2)
        kill_host(cluster, "h2")
        result = job.result()
    assert result.status == 125
    assert result.stderr.endswith("give both --max-restarts and --min-hosts\n")
    cluster.wait_until_idle()


def test_a_host_that_cannot_be_reached_costs_no_restart(cluster):
    Path("go").touch()
    result = cluster.cclrun("-H", "h1,nowhere,h2", "-ppn", 1, "--min-hosts", 2, *SHOW)
    assert (result.status, sorted(result.stdout.splitlines())) == (0, ["0 0 2 h1", "0 1 2 h2"])
    assert "lost the agent on nowhere" in result.stderr


@pytest.mark.unsanitized
def test_torchruns_range_of_nodes_means_the_same(cluster):
    with contextlib.ExitStack() as stack:

        def start(node):
            place = ("--nnodes", "2:3", "--node_rank", node, "--master_addr", "h1", "-ppn", 1)
            words = (*place, "--max_restarts", 1, *SHOW)
            env = {"CCL_JOB_SECRET": QUICK["CCL_JOB_SECRET"]}
            return stack.enter_context(Job(*words, wrapper=cluster.prefix(f"h{node + 1}"), env=env))

        first, lost, last = map(start, range(3))
        first.read_lines(3)
        lost.kill()
        assert first.read_lines(2) == ["1 0 2 h1", "1 1 2 h3"]
        assert "the job has gone on without node 1" in start(1).result().stderr
        Path("go").touch()
        assert (first.result().status, last.result().status) == (0, 0)
    cluster.wait_until_idle()
