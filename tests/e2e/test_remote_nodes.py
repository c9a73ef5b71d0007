"""--nnodes: cclruns that something else has started, one on each host."""

import contextlib

import pytest
from harness import wait_until
from jobs import Job, said, sh
from remote import WAITER, command_lines, listening_ports, read_ranks, release

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SECRET = "only the nodes know this"


@pytest.fixture
def node(cluster):
    """node(I, ARGUMENT...) starts number I of two, on the host of that index."""
    with contextlib.ExitStack() as jobs:

        def start(index, *arguments, host=None, env=None):
            place = ("--nnodes", 2, "--node-rank", index, "--master-addr", "h1", "-ppn", 1)
            wrapper = cluster.prefix(host or cluster.hosts[index])
            env = {"CCL_JOB_SECRET": SECRET} | (env or {})
            return jobs.enter_context(Job(*place, *arguments, wrapper=wrapper, env=env))

        yield start
    cluster.wait_until_idle()


def test_nodes_start_in_any_order_restart_together_and_share_the_status(cluster, node):
    script = """echo $RANK $POD $CCLRUN_RESTART_COUNT ${CCL_JOB_SECRET-hidden}
        [ $RANK = 0 ] && exec touch said.$CCLRUN_RESTART_COUNT
        await said.$CCLRUN_RESTART_COUNT; exit 7"""
    job = ("--max-restarts", 1, *sh(script))
    before = cluster.bytes_sent("h2")
    early = node(1, *job, env={"POD": "b"})
    wait_until(lambda: cluster.bytes_sent("h2") > before + 200)
    first, second = node(0, *job, env={"POD": "a"}).result(), early.result()
    cause = "rank 1 on h2 exited with status 7"
    assert (first.status, second.status) == (7, 7)
    assert sorted(first.stdout.splitlines()) == [
        "0 a 0 hidden",
        "0 a 1 hidden",
        "1 b 0 hidden",
        "1 b 1 hidden",
    ]
    assert (second.stdout, second.stderr) == ("", said(cause, cause))


def test_a_wrong_secret_and_a_late_twin_are_turned_away_without_harm(cluster, node):
    first = node(0, *WAITER)
    assert listening_ports(cluster, "h1", first.pid) == [29450]
    stranger = node(1, *WAITER, env={"CCL_JOB_SECRET": "a guess"}).result()
    assert stranger.status == 125
    assert "has another secret" in stranger.stderr

    second = node(1, *WAITER)
    read_ranks(first, 2)
    twin = node(1, *WAITER, host="h3").result()
    assert (twin.status, twin.stderr) == (
        125,
        said("h3 has --node-rank 1, which another node has too"),
    )
    assert not any(SECRET in line for line in command_lines(cluster))
    release()
    first.result().ok()
    second.result().ok()


@pytest.mark.parametrize(
    ("arguments", "difference"),
    [
        (("--nnodes", 3, "true", "a"), "'--nnodes 3' where node 0 has '--nnodes 2'"),
        (("true", "ab"), "'ab' where node 0 has 'a'"),
        (("true", "a", "b"), "'b' where node 0 has ''"),
    ],
)
def test_nodes_that_disagree_both_say_how(node, arguments, difference):
    for job in (node(0, "true", "a"), node(1, *arguments)):
        result = job.result()
        assert result.status == 125
        assert result.stderr.startswith(said(f"node 1 was started with {difference}"))


def test_a_node_that_is_alone_gives_up(node):
    first = node(0, "--connect-timeout", 0.1, "true").result()
    assert first.stderr.startswith("cclrun: node-1 did not join within 0.1 s")
    second = node(1, "--connect-timeout", 0.1, "true").result()
    assert "port 29450 of 10.77.0.1 (" in second.stderr
    assert (first.status, second.status) == (125, 125)


def test_a_node_whose_front_is_killed_ends_its_ranks(node):
    first, second = node(0, *WAITER), node(1, *WAITER)
    ranks = read_ranks(first, 2)
    first.kill()
    result = second.result()
    assert (result.status, result.stderr) == (125, said("lost node 0: it closed its link"))
    assert not ranks[1].folder.exists()
