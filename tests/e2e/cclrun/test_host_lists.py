"""From hostfiles, host lists and Slurm's variables to the plan."""

import json
import socket
from pathlib import Path

import pytest
from harness import CCLRUN, cclrun

pytestmark = pytest.mark.usefixtures("in_tmp_path")

# With --topology no host is contacted, so these need not exist; if one were, `false` would fail.
PLAN = ("--dry-run", "--json", "--topology", "numa:2 core:4 pu:1", "--ssh", "false")


def counts_in(result):
    return [(host["name"], len(host["ranks"])) for host in json.loads(result.ok())["hosts"]]


def counts(*options, env=None):
    return counts_in(cclrun(*PLAN, *options, env=env))


def test_a_hostfile_gives_the_same_plan_however_it_was_saved():
    clean = cclrun(*PLAN, "-H", "host1:4,host2:2")
    assert counts_in(clean) == [("host1", 4), ("host2", 2)]
    for text in (
        "host1 slots=4\nhost2 slots=2\n",
        "\ufeff# nodes\r\n\r\n\tme@host1\tslots = 4 # large\r\nhost2:2",
        "host1\nhost1\nhost2\nhost1\nhost2\nhost1\n",
    ):
        Path("hosts").write_bytes(text.encode())
        assert cclrun(*PLAN, "--hostfile", "hosts").ok() == clean.stdout
    assert cclrun(*PLAN, env={"PBS_NODEFILE": "hosts"}).ok() == clean.stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"host1\n\n-oProxyCommand=x\n", "hosts:3: '-oProxyCommand=x': "),
        (b"host[1-99999999999]\n", "hosts:1: 'host[1-99999999999]': "),
        ("host1\n".encode("utf-16"), "save it as UTF-8"),
        (b"\n" * ((16 << 20) + 1), "limit of 16 MiB"),
    ],
    ids=["option", "range", "utf-16", "size"],
)
def test_a_bad_hostfile_is_refused(text, words):
    Path("hosts").write_bytes(text)
    result = cclrun(*PLAN, "-f", "hosts")
    assert (result.status, result.stdout) == (125, "")
    assert words in result.stderr


def test_ranks_go_to_the_hosts_in_order():
    assert counts("-H", "host[1-2]") == [("host1", 2), ("host2", 2)]  # one for each NUMA node
    assert counts("-H", "host[1-3]", "-n", 7) == [("host1", 3), ("host2", 2), ("host3", 2)]
    assert counts("-H", "host[1-3]", "-n", 4, "-ppn", 3) == [("host1", 3), ("host2", 1)]
    assert counts("-H", "host1:4,host2:4", "-n", 3) == [("host1", 3)]


def hosts_by_rank(line):
    result = cclrun(*PLAN, *line.split())
    assert result.status == 0, result.stderr
    hosts = json.loads(result.stdout)["hosts"]
    ranks = sorted((rank["rank"], host["name"]) for host in hosts for rank in host["ranks"])
    return "".join(name for _, name in ranks)


def refusal(line):
    result = cclrun(*PLAN, *line.split())
    assert (result.status, result.stdout) == (125, "")
    return result.stderr


@pytest.mark.parametrize(
    ("line", "hosts"),
    [
        ("-H a:2,b:2 -n 2 x : -H a:2,b:2 -n 2 y", "aabb"),
        ("-H a:2,b:2 -n 1 x : -H a:2,b:2 -n 2 y : -H a:2,b:2 -n 1 z", "aabb"),
        ("-H a:2 -n 2 x : -H A:2,b:2 -n 2 y", "aabb"),
        ("-H a -n 1 x : -H a,b -n 1 y", "ab"),
        ("-H a:2,b:2 -n 1 x : -H a:2,b:2 -n 1 y : -n 2 z", "aabb"),
        ("-H a:2,b:2 -n 3 x : -H a:2,b:2 -n 5 y", "aabaabbb"),
        ("-H a -n 4 x : -H a,b -n 2 y", "aaaabb"),
        ("--map-by node -H a:1,b:2 -n 1 x : -H a:1,b:2,c:1 -n 3 y", "abcb"),
        ("-N 2 -H a:4,b:4 -n 2 x : -H a:4,b:4 -n 2 y", "aaaa"),
        ("-H a:2 -n 1 x : -H a:2,b y", "aaab"),
    ],
)
def test_a_later_program_gets_the_free_slots(line, hosts):
    assert hosts_by_rank(line) == hosts


def test_programs_share_the_slots_of_this_host_under_any_name():
    here = socket.gethostname()
    assert hosts_by_rank(f"-H localhost -n 1 x : -H {here},other -n 1 y") == f"{here}other"


def test_ranks_for_each_object_are_not_lost():
    ppr = "--map-by ppr:2:numa"
    for programs in ("-H a x : -H b y", "-H a -n 4 x : -H b y", "-H a,b x : y"):
        assert "ppr or --ranks-per-object, give each program its -n" in refusal(f"{ppr} {programs}")
    assert hosts_by_rank(f"{ppr} -H a -n 4 x : -H b -n 4 y") == "aaaabbbb"
    Path("hosts").write_text("a\nb\na\nb\n")
    assert hosts_by_rank(f"{ppr} -f hosts") == "aaaabbbb"


@pytest.mark.parametrize("option", ["-f", "-machinefile", "--hostfile"])
def test_ranks_beyond_a_files_slots_are_numbered_host_by_host(option):
    Path("hosts").write_text("a:2\nb:2\n")
    assert hosts_by_rank(f"{option} hosts -n 8") == "aaaabbbb"


def test_options_must_agree_with_a_rankfile():
    Path("ranks").write_text("rank 0=a slot=0\nrank 1=b slot=0\nrank 2=a slot=1\n")
    Path("hosts").write_text("b\n")
    for options in ("-H b,a,c", "-H a.test,b.test", "-n 3 -ppn 2"):
        assert hosts_by_rank(f"--rankfile ranks {options}") == "aba"
    assert hosts_by_rank("--rankfile ranks -n 1 -H a -ppn 1") == "a"
    for options, cause in (
        ("-H a,c", "names the host b, but --hosts does not"),
        ("-f hosts", "names the host a, but the hostfile does not"),
        ("-n 3 -ppn 1", "-ppn is 1, but the rankfile ranks has 2 for the host a"),
        ("-ppn 2", "-ppn is 2, but the rankfile ranks has 1 for the host b"),
    ):
        assert cause in refusal(f"--rankfile ranks {options}")
    Path("ranks").write_text(f"rank 0={socket.gethostname()} slot=0\n")
    assert hosts_by_rank("--rankfile ranks -H localhost -ppn 1") == socket.gethostname()


def test_an_allocation_gives_the_hosts_and_their_ranks():
    allocation = {
        "SLURM_JOB_ID": 7,
        "SLURM_JOB_NODELIST": "n-[008-011,020]",
        "SLURM_TASKS_PER_NODE": "2(x4),1",
    }
    names = ["n-008", "n-009", "n-010", "n-011", "n-020"]
    assert counts(env=allocation) == list(zip(names, [2, 2, 2, 2, 1]))
    assert counts("-ppn", 3, env=allocation) == [(name, 3) for name in names]


def test_lists_expand_as_in_scontrol(slurm):
    names = (
        "n-[008-011,020],r[1-2]n[01-02],a[8-011],b[099-101],c[9-10,007],d[1-2][3-4],plain,"
        "e[1-2]f[3-4]g[5-6],i[1,3]j[3-4]k[5-6]l[7-8]"
    )
    expected = slurm.run("h1", "scontrol", "show", "hostnames", names).ok().split()
    assert counts("-H", names, "-ppn", 1) == [(name, 1) for name in expected]


def test_all_names_of_this_machine_are_one_host_that_needs_no_ssh(cluster):
    names = ["localhost", "h2", "H2.test", "127.0.0.1", "127.0.1.1", cluster.address("h2")]
    if socket.has_ipv6 and Path("/proc/net/if_inet6").exists():
        names += ["::1", "[fd77::2]:1"]
    script = "echo $LOCAL_WORLD_SIZE $WORLD_SIZE"
    result = cluster.run("h2", CCLRUN, "--ssh", "false", "-H", ",".join(names), "sh", "-c", script)
    assert result.ok() == f"{len(names)} {len(names)}\n" * len(names)

    # A name that only begins like ours is another machine's.
    mixed = cluster.run("h2", CCLRUN, *PLAN, "-H", "h20,localhost,h2-b,h2")
    assert counts_in(mixed) == [("h20", 1), ("h2", 2), ("h2-b", 1)]
