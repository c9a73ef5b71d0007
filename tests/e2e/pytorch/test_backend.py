"""torch.distributed on the "ccl" backend. The cases are in programs/torch_cases.

CCLTEST_PYTHON names a Python that has PyTorch, in place of conda-forge's two, and
CCLTEST_DEVICE=cuda puts the tensors on a GPU. CCLTEST_BACKEND=gloo tries the cases themselves, as
far as Gloo can.
"""

import functools
import json
import os
import re

import pytest
from conda import conda_environment
from harness import PROGRAMS, TIMEOUT, cclrun
from jobs import sh

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

CASES = PROGRAMS / "torch_cases"
GIVEN_PYTHON = os.environ.get("CCLTEST_PYTHON")
BACKEND = os.environ.get("CCLTEST_BACKEND", "ccl")
DEVICE = os.environ.get("CCLTEST_DEVICE", "cpu")
PASSED_ON = (
    ("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "PYTORCH_CUDA_ALLOC_CONF")
    if DEVICE != "cpu"
    else ()
)

# The cases give up before the harness does, so that the one that hangs is named.
ENV = {"CCLTEST_TIMEOUT": TIMEOUT // 3, "GLOO_SOCKET_IFNAME": "lo"}
ENV |= {name: os.environ[name] for name in PASSED_ON if name in os.environ}
if DEVICE == "cpu":
    # PyTorch's PowerSGD hook fails on CPU tensors if it sees a GPU.
    ENV["CUDA_VISIBLE_DEVICES"] = ""

JOBS = (("collectives", "pairs", "works"), ("groups", "training", "faults", "tools"))
ON_CUDA = ("streams",)


def cases_in(*modules):
    return [
        f"{module}.{name}"
        for module in modules
        for name in re.findall(r"^def case_(\w+)", (CASES / f"{module}.py").read_text(), re.M)
    ]


def failures_in(result):
    return dict(map(json.loads, result.stdout.splitlines()))


@pytest.fixture(scope="module", params=["given"] if GIVEN_PYTHON else ["torch", "torch-oldest"])
def python(request):
    return GIVEN_PYTHON or conda_environment(request.param) / "bin/python"


@pytest.fixture(scope="module")
def job(python, tmp_path_factory):
    """job(modules) is the result of running their cases, which happens once."""

    @functools.cache
    def run_cases(modules):
        directory = tmp_path_factory.mktemp("torch")
        return cclrun("-n", 3, python, CASES, BACKEND, DEVICE, *modules, env=ENV, cwd=directory)

    return run_cases


@pytest.mark.parametrize(
    ("modules", "case"),
    [pytest.param(modules, case, id=case) for modules in JOBS for case in cases_in(*modules)],
)
def test_case(job, modules, case):
    failure = failures_in(job(modules)).get(case, f"it did not end\n{job(modules).stderr}")
    if failure:
        pytest.fail(failure, pytrace=False)


@pytest.mark.parametrize("modules", JOBS, ids="-".join)
def test_the_job_ends_cleanly(job, modules):
    result = job(modules)
    assert result.status == 0, result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(DEVICE != "cuda", reason="needs an NVIDIA GPU, and CCLTEST_DEVICE=cuda")
@pytest.mark.parametrize("case", cases_in(*ON_CUDA))
def test_case_on_cuda(job, case):
    test_case(job, ON_CUDA, case)


def test_across_hosts(cluster, python, tmp_path):
    cases = [
        "collectives.all_reduce",
        "collectives.all_to_all_single_uneven",
        "pairs.all_send_first",
        "pairs.batch_isend_irecv",
        "pairs.tags_match_in_any_order",
        "pairs.recv_from_any_source",
        "groups.new_group_with_non_members",
        "faults.a_mismatch_raises_libccls_message",
    ]
    command = (python, CASES, "ccl", DEVICE, *cases)
    result = cluster.cclrun("-H", "h1:2,h2:1", *command, env=ENV, cwd=tmp_path)
    assert result.status == 0, result.stderr
    assert failures_in(result) == dict.fromkeys(cases, "")


def test_a_dead_peer_is_named_by_every_kind_of_call(python):
    # The shell hides the death, so that libccl and not cclrun is the one to notice.
    shell = sh('"$0" "$@" || [ $RANK = 1 ]')
    result = cclrun("-n", 2, *shell, python, PROGRAMS / "torch_dead_peer.py", DEVICE, env=ENV)
    errors = result.stdout.splitlines()
    assert (result.status, len(errors)) == (0, 4), result.stderr
    assert all(re.search(r"rank 1 .*has ended", error) for error in errors), errors


def test_a_timeout_and_cclrun_name_the_rank_that_sleeps(python):
    script = """if True:
        import datetime, signal, torch, torch.distributed as dist
        dist.init_process_group("ccl")
        dist.group.WORLD.set_timeout(datetime.timedelta(seconds=0.2))
        signal.pause() if dist.get_rank() == 1 else dist.all_reduce(torch.ones(1))
    """
    result = cclrun("-n", 2, python, "-c", script, env=ENV)
    assert result.status == 1
    assert re.search(r"(?s)DistBackendError: ccl: all_reduce timed out.* rank 1\n", result.stderr)
    assert result.stderr.endswith("after a call had timed out waiting for rank 1\n")
