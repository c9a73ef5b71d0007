"""What cclrun does on one host holds across hosts. The front is on h1."""

import hashlib
import json
import os
import random
import re
import shlex
import signal
from pathlib import Path

import pytest
from conda import conda_environment
from harness import CCLRUN, PROGRAMS, TIMEOUT, wait_until
from jobs import Job, python, said, sh, state_of, world_lines
from mpis import CONNECTED, MPIS, SESSION_SUMS, WITH_PORTS
from terminal import CTRL_C, CTRL_D, CTRL_Z, Terminal

pytestmark = pytest.mark.usefixtures("in_tmp_path")

AWAITED = "exited with status 0 while other ranks were waiting for it"
PMI1 = 'ask() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }; ask init pmi_version=1'

# These keep the ranks from searching for fabrics. None concerns PMI.
OVER_TCP = {
    "OMPI_MCA_pml": "ob1",
    "HOME": "/nonexistent",  # Open MPI 5 will not start without one
    "OMPI_MCA_btl": "^ofi,openib,uct",
    "OMPI_MCA_btl_tcp_if_include": "eth0",
    "UCX_TLS": "self,sm,tcp",
    "UCX_MEM_EVENTS": "no",
    "FI_PROVIDER": "tcp",
}


@pytest.fixture(scope="module")
def steps(build_with):
    return build_with("pmix", "pmix_steps")


def start(cluster, *arguments, **options):
    return Job(*arguments, wrapper=cluster.prefix("h1"), **options)


def lines(result):
    return sorted(result.ok().splitlines())


def by_rank(*scripts):
    cases = "".join(f"{rank}) {script};; " for rank, script in enumerate(scripts))
    return ["bash", *sh(f"case $RANK in {cases}esac")[1:]]


def test_a_rank_has_our_environment_and_directory_and_its_hosts_own(cluster, tmp_path):
    show = python("""
        import json, os, socket, sys
        if os.environ["RANK"] == "0":
            socket.create_server((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
        own = {"host": socket.gethostname(), "directory": os.getcwd(), "words": sys.argv[1:]}
        print(json.dumps(dict(os.environ) | own))
    """)
    text = 'it\'s "a" $b `c` \\ !d\n*'
    front = {"TMPDIR": tmp_path, "CUDA_VISIBLE_DEVICES": "3", "DISPLAY": ":7", "TEXT": text}
    options = ["-H", "h2:2,h1:1,h3:1,h4:1", "-n", 4, "-x", "DISPLAY", "--port-range", "41000-41099"]
    output = cluster.cclrun(*options, *show, text, "", env=front).ok()
    ranks = sorted(map(json.loads, output.splitlines()), key=lambda rank: rank["RANK"])

    def column(name):
        return [rank.get(name) for rank in ranks]

    assert column("host") == ["h2", "h2", "h1", "h3"]
    assert column("GROUP_RANK") == ["0", "0", "1", "2"]
    assert column("LOCAL_WORLD_SIZE") == ["2", "2", "1", "1"]
    assert column("TMPDIR") == [None, None, str(tmp_path), None]
    assert column("CUDA_VISIBLE_DEVICES") == [None, None, "3", None]
    assert 41000 <= int(ranks[0]["MASTER_PORT"]) <= 41099
    for name, value in {
        "directory": str(tmp_path),
        "words": [text, ""],
        "TEXT": text,
        "DISPLAY": ":7",
        "MASTER_ADDR": cluster.address("h2"),
        "MASTER_PORT": ranks[0]["MASTER_PORT"],
        "GLOO_SOCKET_IFNAME": "eth0",
        "CCL_KVS_IFACE": "eth0",
        "SLURM_PROCID": None,
    }.items():
        assert column(name) == [value] * 4, name
    assert not any(map(os.path.exists, column("CCLRUN_JOB_FOLDER")))


def test_in_an_allocation_each_rank_has_its_own_slurm_identity(slurm):
    show = "echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURM_NTASKS $SLURMD_NODENAME"
    result = slurm.run("h1", "salloc", "-Q", "-w", "h2,h3", CCLRUN, "-n", 3, *sh(show))
    assert lines(result) == ["0 0 0 3 h2", "1 1 0 3 h2", "2 0 1 3 h3"]


def test_a_directory_that_one_host_lacks_is_one_error(cluster):
    script = 'mkdir /dev/shm/own && cd /dev/shm/own && "$@"; s=$?; rmdir /dev/shm/own; exit $s'
    result = cluster.run("h1", *sh(script), "sh", CCLRUN, "-H", "h1,h2,h3", "echo", "ran")
    assert (result.status, result.stdout) == (125, "")
    cause = "on h[23]: cannot enter the working directory /dev/shm/own: No such file or directory"
    assert re.fullmatch(said(cause), result.stderr)


def test_each_host_plans_for_itself_and_like_hosts_are_shown_once(cluster):
    cpu = max(os.sched_getaffinity(0))
    narrow = ["taskset", "-c", cpu, CCLRUN, "-H", "h1,h2,h3", "--report-bindings", "--json"]
    show = python("import os; print(os.environ['RANK'], sorted(os.sched_getaffinity(0)))")
    result = cluster.run("h1", *narrow, "-ppn", 1, *show)
    hosts = json.loads(result.stderr)["hosts"]
    assert [host["name"] for host in hosts] == ["h1", "h2", "h3"]
    masks = [host["ranks"][0]["cpus"] for host in hosts]
    assert masks == [[cpu], *[sorted(os.sched_getaffinity(0))] * 2]
    assert sorted(result.stdout.splitlines()) == [f"{i} {mask}" for i, mask in enumerate(masks)]

    table = cluster.cclrun("-H", "h2,h3,h4", "-n", 5, "--dry-run").ok()
    assert "h2 to h3, 2 hosts alike, have ranks 0-3" in table
    assert "h4 has rank 4," in table


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_input_reaches_a_remote_rank_0_and_all_output_returns(cluster, source):
    text = random.Random(1).randbytes(2 << 20).hex()
    Path("input").write_text("skipped\n" + text)
    command = [CCLRUN, "-H", "h2,h1,h3", "-ppn", 1, "-l", "--output-dir", "logs"]
    feed = {"pipe": 'cat input | { read -r _; "$@"; }', "file": '{ read -r _; "$@"; } <input'}
    result = cluster.run("h1", *sh(feed[source]), "sh", *command, *sh("md5sum; seq 100000 >&2"))
    sums = [hashlib.md5(data.encode()).hexdigest() for data in (text, "", "")]
    assert sorted(result.stdout.splitlines()) == [f"[{i}] {sums[i]}  -" for i in range(3)]
    numbers = "".join(f"{number}\n" for number in range(1, 100001))
    for rank in range(3):
        assert "".join(re.findall(rf"^\[{rank}\] (.*\n)", result.stderr, re.MULTILINE)) == numbers
        assert Path(f"logs/rank.{rank}.err").read_text() == numbers
    assert result.status == 0


def test_a_remote_rank_reads_the_terminal_but_cannot_have_it(cluster):
    cclrun = shlex.join([*cluster.prefix("h1"), "cclrun", "-H", "h2,h1", "-ppn", "1"])
    Path("rank.sh").write_text("[ $RANK = 0 ] && [ -t 1 ] && echo ready && exec sed s/^/got:/; :")
    terminal = Terminal()
    try:
        terminal.enter(f"{cclrun} sh rank.sh")
        terminal.expect("ready\n")
        terminal.enter("hello")
        terminal.expect("got:hello\n")
        terminal.type(CTRL_D)
        assert terminal.prompt() == (0, "")
        status, screen = terminal.run(f"{cclrun} --interactive 0 echo ran")
        assert (status, "ran\n" in screen) == (125, False)
        assert "--interactive is 0, but that rank is on h2" in screen
        assert terminal.run(f"{cclrun} --interactive 1 sh -c '[ $RANK = 0 -o -t 0 ]'") == (0, "")
    finally:
        terminal.close()


def test_signals_reach_every_host_and_nothing_is_left(cluster):
    script = """trap 'echo usr1' USR1; trap 'echo term; exit' TERM
        setsid sleep 1000 >/dev/null 2>&1 &
        echo $$ $CCLRUN_JOB_FOLDER; while :; do wait; done"""
    with start(cluster, "-H", "h1,h2,h3", "-ppn", 1, *sh(script)) as job:
        pids, directories = zip(*map(str.split, job.read_lines(3)), strict=True)
        job.send_signal(signal.SIGUSR1)
        assert job.read_lines(3) == ["usr1"] * 3
        job.send_signal(signal.SIGTERM)
        result = job.result()
    assert (result.status, result.stdout) == (143, "term\n" * 3)
    assert result.stderr == said("the job was stopped by SIGTERM")
    assert [state_of(pid) for pid in pids] == ["Z"] * 3
    assert not any(map(os.path.exists, directories))
    cluster.wait_until_idle()


def test_a_remote_failure_is_the_cause_and_restarts_every_host(cluster):
    script = """: >$RANK.$CCLRUN_RESTART_COUNT; [ $RANK = 2 ] || exec sleep 1000
        await 0.$CCLRUN_RESTART_COUNT; await 1.$CCLRUN_RESTART_COUNT
        [ $CCLRUN_RESTART_COUNT = 0 ] && exit 7; kill -KILL $$"""
    result = cluster.cclrun("-H", "h1,h2,h3", "-ppn", 1, "--max-restarts", 1, *sh(script))
    assert result.stderr == said(
        "rank 2 on h3 exited with status 7",
        "restarting the job (1 of 1)",
        "rank 2 on h3 was killed by SIGKILL",
    )
    assert result.status == 137


def test_status_tells_of_hosts_that_run_and_of_those_that_are_done(cluster):
    ranks = by_rank("exit", "echo $$; exec sleep 1000")
    with start(cluster, "-H", "h2,h3", "-ppn", 1, *ranks) as job:
        (pid,) = job.read_numbers()
        expected = [
            "rank 0 on h2: exited with status 0, never called libccl",
            f"rank 1 on h3 (pid {pid}): no call of libccl yet",
        ]
        wait_until(lambda: cluster.cclrun("--status", job.pid).ok().splitlines()[1:] == expected)
    cluster.wait_until_idle()


def test_status_tells_a_rank_that_is_late_for_init_from_those_that_wait(cluster, build):
    early = f"exec {build('steps')} init"
    ranks = by_rank(early, early, "echo $$; exec sleep 1000")
    with start(cluster, "-H", "h1:1,h2:2", *ranks) as job:
        (pid,) = job.read_numbers()
        expected = rf"ranks 0-1: in init for \d+ s\nrank 2 on h2 \(pid {pid}\): no call of libccl"
        wait_until(lambda: re.search(expected, cluster.cclrun("--status", job.pid).ok()))
    cluster.wait_until_idle()


@pytest.mark.unsanitized
@pytest.mark.alone
def test_ranks_that_are_late_for_init_are_named_and_may_still_come(cluster, build):
    steps = f"exec {build('steps')}"
    early, late = f"{steps} init barrier", f"{steps} await=go init barrier"
    result = cluster.cclrun("-H", "h1:1,h2:1", *by_rank(early, late), env={"CCL_TIMEOUT": 0.2})
    assert re.search(r"CCL_TIMEOUT: .* waiting for rank 1\n", result.stderr), result.stderr
    for ranks, words in [((late, early, early), "rank 0,"), ((early, early, late), "rank 2\n")]:
        command = [CCLRUN, "-H", "h1:1,h2:2", *by_rank(*ranks)]
        with cluster.start("h1", *command, env={"CCL_WARN_AFTER": 0.3}) as job:
            while f"waiting for {words}" not in job.stderr.readline():
                assert job.poll() is None
            Path("go").touch()
            assert job.wait(TIMEOUT) == 0
        Path("go").unlink()


def test_ctrl_z_stops_the_ranks_of_every_host_and_fg_resumes_them(cluster):
    cclrun = [*cluster.prefix("h1"), "cclrun", "-H", "h2,h1", "-ppn", "1"]
    terminal = Terminal()
    try:
        terminal.enter(shlex.join([*cclrun, "sh", "-c", "echo pids $$; exec sleep 1000"]))
        pids = terminal.expect_numbers("pids", 2)
        terminal.type(CTRL_Z)
        assert terminal.prompt()[0] == 128 + signal.SIGTSTP
        wait_until(lambda: all(state_of(pid) == "T" for pid in pids))
        terminal.foreground()
        wait_until(lambda: all(state_of(pid) == "S" for pid in pids))
        terminal.type(CTRL_C)
        assert terminal.prompt()[0] == 128 + signal.SIGINT
    finally:
        terminal.close()
    cluster.wait_until_idle()


def test_the_time_limit_ends_every_host(cluster):
    result = cluster.cclrun("-H", "h1,h2", "--timeout", 0.7, "sleep", 1000)
    assert result.stderr.endswith(said("the job reached its time limit of 0.7 s (--timeout)"))
    assert result.status == 124
    cluster.wait_until_idle()


def test_pmix_data_crosses_hosts_in_fences_and_on_demand(cluster, steps):
    # Ranks 0, 2 and 4 are a subset, as are 1 and 3. Three times 1.5 MB take several frames.
    script = f"""local=$((RANK < 3 ? RANK + 2 : RANK % 2)) remote=$(((RANK + 3) % 5))
        {steps} init put=1500000 collect=2 have=$local \
            fence get=$remote collect=1 have=$remote finalize"""
    result = cluster.cclrun("-H", "h1:2,h2:1,10.77.0.3:2", *sh(script))
    pairs = [(rank, [2, 3, 4, 1, 0][rank]) for rank in range(5)]
    pairs += [(rank, (rank + 3) % 5) for rank in range(5)] * 2
    assert lines(result) == sorted(f"{rank} got 1500000 from {owner}" for rank, owner in pairs)


def test_a_ranks_data_outlives_all_ranks_of_its_host(cluster, steps):
    giver = f"echo $CCLRUN_JOB_FOLDER >path; exec {steps} init put=9 finalize"
    taker = f"until [ -s path -a ! -d $(cat path 2>&-)/ ]; do sleep 0.01; done; exec {steps}"
    result = cluster.cclrun("-H", "h1:1,h2:1", *by_rank(f"{taker} init get=1 finalize", giver))
    assert result.ok() == "0 got 9 from 1\n"


def test_pmi1_values_cross_hosts_at_each_barrier(cluster):
    script = f"""{PMI1}; get() {{ ask get key=$1; echo "$RANK ${{reply#*value=}}"; }}
        for round in a b; do
            ask put key=$round$RANK value=$round=$RANK; ask barrier_in
            get $round$(((RANK + 2) % 4))
        done; get PMI_process_mapping; ask finalize"""
    values = ["(vector,(0,2,1),(2,1,2))", "a={}", "b={}"]
    assert lines(cluster.cclrun("-H", "h1:1,h2:1,h3:2", "bash", "-c", script)) == [
        f"{rank} {value.format((rank + 2) % 4)}" for rank in range(4) for value in values
    ]


@pytest.mark.parametrize("wait", ["fence", "get", "barrier", "libccl"])
@pytest.mark.parametrize("hosts", ["h1:2,h2:1", "h1:1,h2:2"], ids=["alone", "with-another"])
def test_a_rank_that_other_hosts_wait_for_is_named(cluster, steps, build, wait, hosts):
    waiter = {
        "fence": f"exec {steps} init fence",
        "get": f"exec {steps} init get=2",
        "barrier": f"{PMI1}; ask barrier_in",
        "libccl": f"exec {build('world')}",
    }[wait]
    result = cluster.cclrun("-H", hosts, *by_rank(waiter, waiter, "exit"))
    assert result.status == 1
    assert result.stderr.splitlines()[-1].startswith("cclrun: rank 2 on h2 exited with status 0 wh")
    assert wait == "libccl" or result.stderr == said(f"rank 2 on h2 {AWAITED}")


@pytest.mark.parametrize("where", ["allreduce", "second-init"])
def test_a_host_whose_rank_leaves_libccl_too_early_is_named(cluster, build, where):
    result = cluster.cclrun("-H", "h1:1,h2:1", build("early_exit"), where, "exit")
    assert result.status != 0
    assert result.stderr.splitlines()[-1].startswith("cclrun: rank 1 on h2 exited with status 0 wh")


# Debian's MPICH hangs at its exit across hosts, under its own launcher too.
@pytest.mark.unsanitized
@pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if mpi != "debian-mpich"])
def test_an_mpi_program_spans_hosts(cluster, build_with, mpi):
    result = cluster.cclrun("-H", "h2:2,h1:1", build_with(mpi, "mpi_job"), env=OVER_TCP)
    # Open MPI 5 warns that ranks of one host have no way over TCP, under its own launcher too.
    assert (result.status, "cclrun" in result.stderr) == (0, False), result.stderr
    expected = ["0 of 3, 2 here: 3", "1 of 3, 2 here: 3", "2 of 3, 1 here: 3"]
    assert sorted(result.stdout.splitlines()) == expected


@pytest.mark.unsanitized
@pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if mpi != "debian-mpich"])
def test_mpi_programs_share_a_job_whose_ranks_go_round_robin(cluster, build_with, mpi):
    program = build_with(mpi, "mpi_places")
    result = cluster.cclrun("-H", "h2,h1", "-rr", program, ":", "-n", 2, program, env=OVER_TCP)
    assert (result.status, "cclrun" in result.stderr) == (0, False), result.stderr
    expected = ["0: app 0, host 5, all 7", "1: app 1, host 2, all 7", "2: app 1, host 5, all 7"]
    assert sorted(result.stdout.splitlines()) == expected


def test_ranks_in_any_order_keep_their_collectives_output_and_blame(cluster, build):
    order = ("-H", "h1,h2,h3", "--rank-order", "cyclic", "-n", 5)
    result = cluster.cclrun(*order, build("world"))
    assert (result.status, sorted(result.stdout.splitlines())) == (0, world_lines(5))
    result = cluster.cclrun(*order, "-l", *sh("echo $(hostname) $LOCAL_RANK"))
    assert sorted(result.stdout.splitlines()) == [f"[{n}] h{n % 3 + 1} {n // 3}" for n in range(5)]
    result = cluster.cclrun(*order, *sh("[ $RANK != 3 ] || exit 9; exec $0"), build("world"))
    assert result.stderr.endswith("cclrun: rank 3 on h1 exited with status 9\n")


@pytest.mark.unsanitized
@pytest.mark.parametrize("mpi", [mpi for mpi in MPIS if mpi != "debian-mpich"])
def test_an_mpi_program_in_our_slurm_step_does_not_take_it_for_srun(slurm, build_with, mpi):
    job = ("salloc", "-Q", "-N2", CCLRUN, "-ppn", 1, build_with(mpi, "mpi_job"))
    result = slurm.run("h1", *job, env=OVER_TCP)
    assert result.status == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == ["0 of 2, 1 here: 1", "1 of 2, 1 here: 1"]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("mpi", "program_steps", "expected"),
    [
        ("debian-openmpi", ["names", "connect"], CONNECTED),
        ("openmpi", ["names", "connect"], CONNECTED),
        ("mpich", ["names", "connect"], CONNECTED),
        ("openmpi", ["session"], SESSION_SUMS),
    ],
)
def test_names_ports_and_groups_span_hosts(cluster, build_with, mpi, program_steps, expected):
    program = [build_with(mpi, "mpi_services"), *program_steps]
    result = cluster.cclrun(
        "-H", "h2:2,h1:1", "--rank-order", "cyclic", *program, env=OVER_TCP | WITH_PORTS
    )
    assert (result.status, "cclrun" in result.stderr) == (0, False), result.stderr
    assert sorted(result.stdout.splitlines()) == expected


@pytest.mark.unsanitized
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_an_abort_on_another_host_ends_the_job(cluster, build_with, mpi):
    result = cluster.cclrun("-H", "h1:1,h2:1", build_with(mpi, "mpi_job"), "abort", env=OVER_TCP)
    assert result.status == 42
    assert result.stderr.splitlines()[-1].startswith("cclrun: rank 1 on h2 aborted the job with")
    assert mpi != "openmpi" or "MPI_ABORT was invoked on rank 1" in result.stderr


@pytest.mark.unsanitized
@pytest.mark.slow
def test_gloo_connects_across_hosts(cluster):
    program = [conda_environment("torch") / "bin/python", PROGRAMS / "train.py"]
    result = cluster.cclrun("-H", "h2,h1", "-ppn", 1, *program)
    assert result.status == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == ["0 of 2, local 0: 0.50", "1 of 2, local 0: 0.50"]
