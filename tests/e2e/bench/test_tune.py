"""ccl-bench --tune. A preloaded clock decides what is fastest, so no test depends on speed."""

import json
import os
import shlex

import pytest
from ccl_bench import BENCH, QUICK
from harness import PROGRAMS, ROOT, cclrun, run


@pytest.fixture(scope="module")
def tune(tmp_path_factory):
    library = tmp_path_factory.mktemp("favoured") / "favoured.so"
    options = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-o", library]
    run(*shlex.split(os.environ["CCLTEST_CC"]), *options, PROGRAMS / "favoured_algorithm.c").ok()

    def run_tune(favoured, *arguments, tuning=""):
        variables = [f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0"]
        variables += [f"FAVOURED={favoured}", f"CCL_TUNING={tuning}"]
        result = cclrun(
            "-n", 2, "env", *variables, BENCH, "--tune", "allreduce", *QUICK, *arguments
        )
        assert "libccl" not in result.stderr
        return result.ok()

    return run_tune


@pytest.mark.parametrize("tuning", ["", "allreduce=twoshot", "not a value"])
def test_a_shell_takes_the_winner_whatever_was_set_before(tune, tuning):
    output = tune("allreduce=twoshot", "--sizes", "64,8:32,1M", tuning=tuning)
    script = f'{output}exec "$0" -n 2 env CCL_LOG_LEVEL=debug "$1" --sizes 16 -n 1'
    assert output.splitlines()[-1] == "export CCL_TUNING=allreduce:8-8K=twoshot"
    assert "algorithm twoshot" in run("sh", "-c", script, ROOT / "bin/cclrun", BENCH).stderr


def test_an_empty_result_is_said(tune):
    assert tune("", "--sizes", "8,1K").splitlines()[-2:] == [
        "# On 2 ranks, no algorithm is clearly faster than the default.",
        "unset CCL_TUNING",
    ]


@pytest.mark.parametrize("algorithm", ["oneshot", "zero-copy", "cuda-ipc", "rsag"])
def test_an_algorithm_that_is_passed_over_gets_no_credit(tune, algorithm):
    report = json.loads(tune(f"allreduce={algorithm}", "--sizes", "1M", "--json"))
    (cell,) = report["results"]
    assert report["tuning"] == ""
    assert algorithm not in [each["algorithm"] for each in cell["candidates"]]


def test_a_size_without_a_candidate_has_a_row(tune):
    assert tune("", "--sizes", "1M").splitlines()[1].split() == [
        "#",
        "allreduce",
        "1048576",
        "twoshot",
        "none",
    ]


@pytest.mark.parametrize("collectives", [["sendrecv"], ["allreduce", "sendrecv"]])
def test_sendrecv_is_refused(collectives):
    result = run(BENCH, "--tune", *collectives)
    assert result.status == 2
    assert "--tune does not take sendrecv" in result.stderr


def test_shared_buffers_have_their_own_default(tune):
    report = json.loads(tune("allreduce=twoshot", "--sizes", "1M", "--shared", "--json"))
    assert report["results"][0]["default"] == "zero-copy"
    assert report["tuning"] == "allreduce:1M-1M=twoshot"


@pytest.mark.parametrize("ranks", [1, 3])
def test_it_covers_every_collective_that_has_a_choice(ranks):
    output = cclrun("-n", ranks, BENCH, "--tune", "--sizes", "0,24,48K", "--json", *QUICK).ok()
    cells = json.loads(output)["results"]
    assert len({cell["collective"] for cell in cells}) == 9
    assert len(cells) == 8 * 3 + 1


@pytest.mark.parametrize("option", ["--type", "--op"])
def test_what_the_value_cannot_tell_apart_is_refused(option):
    result = run(BENCH, "--tune", option, "all")
    assert result.status == 2
    assert "--tune takes one type and one operation" in result.stderr
