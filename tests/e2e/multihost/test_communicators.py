"""What communicators across hosts cost a process."""

import pytest
from harness import SANITIZED

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def holdings(cluster, build, *words, options=("-H", "h1:2,h2:1")):
    """For each rank: its descriptors, threads and KiB of heap, at first and in the end."""
    command = ("sh", "-c", 'ulimit -n 1024; exec "$@"', "sh", build("many_communicators"), *words)
    ranks = {}
    for line in cluster.cclrun(*options, *command).ok().splitlines():
        rank, *figures = map(int, line.split())
        ranks.setdefault(rank, []).append(figures)
    assert len(ranks) == 3
    return ranks.values()


@pytest.mark.unsanitized
def test_a_thousand_communicators_take_few_descriptors_and_threads(cluster, build):
    for _, (descriptors, threads, _) in holdings(cluster, build, "hold", 1000):
        assert descriptors < 64
        assert threads < 10


@pytest.mark.unsanitized
def test_cycles_of_split_and_destroy_leave_memory_flat(cluster, build):
    """A connection, or a block that malloc keeps in its cache, may come late."""
    for before, after in holdings(cluster, build, "cycle", 1000):
        assert after[2] - before[2] < 128


@pytest.mark.parametrize("ports", [(), ("--port-range", "41060-41069")], ids=["any", "range"])
def test_a_rank_may_destroy_its_last_communicator_while_its_peers_keep_one(cluster, build, ports):
    options = ("-H", "h1:1,h2:1,h3:1", *ports)
    for before, after in holdings(cluster, build, "reopen", 60, options=options):
        assert SANITIZED or after[2] - before[2] < 64
