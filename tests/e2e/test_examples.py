"""The installed examples compile and run as their first lines say."""

from harness import ROOT, cclrun, run

EXAMPLES = ROOT / "share/ccl/examples"


def test_allreduce_on_eight_ranks(build):
    lines = cclrun("-n", 8, build("allreduce", EXAMPLES)).ok().splitlines()
    assert sorted(lines) == [f"rank {rank} of 8: sums 8 28 140" for rank in range(8)]


def test_allreduce_without_a_launcher(build):
    output = run(build("allreduce", EXAMPLES), env={"LD_LIBRARY_PATH": ROOT / "lib"}).ok()
    assert output == "rank 0 of 1: sums 1 0 0\n"
