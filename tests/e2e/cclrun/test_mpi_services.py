"""What real MPI programs get from cclrun, as from their own launchers."""

import os
import re
import signal
import socket
from pathlib import Path

import pytest
from conda import conda_environment
from harness import CCLRUN, cclrun, run
from jobs import Job, sh, wait_until_gone
from mpis import CONNECTED, ON_THIS_HOST, SESSION_SUMS, WITH_PORTS

# Under the sanitizers, one MPI for each of the two servers is enough.
OPEN_MPI_5, INTEL_MPI = (
    pytest.param(name, marks=pytest.mark.unsanitized) for name in ("openmpi", "impi")
)
OPEN_MPIS = ["debian-openmpi", OPEN_MPI_5]
HINTS = """echo $OMPI_MCA_mpi_oversubscribe,$I_MPI_WAIT_MODE,$MPIR_CVAR_CH4_PROGRESS_THROTTLE,\
$MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT"""
TRANSPORT_KEY = "OMPI_MCA_orte_precondition_transports"


def lines(result):
    return sorted(result.ok().splitlines())


@pytest.fixture(scope="module")
def on_two_cores():
    """The start of a command, for two cores of one package and NUMA node."""
    places = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}")
        package, core = (
            (path / "topology" / name).read_text() for name in ("physical_package_id", "core_id")
        )
        cores = places.setdefault((package, *(node.name for node in path.glob("node*"))), {})
        cores.setdefault(core, str(cpu))
        if len(cores) == 2:
            return ["taskset", "-c", ",".join(cores.values()), CCLRUN]
    pytest.skip("it needs two cores")


@pytest.mark.parametrize("mpi", OPEN_MPIS)
@pytest.mark.parametrize(("ranks", "yields"), [(2, 0), (4, 1)])
def test_open_mpi_knows_which_ranks_share_what(build_with, on_two_cores, mpi, ranks, yields):
    command = [*on_two_cores, "-n", ranks, build_with(mpi, "mpi_services"), "hints", "locality"]
    expected = {f"yields: {yields}", f"sharing: {ranks} {ranks} {ranks // 2}"}
    assert set(lines(run(*command, env=ON_THIS_HOST))) == expected


@pytest.mark.parametrize(
    ("options", "env", "hints"),
    [
        (["-n", 2], {}, ",,,"),
        (["-n", 3], {}, "1,1,1,1"),
        (["-n", 3, "--bind-to", "none"], {}, "1,1,1,1"),
        (["-n", 3], {"I_MPI_WAIT_MODE": 0}, "1,0,1,1"),
    ],
)
def test_hints_are_given_only_where_ranks_share_cpus(on_two_cores, options, env, hints):
    assert set(lines(run(*on_two_cores, *options, *sh(HINTS), env=env))) == {hints}


def test_ranks_that_are_bound_to_one_cpu_of_two_get_the_hints(on_two_cores, tmp_path):
    (tmp_path / "ranks").write_text("rank 0=localhost slot=0\nrank 1=localhost slot=0\n")
    command = [*on_two_cores, "--rankfile", tmp_path / "ranks", *sh(HINTS)]
    assert lines(run(*command)) == ["1,1,1,1"] * 2


@pytest.mark.parametrize("mpi", [*OPEN_MPIS, "mpich"])
def test_each_program_of_a_job_has_its_number(build_with, mpi):
    program = [build_with(mpi, "mpi_services"), "appnum"]
    result = cclrun("-n", 1, *program, ":", "-n", 2, *program, env=ON_THIS_HOST)
    assert lines(result) == ["0 runs: 0", "1 runs: 1", "2 runs: 1"]


@pytest.mark.parametrize("mpi", [*OPEN_MPIS, "mpich", INTEL_MPI])
class TestMpisWithPorts:
    def test_ranks_publish_look_up_and_connect(self, build_with, mpi):
        command = ["-n", 3, build_with(mpi, "mpi_services"), "names", "connect"]
        assert lines(cclrun(*command, env=ON_THIS_HOST | WITH_PORTS)) == CONNECTED

    def test_a_spawn_ends_the_job(self, build_with, mpi):
        command = ["-n", 1, build_with(mpi, "mpi_services"), "spawn"]
        result = cclrun(*command, env=ON_THIS_HOST | WITH_PORTS)
        assert result.status == 1
        cause = f"rank 0 on {socket.gethostname()} aborted .* does not support MPI_Comm_spawn\n"
        assert re.search(cause, result.stderr)


def test_an_mpi_without_ports_still_has_names(build_with):
    result = cclrun("-n", 2, build_with("debian-mpich", "mpi_services"), "names", env=ON_THIS_HOST)
    assert lines(result) == CONNECTED[-2:]


@pytest.mark.parametrize("mpi", [OPEN_MPI_5, "mpich"])
def test_sessions_make_communicators_from_groups(build_with, mpi):
    result = cclrun("-n", 3, build_with(mpi, "mpi_services"), "session", env=ON_THIS_HOST)
    assert lines(result) == SESSION_SUMS


def test_pmix_makes_groups_for_clients_of_its_own_version(build_with):
    result = cclrun("-n", 2, build_with("pmix", "pmix_steps"), "init", "group", "group", "finalize")
    ids = lines(result)
    assert ids[0] == ids[1] != ids[2] == ids[3]


@pytest.mark.unsanitized
def test_groups_of_one_host_may_differ_in_their_version_of_pmix(build_with):
    """A group of both versions is refused only by the servers whose messages cclrun adapts."""
    program = build_with("pmix", "pmix_steps")
    with_newer = ["env", f"LD_PRELOAD={conda_environment('openmpi')}/lib/libpmix.so.2"]

    def run_both(*steps):
        steps = ("init", "fence", *steps, "finalize")
        return cclrun("-n", 1, program, *steps, ":", "-n", 1, *with_newer, program, *steps)

    assert len(set(lines(run_both("alone", "alone")))) == 4
    if run("pkg-config", "--modversion", "pmix").ok().startswith(("4.2.2", "4.2.3")):
        result = run_both("group")
        assert result.status == 1
        assert "cclrun: ranks 0 and 1 cannot be in one PMIx group" in result.stderr


def test_any_rank_may_unpublish_through_pmi1():
    script = """ask() { echo "$1" >&$PMI_FD; read -r reply <&$PMI_FD; }
        ask "cmd=init pmi_version=1 pmi_subversion=1"
        [ $PMI_RANK = 1 ] || ask "cmd=publish_name service=name port=port"
        ask cmd=barrier_in
        [ $PMI_RANK = 0 ] || { ask "cmd=unpublish_name service=name"; echo "$reply"; }
        ask cmd=finalize"""
    result = cclrun("-n", 2, "bash", "-c", script)
    assert result.ok() == "cmd=unpublish_result info=ok rc=0 msg=success\n"


def test_a_rank_unpublishes_only_its_own_names(build_with):
    steps = [build_with("pmix", "pmix_steps"), "init"]
    owner = [*steps, "publish", "fence", "fence", "find", "unpublish-all", "find", "finalize"]
    other = [*steps, "fence", "unpublish", "unpublish-all", "fence", "finalize"]
    output = cclrun("-n", 1, *owner, ":", "-n", 1, *other).ok().splitlines()
    assert sorted(output, key=lambda line: line[0]) == [
        *("0 publish: ok", "0 find: ok", "0 unpublish-all: ok", "0 find: failed"),
        *("1 unpublish: failed", "1 unpublish-all: ok"),
    ]


def test_a_rank_may_exit_while_its_lookup_waits(build_with):
    steps = [build_with("pmix", "pmix_steps"), "init"]
    result = cclrun(
        "-n", 1, *steps, "await", "finalize", ":", "-n", 1, *steps, "lookup", "finalize"
    )
    assert (result.ok(), result.stderr) == ("timed out\n", "")


def test_a_lookup_ends_at_its_timeout(build_with):
    result = cclrun("-n", 1, build_with("pmix", "pmix_steps"), "init", "lookup", "finalize")
    assert result.ok() == "timed out\n"


@pytest.mark.parametrize("key", [None, "0123456789abcdef-0123456789abcdef"])
def test_all_ranks_get_one_key_for_psm2_both_ways(build_with, key):
    script = f"echo ${TRANSPORT_KEY}; exec {build_with('pmix', 'pmix_steps')} init key finalize"
    keys = lines(cclrun("-n", 2, *sh(script), env={TRANSPORT_KEY: key} if key else {}))
    assert keys == [key or keys[0]] * 4
    assert re.fullmatch("[0-9a-f]{16}-[0-9a-f]{16}", keys[0])


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
def test_open_mpi_shares_memory_between_ranks_with_private_temporary_directories(
    build_with, tmp_path
):
    if run("unshare", "--mount", "true").status:
        pytest.skip("it needs namespaces")
    script = f'mount -t tmpfs none "$TMPDIR" && exec {build_with("debian-openmpi", "mpi_job")}'
    command = ["-n", 2, "unshare", "--mount", "sh", "-c", script]
    result = cclrun(*command, env=ON_THIS_HOST | {"TMPDIR": tmp_path})
    assert lines(result) == ["0 of 2, 2 here: 1", "1 of 2, 2 here: 1"]


@pytest.mark.parametrize("outer", [[], ["-n", 1, CCLRUN]], ids=["alone", "nested"])
def test_shared_memory_is_private_and_goes_with_a_killed_agent(outer):
    script = """cd "$OMPI_MCA_osc_sm_backing_directory" && touch file &&
        echo $PPID $(stat -c %a .) $PWD; exec sleep 1000"""
    with Job(*outer, "-n", 1, *sh(script)) as job:
        agent, mode, directory = job.read_lines(1)[0].split()
        os.kill(int(agent), signal.SIGKILL)
        assert job.result().status != 0
    wait_until_gone(agent)
    assert mode == "700"
    assert Path(directory).parents[len(outer) > 0] == Path("/dev/shm").resolve()
    assert not Path(directory).exists()
