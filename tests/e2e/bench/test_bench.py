"""ccl-bench: its figures, its verification and its errors."""

import json
import os
import shlex

import pytest
from ccl_bench import BENCH, QUICK, own_errors
from harness import PROGRAMS, ROOT, cclrun, run

PLACEMENTS = ("out_of_place", "in_place")


def results(ranks, *arguments):
    report = json.loads(cclrun("-n", ranks, BENCH, "--json", *arguments).ok())
    assert (report["schema"], report["ranks"], report["wrong"]) == (1, ranks, 0)
    return report["results"]


@pytest.fixture(scope="module")
def with_fault(tmp_path_factory):
    """Runs ccl-bench on three ranks, of which the last gets wrong results."""
    library = tmp_path_factory.mktemp("faulty") / "faulty.so"
    options = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-o", library]
    run(*shlex.split(os.environ["CCLTEST_CC"]), *options, PROGRAMS / "faulty_library.c").ok()

    def run_bench(fault, *arguments):
        variables = [f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0"]
        return cclrun("-n", 3, "env", *variables, f"FAULT={fault}", BENCH, *QUICK, *arguments)

    return run_bench


def test_the_table_has_the_columns_of_nccl_tests():
    lines = cclrun("-n", 2, BENCH, "--sizes", "8:32").ok().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert " ".join(lines[2].split()) == (
        "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong"
    )
    assert [row[:5] for row in rows] == [
        [str(size), str(size // 4), "float32", "sum", "-1"] for size in (8, 16, 32)
    ]
    assert all(len(row) == 13 and row[8] == row[12] == "0" for row in rows)
    assert "# Out of bounds values : 0 OK" in lines


@pytest.mark.parametrize("ranks", [2, 5])
@pytest.mark.slow
def test_every_collective_type_and_operation_is_right(ranks):
    rows = results(ranks, "all", "-d", "all", "-o", "all", "-r", 1, "-s", "0,8,40000", *QUICK)
    kinds = {(row["collective"], row["type"], row["op"]) for row in rows}
    assert len(kinds) == 3 * 10 * 5 + 6 * 10 + 1
    assert len(rows) == 3 * (len(kinds) - 1) + 1


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_collective_is_right_on_shared_buffers(ranks):
    assert len(results(ranks, "all", "--shared", "--sizes", "8,3M", *QUICK)) == 9 * 2 + 1


def test_sendrecv_has_no_figures_in_place():
    (row,) = results(2, "sendrecv", "--sizes", "64K", *QUICK)
    assert (row["count"], row["in_place"]) == (16384, None)
    assert row["out_of_place"]["busbw_gbs"] == row["out_of_place"]["algbw_gbs"]
    table = cclrun("-n", 2, BENCH, "sendrecv", "--sizes", 8, *QUICK).ok()
    assert table.splitlines()[4].split()[8:] == ["0", "N/A", "N/A", "N/A", "N/A"]


def test_bandwidths_follow_from_size_and_time():
    expected = {  # count, bus factor, root
        "allreduce": (65536, 1.5, None),
        "reduce": (65536, 1, 0),
        "broadcast": (65536, 1, 0),
        "allgather": (16384, 0.75, None),
        "reduce-scatter": (16384, 0.75, None),
        "alltoall": (16384, 0.75, None),
        "gather": (16384, 0.75, 0),
        "scatter": (16384, 0.75, 0),
    }
    rows = results(4, *expected, "--sizes", "256K", *QUICK)
    assert [row["collective"] for row in rows] == list(expected)
    for row in rows:
        count, factor, root = expected[row["collective"]]
        assert (row["bytes"], row["count"], row["root"]) == (262144, count, root)
        for figures in (row[placement] for placement in PLACEMENTS):
            algbw = row["bytes"] / figures["time_us"] / 1000
            assert figures["algbw_gbs"] == pytest.approx(algbw, rel=0.001, abs=0.001)
            assert figures["busbw_gbs"] == pytest.approx(algbw * factor, rel=0.001, abs=0.001)


def test_small_sizes_grow_to_one_element_for_each_rank():
    rows = results(3, "all_gather", "--sizes", "1:32", *QUICK)
    assert [(row["bytes"], row["count"]) for row in rows] == [(12, 1), (24, 2)]


def test_without_a_launcher_it_is_one_rank():
    assert run(BENCH, "barrier").ok().startswith("# barrier on 1 rank\n")


def test_one_wrong_bit_fails_each_collective(with_fault):
    result = with_fault("flip", "all", "--sizes", "48K", "--root", 2, "--json")
    rows = [row for row in json.loads(result.stdout)["results"] if row["collective"] != "barrier"]
    assert len(rows) == 9
    figures = [row[placement] for row in rows for placement in PLACEMENTS]
    assert [each["wrong"] > 0 for each in figures if each] == [True] * 17
    assert result.status == 1


def test_only_shared_asks_the_library_for_memory(with_fault):
    with_fault("no-memory", "--sizes", 8).ok()
    assert with_fault("no-memory", "--sizes", 8, "--shared").status == 3


def test_an_output_that_was_never_written_fails(with_fault):
    result = with_fault("skip", "--sizes", 400)
    assert "# Out of bounds values : 200 FAILED" in result.stdout
    assert own_errors(result) == ["ccl-bench: wrong elements in the results: 200"]
    assert result.status == 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("allreduse", 2, "'allreduse' is not a collective; choose from allreduce, "),
        ("--type float32,int4", 2, "--type: 'int4' is not a type; choose from int8, "),
        ("--op xor", 2, "--op: 'xor' is not an operation; choose from sum, "),
        ("--sizes 1M:8", 2, "--sizes: the range from 1048576 to 8 bytes runs backwards"),
        ("--json --sizes", 2, "--sizes needs an argument"),
        ("--iters 0", 2, "--iters: '0' is not a whole number from 1 to "),
        ("barrier --fast", 2, "unknown option --fast"),
        ("--device opencl", 2, "--device: 'opencl' is not a runtime; choose from cuda, "),
        ("--device=cuda:first", 2, "--device: 'first' is not a whole number from 0 to "),
        ("--unregistered", 2, "--unregistered needs --device"),
        ("--device --shared", 2, "--shared and --device exclude each other"),
        ("--root 3", 2, "--root is 3, but the last rank is 2"),
    ],
)
def test_an_error_is_one_line_for_the_whole_job(arguments, status, message):
    result = cclrun("-n", 3, BENCH, *arguments.split())
    (line,) = own_errors(result)
    assert line.startswith(f"ccl-bench: {message}")
    assert (result.status, result.stdout) == (status, "")


def test_a_failure_of_the_library_is_told_once():
    result = cclrun("-n", 3, "env", "CCL_KERNELS=abacus", BENCH)
    assert sum("ccl-bench: " in line and "abacus" in line for line in own_errors(result)) == 1
    assert result.status == 3


def test_output_that_cannot_be_written_is_an_error():
    result = run("sh", "-c", '"$0" barrier >/dev/full', BENCH)
    assert (result.status, result.stderr) == (3, "ccl-bench: cannot write to standard output\n")


def test_help_is_printed_once():
    assert cclrun("-n", 3, BENCH, "--help").ok().count("Usage:") == 1


def test_a_wrong_result_gives_no_tuning(with_fault):
    result = with_fault("flip", "--tune", "allreduce", "--sizes", 64)
    assert (result.status, result.stdout) == (1, "")
    assert "wrong elements in the results" in result.stderr
