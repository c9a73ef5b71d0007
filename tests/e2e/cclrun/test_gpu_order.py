"""The user's numbers for GPUs mean the same cards as without cclrun, and the plan is for those."""

import json
import os
import shlex

import pytest
from harness import CCLRUN, PROGRAMS, SOURCE, cclrun, run
from nvidia import BUSES, machine

UNLIKE = ["0x1eb8", "0x1eb8", "0x2330"]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """Variables for a driver that takes the last card for the fastest."""
    directory = tmp_path_factory.mktemp("driver")
    sources = [PROGRAMS / "ordering_libcuda.c", PROGRAMS / "unfit_libcuda.c"]
    flags = ["-shared", "-fPIC", f"-I{SOURCE}/src", "-o", directory / "libcuda.so.1"]
    run(*shlex.split(os.environ["CCLTEST_CC"]), *flags, *sources).ok()
    return {"LD_LIBRARY_PATH": directory, "CCLTEST_CUDA_ORDER": "81,11,21"}


def plan(*options, env):
    """Each rank's bus, and what cclrun sets of the order and the list."""
    ranks = json.loads(cclrun("--dry-run", "--json", *options, env=env).ok())["hosts"][0]["ranks"]
    names = ("CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES")
    return [(rank["gpu"]["pci"][5:7], *map(rank["env"].get, names)) for rank in ranks]


def test_the_plan_follows_cudas_order_under_the_users_numbers(driver, tmp_path):
    env = driver | machine(tmp_path, UNLIKE)
    if "--without-cuda" in cclrun("--dry-run", env=env | {"CUDA_VISIBLE_DEVICES": 0}).ok():
        pytest.skip("configured without NVIDIA GPUs")
    assert plan(env=env) == [(bus, "PCI_BUS_ID", None) for bus in BUSES]
    assert plan(env=env | {"CUDA_VISIBLE_DEVICES": 1}) == [("11", None, None)]
    masked = plan("--gpu-mask", env=env | {"CUDA_VISIBLE_DEVICES": "2,0"})
    assert masked == [("21", None, "2"), ("81", None, "0")]
    by_address = {"CUDA_VISIBLE_DEVICES": 1, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert plan(env=env | by_address) == [("21", "PCI_BUS_ID", None)]
    masked = plan("--gpu-mask", env=env | {"CUDA_DEVICE_ORDER": "FASTEST_FIRST"})
    assert masked == [(bus, "FASTEST_FIRST", str(n)) for n, bus in enumerate(["81", "11", "21"])]


def test_the_driver_is_not_asked_about_cards_of_one_model(driver, tmp_path):
    env = driver | machine(tmp_path, ["0x2330"] * 3) | {"CUDA_VISIBLE_DEVICES": 1}
    assert plan(env=env) == [("21", None, None)]


def test_a_driver_that_does_not_answer_stops_no_job(driver, tmp_path):
    env = driver | machine(tmp_path, UNLIKE) | {"CUDA_VISIBLE_DEVICES": 1}
    table = cclrun("--dry-run", env=env | {"CCLTEST_CUDA_RESULT": 999}).ok()
    assert "the plan assumes PCI order" in " ".join(table.split())


def test_a_ranks_own_list_keeps_its_order_under_an_inner_cclrun():
    inner = ["env", "CUDA_VISIBLE_DEVICES=1", CCLRUN, "-n", 1]
    assert cclrun("-n", 1, *inner, "printenv", "CUDA_DEVICE_ORDER").ok() == "PCI_BUS_ID\n"


def test_each_partition_of_an_amd_card_gets_a_rank_in_kfds_order(tmp_path):
    files = {"dev/kfd": ""}
    for bus in ("05", "45"):
        for name, value in {"class": "0x120000", "vendor": "0x1002", "device": "0x74a1"}.items():
            files[f"sys/bus/pci/devices/0000:{bus}:00.0/{name}"] = value
    for node, (location, unique_id) in enumerate([(0x4500, 171), (0x0500, 7), (0x0501, 7)]):
        files[f"dev/dri/renderD{128 + node}"] = ""
        files[f"sys/class/kfd/kfd/topology/nodes/{node}/properties"] = (
            f"simd_count 152\nlocation_id {location}\ndomain 0\n"
            f"drm_render_minor {128 + node}\nunique_id {unique_id}"
        )
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    (tmp_path / "sys/devices").symlink_to("/sys/devices")
    show = ("sh", "-c", 'echo "$RANK $ROCR_VISIBLE_DEVICES $CCLRUN_GPU"')
    lines = cclrun("--gpu-mask", *show, env={"HWLOC_FSROOT": tmp_path}).ok().splitlines()
    assert sorted(lines) == ["0 GPU-00000000000000ab 0", "1 1 0", "2 2 0"]
