"""Which NICs ranks get, on a synthetic sysfs and from topology files."""

import pytest
from harness import CCLRUN, SOURCE, cclrun
from placement import plan

GPUS = SOURCE / "tests/e2e/plans/gpus.xml"

ACTIVE, DOWN, INIT = "4: ACTIVE", "1: DOWN", "2: INIT"
NDR = (ACTIVE, "InfiniBand", "400 Gb/sec (4X NDR)")
EDR = (ACTIVE, "InfiniBand", "100 Gb/sec (4X EDR)")
SLOW_ROCE = (ACTIVE, "Ethernet", "25 Gb/sec (1X EDR)")
FAST_ROCE = (ACTIVE, "Ethernet", "400 Gb/sec (4X NDR)")
UNPLUGGED = (DOWN, "InfiniBand", "10 Gb/sec (4X SDR)")


def put(directory, **files):
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / name).write_text(f"{text}\n")


@pytest.fixture
def machine(tmp_path):
    """machine(PORTS...) makes mlx5_0, mlx5_1 and so on, and returns the variables for it."""

    def make(*nics):
        put(tmp_path / "sys")
        (tmp_path / "sys/devices").symlink_to("/sys/devices")
        for number, ports in enumerate(nics):
            for port, (state, layer, rate) in enumerate(ports, 1):
                directory = tmp_path / f"sys/class/infiniband/mlx5_{number}/ports/{port}"
                put(directory, state=state, link_layer=layer, rate=rate)
        return {"HWLOC_FSROOT": tmp_path}

    return make


def nics(*options, env=None):
    return [rank["nic"] for rank in plan("-n", 4, *options, env=env)]


def notes(*options, env):
    return " ".join(cclrun("--dry-run", *options, env=env).ok().split())


@pytest.mark.parametrize(
    ("cards", "chosen", "left_out"),
    [
        ([[FAST_ROCE], [EDR]], [1], "mlx5_0 (Ethernet, 400 Gb/s)"),
        ([[FAST_ROCE], [SLOW_ROCE], [FAST_ROCE]], [0, 2], "mlx5_1 (Ethernet, 25 Gb/s)"),
        ([[EDR], [UNPLUGGED, NDR], [NDR, UNPLUGGED]], [1, 2], "mlx5_0 (InfiniBand, 100 Gb/s)"),
        ([[(INIT, *NDR[1:])], [SLOW_ROCE]], [1], "mlx5_0 (not active)"),
        ([[UNPLUGGED], [UNPLUGGED]], [], "mlx5_0 (not active), mlx5_1 (not active)"),
    ],
)
def test_ranks_get_the_active_nics_of_the_best_layer_and_speed(machine, cards, chosen, left_out):
    env = machine(*cards)
    assert set(nics(env=env)) == ({f"mlx5_{number}" for number in chosen} or {None})
    assert f"note: no rank gets {left_out}" in notes(env=env)


def test_efa_and_slingshot_come_before_infiniband(machine, tmp_path):
    env = machine([NDR], [(ACTIVE, "Unknown", "100 Gb/sec (4X EDR)")])
    put(tmp_path / "sys/class/infiniband/mlx5_1/device")
    (tmp_path / "sys/class/infiniband/mlx5_1/device/driver").symlink_to("../drivers/efa")
    assert set(nics(env=env)) == {"mlx5_1"}
    for number, state in enumerate(["down", "up"]):
        card = tmp_path / f"sys/bus/pci/devices/0000:0{number + 1}:00.0"
        put(card, vendor="0x17db", device="0x0501", **{"class": "0x020000"})
        put(card / f"cxi/cxi{number}")
        put(tmp_path / f"sys/class/cxi/cxi{number}/device/net/hsn", operstate=state, speed=200000)
    assert set(nics(env=env)) == {"cxi1"}


def test_a_list_overrides_the_choice_and_reaches_the_ranks(machine):
    env = machine([NDR], [SLOW_ROCE], [EDR])
    assert nics("--nic", "mlx5_2,mlx5_1", env=env) == ["mlx5_1", "mlx5_2"] * 2
    assert set(nics(env=env | {"CCL_NICS": "mlx5_2"})) == {"mlx5_2"}
    assert set(nics("--nic", "mlx5_1", env=env | {"CCL_NICS": "junk"})) == {"mlx5_1"}
    show = ("printenv", "CCLRUN_NIC", "CCL_NICS")
    assert cclrun("-n", 1, "--nic", "mlx5_1", *show, env=env).ok() == "mlx5_1\nmlx5_1\n"


def test_an_inner_cclrun_is_not_confined_to_its_ranks_nic(machine):
    inner = (CCLRUN, "-n", 2, "printenv", "CCLRUN_NIC")
    output = cclrun("-n", 1, *inner, env=machine([NDR], [NDR])).stdout
    assert sorted(output.split()) == ["mlx5_0", "mlx5_1"]


@pytest.mark.parametrize(
    ("cards", "names", "cause", "remedy"),
    [
        ([[NDR], [EDR]], "mlx5_0,mlx5", "'mlx5', but this host has no", "from mlx5_0,mlx5_1;"),
        ([[NDR]], "mlx5_0,", "'', but this host has no such NIC", "choose from mlx5_0;"),
        ([[UNPLUGGED], [EDR]], "mlx5_0", "'mlx5_0', whose link is not active", "from mlx5_1"),
        ([], "eth0", "'eth0', but this host has no such NIC", "use --iface"),
    ],
)
def test_an_unknown_or_inactive_nic_is_refused(machine, cards, names, cause, remedy):
    result = cclrun("-n", 1, "--nic", names, "echo", "ran", env=machine(*cards))
    assert (result.status, result.stdout) == (125, "")
    first, second = result.stderr.splitlines()
    assert f"--nic or CCL_NICS names {cause}" in first
    assert remedy in second


def test_a_topology_file_gives_states_and_link_layers(tmp_path):
    assert nics("--topology", GPUS, "--nic", "mlx5_1,mlx5_2") == ["mlx5_1"] * 2 + ["mlx5_2"] * 2
    down = '"mlx5_2" osdev_type="3"><info name="Port1State" value="1"/></object>'
    text = GPUS.read_text().replace('"mlx5_2" osdev_type="3"/>', down)
    text = text.replace('12:00.0" pci_type="0207', '12:00.0" pci_type="0200')
    (tmp_path / "mixed.xml").write_text(text)
    assert nics("--topology", tmp_path / "mixed.xml") == ["mlx5_1"] * 4
