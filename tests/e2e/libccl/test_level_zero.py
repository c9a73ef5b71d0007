"""libccl on Level Zero's memory, with the real loader and the test driver."""

import os
import shutil
import signal

import level_zero
import pytest
from harness import ROOT, cclrun

SUCCESS, ERROR, INVALID_ARGUMENT, FAILURE_GPU, ALLOC_FAILURE_GPU = 0, 1, 4, 7, 10

TOPOLOGY = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" {sets}>
<object type="NUMANode" os_index="0" {sets}/>
<object type="Core" os_index="0" {sets}><object type="PU" os_index="{cpu}" {sets}/></object>
<object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0300 [8086:7d55] [8086:0000] 08"/>
<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[e0-ef]">
<object type="PCIDev" pci_busid="0000:e0:00.0" pci_type="0380 [8086:0bd5] [8086:0000] 2f"/>
<object type="PCIDev" pci_busid="0000:e1:00.0" pci_type="0380 [8086:0bd5] [8086:0000] 2f"/>
</object>
</object>
</topology>
"""


@pytest.fixture(scope="module")
def with_cards(tmp_path_factory):
    """Variables that show cclrun the test driver's two cards, the first with two tiles."""
    root = tmp_path_factory.mktemp("cards")
    (root / "dev/dri").mkdir(parents=True)
    for card in range(2):
        pci, node = f"0000:e{card}:00.0", f"renderD{128 + card}"
        (root / "dev/dri" / node).touch()
        (root / "sys/bus/pci/drivers/xe" / pci).mkdir(parents=True)
        for name in (f"drm/{node}", *(f"tile{tile}" for tile in range(2 - card))):
            (root / "sys/bus/pci/devices" / pci / name).mkdir(parents=True)
    cpu = min(os.sched_getaffinity(0))
    cpus = f"{1 << cpu % 32:#x}" + ",0x0" * (cpu // 32)
    sets = f'cpuset="{cpus}" complete_cpuset="{cpus}" nodeset="0x1" complete_nodeset="0x1"'
    (root / "host.xml").write_text(TOPOLOGY.format(sets=sets, cpu=cpu))
    return {"HWLOC_FSROOT": root, "HWLOC_XMLFILE": root / "host.xml", "HWLOC_COMPONENTS": "xml"}


@pytest.fixture(scope="module")
def job(build):
    level_zero.require()
    return build("level_zero_job", more_flags=level_zero.FLAGS)


def outcomes(output):
    """Each rank's result and message, in the ranks' order."""
    lines = sorted(line.split(" ", 2) for line in output.splitlines())
    return [(int(result), text) for _, result, text in lines]


def assert_all_fail(done, ranks, result, *phrases):
    assert done.status == 0, done.stderr
    seen = outcomes(done.stdout)
    assert [each for each, _ in seen] == [result] * ranks, done.stdout
    for _, text in seen:
        for phrase in phrases:
            assert phrase in text


@pytest.fixture(scope="module")
def example(build):
    level_zero.require()
    return build("level_zero", ROOT / "share/ccl/examples", more_flags=level_zero.FLAGS)


@pytest.mark.unsanitized
@pytest.mark.parametrize("order", [{}, {"ZE_ENABLE_PCI_ID_DEVICE_ORDER": 1}])
def test_a_mask_gives_no_rank_the_integrated_gpu(example, with_cards, tmp_path, order):
    root = shutil.copytree(with_cards["HWLOC_FSROOT"], tmp_path / "root")
    (root / "sys/bus/pci/devices/0000:00:02.0/drm/renderD130").mkdir(parents=True)
    (root / "sys/bus/pci/devices/0000:00:02.0/vendor").write_text("0x8086\n")
    (root / "dev/dri/renderD130").touch()
    env = level_zero.environment("allocation", devices="2,0,integrated", device=2)
    lines = cclrun("--gpu-mask", example, env=env | with_cards | order | {"HWLOC_FSROOT": root})
    assert lines.ok().count("on device 0: the sum is 6") == 3


@pytest.mark.unsanitized
def test_the_example_gets_a_rank_on_each_tile(example, with_cards):
    env = level_zero.environment() | with_cards | {"ZE_FLAT_DEVICE_HIERARCHY": "FLAT"}
    lines = cclrun(example, env=env).ok().splitlines()
    assert sorted(lines) == [f"rank {n} on device {n}: the sum is 6" for n in range(3)]

    lines = cclrun("--gpu-mask", example, env=level_zero.environment() | with_cards).ok()
    assert sorted(lines.splitlines()) == [f"rank {n} on device 0: the sum is 6" for n in range(3)]

    # Of those three, the last alone is on the second card.
    env = level_zero.environment("lost", device=1, after=1) | with_cards
    done = cclrun("--gpu-mask", example, env=env)
    assert done.status != 0
    assert "of rank 2: Level Zero" in done.stderr


@pytest.mark.parametrize(
    ("mode", "places", "workers"),
    [
        ("collectives", "dd", 0),
        pytest.param("collectives", "dd dd", 0, marks=pytest.mark.unsanitized),
        ("collectives", "dh -- pd ss", 0),
        ("detached", "dd hd dd", 1),
    ],
)
def test_every_collective_gives_the_hosts_bits(job, mode, places, workers):
    words = places.split()
    done = cclrun("-n", len(words), "-w", workers, job, mode, *words, env=level_zero.environment())
    assert outcomes(done.ok()) == [(SUCCESS, "")] * len(words)


def test_every_collective_between_hosts(cluster, job):
    command = (job, "collectives", "dd", "--", "dd")
    done = cluster.cclrun("-H", "h1:2,h2:1", *command, env=level_zero.environment())
    assert outcomes(done.ok()) == [(SUCCESS, "")] * 3


def test_a_communicator_has_the_planned_device_until_another_is_chosen(job, with_cards):
    env = level_zero.environment() | with_cards
    done = cclrun("-n", 2, job, "devices", "dd", "dd", env=env)
    assert done.status == 0, done.stderr
    for rank in range(2):
        assert f"{rank} planned {rank}, chosen {1 - rank}, kept {rank}\n" in done.stdout
        assert f"{rank} {INVALID_ARGUMENT} " in done.stdout
    assert done.stdout.count("there is no device 2: Level Zero shows this process 2 devices") == 2


def test_without_a_driver_no_stream_is_made(job):
    done = cclrun("-n", 2, job, "repeat", "dd", "dd", env=level_zero.environment("no-driver"))
    assert_all_fail(
        done, 2, FAILURE_GPU, "zeInit failed: ZE_RESULT_ERROR_UNINITIALIZED", "install the driver"
    )


@pytest.mark.parametrize(
    ("fault", "after", "result", "phrases"),
    [
        ("pinned", 0, ALLOC_FAILURE_GPU, ["zeMemAllocHost", "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY"]),
        ("lost", 0, FAILURE_GPU, ["ZE_RESULT_ERROR_DEVICE_LOST", "dmesg"]),
        ("lost", 45, FAILURE_GPU, ["ZE_RESULT_ERROR_DEVICE_LOST", "dmesg"]),
    ],
)
def test_every_rank_gets_one_ranks_device_error(job, fault, after, result, phrases):
    env = level_zero.environment(fault, rank=1, after=after)
    done = cclrun("-n", 3, job, "repeat", "dd", "dd", "--", env=env)
    assert_all_fail(done, 3, result, "of rank 1", *phrases)


@pytest.mark.unsanitized
def test_a_lost_device_is_named_on_the_other_host(cluster, job):
    env = level_zero.environment("lost", rank=2, after=45)
    done = cluster.cclrun("-H", "h1:2,h2:1", job, "repeat", "dd", "--", "dd", env=env)
    assert_all_fail(done, 3, FAILURE_GPU, "of rank 2", "ZE_RESULT_ERROR_DEVICE_LOST")


@pytest.mark.parametrize(
    ("mode", "phrase"),
    [
        ("other-driver", "neither the host's memory nor this context's"),
        ("other-device", "is on device 0, which device 1 cannot reach"),
    ],
)
def test_memory_that_the_stream_cannot_reach_is_an_error(job, mode, phrase):
    done = cclrun("-n", 2, job, mode, "dd", "dd", env=level_zero.environment(devices="2,0/0"))
    assert_all_fail(done, 2, FAILURE_GPU, "of rank 1", phrase)


@pytest.mark.alone
def test_a_copy_that_never_ends_times_out_on_every_rank(job):
    env = level_zero.environment("stall", rank=1) | {"CCL_TIMEOUT": 0.5}
    done = cclrun("-n", 2, job, "repeat", "dd", "dd", env=env)
    seen = outcomes(done.stdout)
    assert [result for result, _ in seen] == [ERROR, FAILURE_GPU], done.stdout
    assert all("CCL_TIMEOUT" in text for _, text in seen)
    assert "rank 1: device: a copy of allreduce" in done.stderr


@pytest.mark.unsanitized
def test_a_crash_in_the_driver_is_an_error_on_the_other_ranks(job):
    """Each rank's shell outlives it, so that libccl and not cclrun is the one to notice."""
    shell = ("sh", "-c", '"$@" || echo "$RANK $? ended"', "sh")
    env = level_zero.environment("crash", rank=1, after=45)
    done = cclrun("-n", 3, *shell, job, "repeat", "dd", "dd", "--", env=env)
    seen = outcomes(done.stdout)
    assert [result for result, _ in seen] == [ERROR, 128 + signal.SIGSEGV, ERROR], done.stdout
    assert "rank 1" in seen[0][1]
    assert "rank 1" in seen[2][1]


@pytest.mark.unsanitized
@pytest.mark.alone
def test_a_call_that_hangs_in_the_driver_times_out_on_the_other_rank(job):
    shell = ("sh", "-c", '"$@"; exit 3', "sh")
    env = level_zero.environment("hang", rank=1) | {"CCL_TIMEOUT": 0.5}
    done = cclrun("-n", 2, *shell, job, "repeat", "dd", "dd", env=env)
    [(result, text)] = outcomes(done.stdout)
    assert (done.status, result) == (3, ERROR)
    assert "rank 1" in text
