"""ccl-info's listing, on this machine and on synthetic ones."""

import json
import os
import re
import shlex

import level_zero
import pytest
from harness import CCLRUN, ROOT, run

INFO = ROOT / "bin/ccl-info"

# Real GPUs stay out of sight, and libfabric loads quickly.
QUIET = {"CUDA_VISIBLE_DEVICES": "", "ZE_AFFINITY_MASK": "99", "FI_PROVIDER": "tcp,net"}


def info(*options, env=None):
    return run(INFO, *options, env=QUIET | (env or {})).ok()


def report(*options, env=None):
    return json.loads(info("--json", *options, env=env))


def with_driver(*fault, **options):
    return level_zero.environment(*fault, **options) | {"ZE_AFFINITY_MASK": ""}


def pick(entries, *keys):
    return [tuple(entry[key] for key in keys) for entry in entries]


class Machine:
    """A synthetic /sys, /proc and /dev."""

    def __init__(self, root):
        self.root = root
        self.env = {"HWLOC_FSROOT": root}

    def put(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(self.root / target)

    def card(self, bus, vendor, kind=0x030200, driver=None, **files):
        directory = f"sys/bus/pci/devices/0000:{bus}:00.0"
        identity = {"class": hex(kind), "vendor": hex(vendor), "device": "0x7400"}
        for name, text in (identity | files).items():
            self.put(f"{directory}/{name}", text)
        if driver:
            self.put(f"sys/bus/pci/drivers/{driver}/module/version", "5.5")
            self.link(f"{directory}/driver", f"sys/bus/pci/drivers/{driver}")
        return directory

    def intel(self, bus, minor, may_open=True, **files):
        self.put(f"{self.card(bus, 0x8086, driver='xe', **files)}/drm/renderD{minor}")
        if may_open:
            self.put(f"dev/dri/renderD{minor}")

    def nvidia(self, bus, minor, **files):
        self.card(bus, 0x10DE, driver="nvidia", **files)
        self.put(
            f"proc/driver/nvidia/gpus/0000:{bus}:00.0/information",
            f"Model: \t\t NVIDIA H100 80GB HBM3\nDevice Minor: \t {minor}",
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--device", "unknown option --device; did you mean --devices?"),
        ("--timeout", "--timeout needs an argument"),
        ("--timeout=0", "--timeout must be more than 0"),
        ("--timeout soon", "--timeout: 'soon'"),
        ("--json=1", "--json takes no argument"),
        ("--doctor --devices", "does not go with --devices"),
    ],
)
def test_a_bad_command_line_is_refused(words, cause):
    result = run(INFO, *words.split())
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr


def test_this_machine_is_described():
    cpu = max(os.sched_getaffinity(0))
    env = QUIET | {"FI_TCP_IFACE": "lo", "FI_NET_IFACE": "lo", "CCL_KERNELS": "portable"}
    found = json.loads(run("taskset", "-c", cpu, INFO, "--json", env=env).ok())
    assert set(found) >= {"schema", "version", "cpus", "devices", "fabrics", "settings"}
    assert info("--version") == f"ccl-info {found['version']}\n"
    assert found["root"] == str(ROOT)
    assert pick([found["cpus"]], "count", "allowed", "kernels") == [
        (os.cpu_count(), str(cpu), "portable")
    ]
    assert found["launcher"]["name"] is None
    if "--without-libfabric" not in (found["libfabric"]["reason"] or ""):
        chosen = [fabric for fabric in found["fabrics"] if fabric["chosen"]]
        assert pick(chosen, "domain", "address") == [("lo", "127.0.0.1")]
        assert os.path.exists(found["libfabric"]["path"])
        rows = info("--fabrics", env=env).splitlines()
        assert re.fullmatch(rf"  {chosen[0]['provider']} +lo +127.0.0.1 .* chosen", rows[2])


def test_a_large_machine_fits_one_screen(machine):
    for index in range(8):
        machine.intel(f"e{index}", 128 + index, numa_node=index)
    env = machine.env | with_driver(devices=",".join("2" * 8))
    env |= {"HWLOC_SYNTHETIC": "package:2 numa:4 core:16 pu:2", "CCL_WORKER_COUNT": 2}
    env |= {"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE", "FI_PROVIDER": "^none"}
    env |= {"HWLOC_COMPONENTS": "synthetic,stop"}  # or HWLOC_FSROOT would come first
    screen = info(env=env)
    assert len(screen.splitlines()) < 24
    assert "CPUs: 256, in 128 cores, 2 packages and 8 NUMA nodes" in screen
    assert re.search(r"7 +Level Zero +Test GPU 7 +32 GiB +0000:e7:00.0 +7 +2 +1.3.12345\n", screen)
    assert screen.endswith("Settings: CCL_WORKER_COUNT=2\n")

    env["ZE_FLAT_DEVICE_HIERARCHY"] = "FLAT"
    screen = info(env=env)
    assert len(screen.splitlines()) < 24
    assert "Devices: 16; --devices shows them all" in screen
    assert info("--devices", env=env).count("Test GPU") == 16


def test_cards_that_no_runtime_reaches_are_listed_with_the_reason(machine):
    machine.nvidia("01", 0, numa_node=1)
    machine.nvidia("02", 1)
    machine.put("dev/nvidia0")
    machine.put("dev/nvidiactl")
    machine.card("03", 0x10DE)
    machine.card("04", 0x1002, driver="amdgpu", product_name="MI", mem_info_vram_total=1 << 36)
    gaudi = machine.card("05", 0x1DA3, 0x120000, "habanalabs", device_type="GAUDI2", numa_node=0)
    machine.link("sys/class/accel/accel3/device", gaudi)
    machine.put("dev/accel/accel3")
    machine.put("dev/accel/accel4")
    machine.card("06", 0x1A03)  # a server's display chip
    devices = report("--devices", env=machine.env)["devices"]
    assert pick(devices, "index", "runtime", "name", "pci", "numa_node", "driver_version") == [
        (None, None, "NVIDIA H100 80GB HBM3", "0000:01:00.0", 1, "5.5"),
        (None, None, "NVIDIA H100 80GB HBM3", "0000:02:00.0", None, "5.5"),
        (None, None, "NVIDIA GPU 10de:7400", "0000:03:00.0", None, None),
        (None, None, "MI", "0000:04:00.0", None, "5.5"),
        (3, "accel", "GAUDI2", "0000:05:00.0", 0, "5.5"),
        (4, "accel", "accelerator", None, None, None),
    ]
    assert devices[3]["memory_bytes"] == 1 << 36
    assert not any(device["usable"] for device in devices)
    reasons = [
        "hidden by CUDA_VISIBLE_DEVICES",
        f"cannot open {machine.root}/dev/nvidia1: No such file or directory",
        "no kernel driver is bound to it",
        *["libccl supports no GPU runtime for this device"] * 3,
    ]
    assert [device["reason"] for device in devices] == reasons
    text = info("--devices", env=machine.env)
    assert all(reason in text for reason in reasons)


def test_a_card_is_listed_once_whether_or_not_its_runtime_shows_it(machine):
    machine.intel("e0", 128)
    machine.intel("e1", 129, numa_node=3)
    machine.intel("f0", 130, may_open=False)
    env = machine.env | with_driver(devices="0,0") | {"ZE_AFFINITY_MASK": 1}
    devices = report("--devices", env=env)["devices"]
    assert pick(devices, "index", "runtime", "pci", "numa_node", "kernel_driver", "usable") == [
        (0, "Level Zero", "0000:e1:00.0", 3, "xe", True),
        (None, None, "0000:e0:00.0", None, "xe", False),
        (None, None, "0000:f0:00.0", None, "xe", False),
    ]
    assert devices[0]["memory_bytes"] == 16 << 30
    assert devices[1]["reason"] == "hidden by ZE_AFFINITY_MASK"
    assert "renderD130" in devices[2]["reason"]


@pytest.mark.parametrize(
    ("fault", "timeout", "reason"),
    [
        ("no-driver", 100, "ZE_RESULT_ERROR_UNINITIALIZED"),
        ("crash", 100, "Level Zero: the driver crashed with SIGSEGV"),
        ("hang", 0.3, "Level Zero: the driver hung: no answer within 0.3 s"),
    ],
)
def test_a_broken_driver_is_a_reason(machine, fault, timeout, reason):
    machine.intel("e0", 128)
    env = machine.env | with_driver(fault, at="init")
    found = report("--devices", "--timeout", timeout, env=env)
    assert reason in {each["name"]: each["reason"] for each in found["runtimes"]}["Level Zero"]
    assert [reason in device["reason"] for device in found["devices"]] == [True]


def test_an_absent_or_broken_libfabric_is_a_reason(tmp_path):
    def reason(**env):
        found = report("--fabrics", env=env)
        assert found["fabrics"] == []
        text = info("--fabrics", env=env)
        assert all(line in text for line in found["libfabric"]["reason"].splitlines())
        return found["libfabric"]["reason"]

    without_provider = reason(FI_PROVIDER="none")
    if "--without-libfabric" in without_provider:
        pytest.skip(without_provider)
    assert "FI_PROVIDER=none names no provider" in without_provider
    assert f"LIBFABRIC_ROOT is {tmp_path}" in reason(LIBFABRIC_ROOT=tmp_path)
    compiler = [*shlex.split(os.environ["CCLTEST_CC"]), "-shared", "-fPIC", "-xc", "-"]
    source = "__attribute__((constructor)) static void load(void) { __builtin_abort(); }"
    run(*compiler, "-o", tmp_path / "libfabric.so.1", input=source).ok()
    assert reason(LIBFABRIC_ROOT=tmp_path) == "libfabric crashed with SIGABRT"


def test_settings_show_what_differs_what_is_bad_and_no_secret():
    directory = 'a"\\\n\x1b[2Jé'
    env = {"CCL_LOG_LEVEL": "WARN", "CCL_TIMEOUT": "0.0", "CCL_WORKER_AFFINITY": "auto"}
    env |= {"CCL_WORKER_COUNT": "many", "CCL_TRACE": directory, "CCL_JOB_SECRET": "hunter2"}
    env |= {"CCL_WARN_AFTER": 5, "CCL_TIMEOUTS": 1}
    brief, full, data = (info(*options, env=env) for options in ([], ["--settings"], ["--json"]))
    assert "hunter2" not in brief + full + data

    settings = json.loads(data)["settings"]
    changed = {"CCL_WORKER_COUNT", "CCL_WARN_AFTER", "CCL_TRACE", "CCL_JOB_SECRET"}
    assert {name for name in settings if settings[name]["changed"]} == changed
    assert settings["CCL_TRACE"]["value"] == directory
    assert "'many'" in settings["CCL_WORKER_COUNT"]["error"]
    assert "CCL_LOG_LEVEL" not in brief
    for text in brief, full:
        assert all(name in text for name in changed)
        assert f"bad: {settings['CCL_WORKER_COUNT']['error']}\n" in text
        assert 'CCL_TRACE=a"\\\\x0a\\x1b[2Jé' in text
        assert "CCL_TIMEOUTS is not a setting; did you mean CCL_TIMEOUT?" in text
    assert "CCL_WARN_AFTER=5 (default: 60)" in full

    page = (ROOT / "share/man/man7/ccl-env.7").read_text()
    assert set(re.findall(r"^\.It Ev (\w+)", page, re.M)) == set(settings)
    assert all(each["meaning"] in " ".join(full.split()) for each in settings.values())


def test_the_launcher_is_named(tmp_path):
    env = QUIET | {"LIBFABRIC_ROOT": tmp_path}
    assert "Launcher: cclrun, rank 1 of 2\n" in run(CCLRUN, "-n", 2, INFO, env=env).ok()
    for variables, line in [
        ({"RANK": 3, "WORLD_SIZE": 4, "MASTER_PORT": 1}, "torchrun, rank 3 of 4"),
        ({"PMI_FD": 9, "PMI_RANK": 0, "PMI_SIZE": 2}, "PMI-1, rank 0 of 2"),
        ({"PMIX_NAMESPACE": "job", "PMIX_RANK": 5}, "PMIx, rank 5\n"),
        ({"SLURM_STEP_NUM_TASKS": 4}, "SLURM_STEP_NUM_TASKS says that the job has 4 ranks, but"),
    ]:
        assert f"Launcher: {line}" in info(env=env | variables)


def test_the_algorithms_are_listed_and_tuning_takes_each():
    algorithms = report("--algorithms")["algorithms"]
    rows = {row["name"]: row for row in algorithms}
    assert rows["twoshot"]["collectives"] == ["allreduce", "reduce"]
    assert rows["ring"]["inter_host"]
    assert re.findall(r"^  (\S+)$", info("--algorithms"), re.MULTILINE) == list(rows)
    tuning = ",".join(f"{row['collectives'][0]}={name}" for name, row in rows.items())
    assert report(env={"CCL_TUNING": tuning})["settings"]["CCL_TUNING"]["error"] is None
    assert "'x' is not an algorithm" in info(env={"CCL_TUNING": "reduce=x"})
