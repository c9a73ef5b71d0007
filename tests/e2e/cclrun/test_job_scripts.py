"""Other launchers' command lines, several programs in one job, and the order of the ranks."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, cclrun, run
from jobs import finished, sh, world_lines

pytestmark = pytest.mark.usefixtures("in_tmp_path")

MACHINE = "pack:2 numa:1 core:4 pu:1"


def planned(line, env=None):
    """The plan of each rank, in rank order, with its host."""
    result = cclrun("--dry-run", "--json", "--topology", MACHINE, *line.split(), env=env)
    assert result.status == 0, result.stderr
    hosts = json.loads(result.stdout)["hosts"]
    ranks = [rank | {"host": host["name"]} for host in hosts for rank in host["ranks"]]
    return sorted(ranks, key=lambda rank: rank["rank"])


def hosts_of(line, env=None):
    return "".join(rank["host"] for rank in planned(line, env))


def lines(result):
    assert result.status == 0, result.stderr
    return sorted(result.stdout.splitlines())


@pytest.mark.parametrize(
    ("line", "hosts"),
    [
        ("-H a,b -N 2", "aabb"),
        ("-hosts a,b -perhost 2 -n 3", "aab"),
        ("--nodelist a,b --ntasks 4 --distribution cyclic", "abab"),
        ("-hosts a,b,c -rr -n 4", "abca"),
        ("-H a:1,b:3 --bynode", "abbb"),
        ("-H a:3,b:3,c:3 --bynode -np 2", "ab"),
        ("-H a:1,b:2 --bynode -np 5", "ababb"),
        ("-H a,b -npernode 2 --rank-by node", "abab"),
        ("-machinefile turns", "abab"),
        ("-machinefile turns -n 3", "aba"),
        ("-f turns -n 6", "ababab"),
        ("-f turns -ppn 2", "aabb"),
        ("-f turns --rank-order block", "aabb"),
        ("--hostfile turns", "aabb"),
        ("-hosts a,b -n 1 x : -n 3 y", "aabb"),
        ("-host b -n 1 x : -host a -n 2 y : -host b z", "baab"),
        ("-host a:2,b x : -host c y : -n 3 z", "aabcaab"),
    ],
)
def test_ranks_land_on_the_hosts_that_the_words_mean(line, hosts):
    Path("turns").write_text("a\nb\na\nb\n")
    assert hosts_of(line) == hosts


def test_a_rankfile_gives_hosts_and_cores():
    text = "\ufeff# three\r\nrank 2 = a slot = 1:0-1\r\n\r\n"
    text += "rank 0=a slot=0, 2\r\nrank\u00a01=+n1 slot=1:*"
    Path("ranks").write_bytes(text.encode())
    ranks = planned("-w 0 -H a,b --rankfile ranks")
    assert [(rank["host"], rank["cpus"]) for rank in ranks] == [
        ("a", [0, 2]),
        ("b", [4, 5, 6, 7]),
        ("a", [4, 5]),
    ]
    assert hosts_of("-H a,b -rf ranks -np 1") == "a"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no rank"),
        ("rank 1=a slot=0", "has no rank 0"),
        ("rank 0=a slot=0\nrank 0=a slot=1", "has rank 0 twice"),
        ("\na slots=2", "ranks:2: 'a slots=2': write one rank to a line"),
        ("rank 0=-oProxy slot=0", "'-oProxy' is not a host name"),
        ("rank 0=n[1-2] slot=0", "not a range"),
        ("rank 0=+n3 slot=0", "+n counts the job's hosts"),
    ],
)
def test_a_bad_rankfile_is_refused_with_the_cause(text, cause):
    Path("ranks").write_text(text)
    result = cclrun("--dry-run", "--topology", MACHINE, "--rankfile", "ranks")
    assert result.status == 125
    assert cause in result.stderr


def test_variables_are_followed_unless_an_option_says_otherwise():
    Path("hosts").write_text("a:1\nb:2\n")
    assert hosts_of("", {"HYDRA_HOST_FILE": "hosts"}) == "abb"
    assert hosts_of("-H c -n 1", {"I_MPI_HYDRA_HOST_FILE": "hosts"}) == "c"
    assert finished("-n", 1, "sleep", 100, env={"MPIEXEC_TIMEOUT": 0.1}).status == 124


def test_our_defaults_and_the_lines_hosts_win_over_their_variables():
    Path("hosts").write_text("a:1\nb:2\n")
    Path("ranks").write_text("rank 0=c slot=0")
    theirs = {"HYDRA_HOST_FILE": "hosts", "MPIEXEC_TIMEOUT": -1}
    assert hosts_of("-n 1", theirs | {"CCLRUN_HOSTS": "c"}) == "c"
    assert hosts_of("--rankfile ranks", theirs) == "c"
    assert len(planned("--nnodes 2 -ppn 3", theirs)) == 6
    limits = {"MPIEXEC_TIMEOUT": 0.01, "CCLRUN_TIMEOUT": 100}
    assert finished("-n", 1, "sleep", 0.2, env=limits).status == 0


def test_variables_give_hosts_and_ranks():
    Path("hosts").write_text("a slots=4\nb slots=4\n")
    env = {"OMPI_MCA_orte_default_hostfile": "hosts", "I_MPI_PERHOST": 2}
    assert hosts_of("-n 4", env) == "aabb"
    kubeflow = {"PET_NNODES": "2:2", "PET_NPROC_PER_NODE": 3, "PET_NODE_RANK": 0}
    assert len(planned("", kubeflow)) == 6
    assert len(planned("--nproc-per-node cpu", kubeflow)) == 16
    assert len(planned("-n 1", kubeflow)) == 1


def test_open_mpis_list_sets_variables():
    line = ("-n", 1, "--mca", "mca_base_env_list", "A=1;HOME;B=2 3", *sh("echo $A $B"))
    assert cclrun(*line).ok() == "1 2 3\n"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("-n 4 -c 8", "--cpus-per-task"),
        ("-c 4 -n 4", "--cpus-per-task"),
        ("--ntasks-per-node 2 -c 2", "--cpus-per-task"),
        ("-N 1 --ntasks-per-node 4", "count of nodes"),
        ("-ppn 4 -N 1", "count of nodes"),
        ("-N 1 --cpu-bind=cores", "count of nodes"),
        ("-N 3", "SLURM_TASKS_PER_NODE is 2(x3)"),
    ],
)
def test_a_line_that_only_srun_could_mean_is_refused(line, advice):
    result = cclrun("--dry-run", *line.split(), "true", env={"SLURM_TASKS_PER_NODE": "2(x3)"})
    assert result.status == 125
    assert advice in result.stderr


def test_torchrun_passes_a_colon_on():
    assert cclrun("--nproc_per_node", 1, "echo", "--sep", ":", "x").ok() == "--sep : x\n"


def test_a_programs_own_variable_may_equal_the_jobs():
    show = sh("echo $RANK $A")
    result = finished("-genv", "A=1", *show, ":", "-x", "A=2", "-x", "A=1", *show)
    assert lines(result) == ["0 1", "1 1"]


def test_a_dry_run_shows_the_translation():
    output = cclrun("--dry-run", "-N", 1, "-mca", "pml", "ob1", "-genvall").ok()
    assert output.splitlines()[:3] == [
        "cclrun: -N 1 (Open MPI) is read as -ppn 1",
        "cclrun: -mca pml ob1 (Open MPI) is read as -genv OMPI_MCA_pml=ob1",
        "cclrun: -genvall (Hydra) holds anyway",
    ]


def test_each_program_has_its_ranks_variables_and_directory():
    Path("other").mkdir()
    show = sh('echo $RANK $CCLRUN_APPNUM ${A-} ${B-} $G "$(basename "$(pwd -P)")"')
    first = ("-genv", "G", "g", "-env", "A", "a", *show)
    result = finished(*first, ":", "-np", 2, "-x", "B=b", "-wdir", "other", *show)
    assert lines(result) == [f"0 0 a g {Path.cwd().name}", "1 1 b g other", "2 1 b g other"]
    assert [rank["app"] for rank in planned("-n 2 x : y")] == [0, 0, 1]


@pytest.mark.unsanitized
def test_a_c_program_and_a_python_script_share_a_communicator(build):
    Path("peer.py").write_text(
        "import ctypes as c, os\n"
        "if os.environ['RANK'] != '0':\n"
        "    lib, comm, value = c.CDLL('libccl.so.2'), c.c_void_p(), c.c_int(5)\n"
        "    assert lib.cclCommInitWorld(c.byref(comm)) == lib.cclBarrier(comm, None) == 0\n"
        "    print('python', lib.onecclCommDestroy(comm))\n"
    )
    result = finished("-n", 1, build("steps"), "init", "barrier", ":", "-n", 2, "peer.py")
    assert lines(result).count("python 0") == 2


def test_torchruns_line_runs_a_script_or_a_module():
    names = "ROLE_RANK ROLE_WORLD_SIZE GROUP_WORLD_SIZE TORCHELASTIC_RESTART_COUNT MASTER_PORT"
    names += " TORCHELASTIC_RUN_ID"

    Path("train.py").write_text(
        f"import os, sys; print(*map(os.getenv, '{names}'.split()), sys.argv[1])"
    )
    line = "--standalone --nproc_per_node=2 --master_port 4321 --rdzv_id run --rdzv_backend c10d"
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    for program in ("train.py", "-m train"):
        result = finished(*f"{line} --rdzv_endpoint localhost:0 {program} --lr".split(), env=env)
        assert lines(result) == [f"{rank} 2 1 0 4321 run --lr" for rank in range(2)]
    assert len(planned("--nproc-per-node auto")) == 8
    refused = cclrun("--dry-run", "--topology", MACHINE, "--nproc-per-node", "gpu")
    assert "has none that the job may use" in refused.stderr


def test_a_program_in_the_working_directory_comes_after_the_path():
    for name in ("solver", "true"):
        Path(name).write_text("#!/bin/sh\necho here\n")
        Path(name).chmod(0o755)
    assert cclrun("-n", 1, "solver", ":", "true").ok() == "here\n"


def test_lines_get_the_time():
    output = cclrun("-n", 1, "--timestamp-output", "-prepend-rank", "echo", "a").ok()
    assert re.fullmatch(r"\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\] \[0\] a\n", output)


@pytest.mark.parametrize("name", ["mpirun", "mpiexec"])
def test_tools_find_it_under_those_names(name, build):
    env = {"PATH": f"{ROOT}/lib/ccl/compat:{os.defpath}"}
    assert lines(run("env", name, "-np", 2, build("world"), env=env)) == world_lines(2)
