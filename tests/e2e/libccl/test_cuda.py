"""What can be tested of CUDA without a GPU. tests/libccl/coll/gpu/cuda*.c need one."""

import os
import shutil

import pytest
from harness import ROOT, SOURCE, run

pytestmark = pytest.mark.unsanitized

SCRIPT = SOURCE / "scripts/cuda"
SEARCH_PATH = os.environ["PATH"] + ":/usr/local/cuda/bin"


def test_the_ptx_was_made_from_the_present_source():
    run(SCRIPT, "check-sum").ok()


@pytest.mark.skipif(not shutil.which("nvcc", path=SEARCH_PATH), reason="no nvcc for GPU code")
@pytest.mark.parametrize(
    ("check", "file", "right", "wrong"),
    [
        ("check-sum", "libccl/reduce/kernels_cuda.cu", "0x7e00", "0x7fff"),
        ("check-ptx", "libccl/reduce/kernels_cuda.ptx", "add.rn.f32", "add.rn.f33"),
        ("check-abi", "src/driver/cuda/abi.h", "NOT_READY, 600", "NOT_READY, 601"),
    ],
)
@pytest.mark.slow
def test_the_toolkit_agrees_with_a_copy_of_the_tree_until_it_is_changed(
    tmp_path, check, file, right, wrong
):
    for directory in ("scripts", "libccl/reduce", "src/driver"):
        shutil.copytree(SOURCE / directory, tmp_path / directory)
    run(tmp_path / "scripts/cuda", check, env={"PATH": SEARCH_PATH}).ok()
    (tmp_path / file).chmod(0o644)
    (tmp_path / file).write_text((SOURCE / file).read_text().replace(right, wrong))
    assert run(tmp_path / "scripts/cuda", check, env={"PATH": SEARCH_PATH}).status != 0


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (None, ["libcuda.so.1 is too old: it lacks cuInit", "comes with NVIDIA's driver"]),
        (34, ["cuInit failed: CUDA_ERROR_STUB_LIBRARY", "stubs directory"]),
        (100, ["cuInit failed: CUDA_ERROR_NO_DEVICE", 'CUDA_VISIBLE_DEVICES is "9"']),
        (803, ["cuInit failed: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "reboot"]),
        (4711, ["cuInit failed: error 4711"]),
    ],
)
def test_a_driver_that_does_not_start_is_explained(build, tmp_path, result, words):
    flags = ("-shared", "-fPIC", f"-I{SOURCE}/src", *([] if result else ["-DTOO_OLD"]))
    shutil.copy(build("unfit_libcuda", more_flags=flags), tmp_path / "libcuda.so.1")
    env = {"LD_LIBRARY_PATH": tmp_path, "CCLTEST_CUDA_RESULT": result, "CUDA_VISIBLE_DEVICES": 9}
    outcome = run(ROOT / "bin/ccl-bench", "--device=cuda", env=env)
    if "--without-cuda" in outcome.stderr:
        pytest.skip("configured without NVIDIA GPUs")
    assert outcome.status == 3
    for part in words:
        assert part in outcome.stderr


def test_a_default_stream_without_a_context_is_refused(build, tmp_path):
    flags = ("-shared", "-fPIC", f"-I{SOURCE}/src", SOURCE / "tests/e2e/programs/unfit_libcuda.c")
    shutil.copy(build("contextless_libcuda", more_flags=flags), tmp_path / "libcuda.so.1")
    outcome = run(build("cuda_streams"), env={"LD_LIBRARY_PATH": f"{tmp_path}:{ROOT}/lib"})
    if "--without-cuda" in outcome.stdout:
        pytest.skip("configured without NVIDIA GPUs")
    assert outcome.stdout.startswith("refused: ")
    assert "this thread has none" in outcome.stdout
    assert outcome.stdout.endswith("made 0\n")
