"""The spellings of other launchers' flags, defaults from the environment, and refusals."""

from pathlib import Path

import pytest
from harness import cclrun, run
from jobs import HOST, sh

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def size_of_job(*options, env=None):
    lines = cclrun(*options, "printenv", "WORLD_SIZE", env=env).ok().splitlines()
    assert lines == [str(len(lines))] * len(lines)
    return len(lines)


def assert_refused(options, words, env=None):
    result = cclrun(*options, "echo", "ran", env=env)
    assert (result.status, result.stdout) == (125, ""), result.stderr
    assert all(line.startswith("cclrun: ") for line in result.stderr.splitlines())
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize(
    "options",
    [
        "-n 3",
        "-np 3",
        "--np=3",
        "-ppn 3",
        "-npernode 3",
        "--npernode 3",
        "--nproc-per-node=3",
        "-n 3 -ppn 3",
        "-n 3 -ppn 4",
        "--oversubscribe --allow-run-as-root -np 3",
        "-H localhost:3",
        "--hosts localhost -n 3",
        "-host localhost -ppn 3",
        "-hosts localhost:4 -n 3",
        "--host {host}:3",
        "-H localhost:1,{host}:2",
        "--bind-to auto -n 3",
        "-bind-to none -n 3",
    ],
)
@pytest.mark.unsanitized
def test_the_spellings_of_mpirun_mpiexec_and_torchrun_work(options):
    assert size_of_job(*options.format(host=HOST).split()) == 3


@pytest.mark.parametrize("option", ["-f", "--hostfile", "-hostfile", "-machinefile"])
def test_a_hostfile_may_name_this_machine(option):
    Path("hosts").write_text("localhost slots=3\n")
    assert size_of_job(option, "hosts") == 3


def test_variables_are_set_in_every_spelling():
    options = ["-genv", "A", "-1 =2", "-x", "B=$x", "-genv", "C", "", "-genv", "D=4"]
    assert cclrun("-n", 1, *options, "printenv", *"ABCD").ok() == "-1 =2\n$x\n\n4\n"


def test_ranks_start_in_the_working_directory_and_the_program_is_looked_up_from_there(tmp_path):
    Path("work").mkdir()
    Path("work/where").write_text("#!/bin/sh\npwd -P\n")
    Path("work/where").chmod(0o755)
    work = f"{tmp_path.resolve()}/work\n"
    assert cclrun("-n", 2, "-wdir", "work", "./where").ok() == work * 2
    assert cclrun("-n", 1, "-wdir", "work", "printenv", "PWD", env={"PWD": tmp_path}).ok() == work


def test_bind_to_none_sets_no_mask_thread_count_or_affinity():
    script = sh("echo $(nproc) ${OMP_NUM_THREADS-unset} ${CCL_WORKER_AFFINITY-unset}")
    assert cclrun("-n", 2, "--bind-to", "none", *script).ok() == run(*script).ok() * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--tag-ouput", ["unknown option --tag-ouput", "did you mean --tag-output?"]),
        ("--max_restart 1", ["did you mean --max-restarts?"]),
        ("--timeot=5", ["did you mean --timeout?"]),
        ("--zzzzzzzz", ["unknown option --zzzzzzzz", "--help"]),
        ("--tee 3", ["--tee is torchrun's", "--tag-output"]),
        ("--nodes 2", ["--nodes is srun's", "-ppn"]),
        ("-N 2 -n 16", ["need 8 hosts", "-N 2 (Open MPI) is read as -ppn 2"]),
        ("--nnodes 4:1", ["--nnodes 4:1", "ranks on 1 host, but is to keep 4"]),
        ("--rdzv-backend etcd", ["--rdzv-backend", "torchrun"]),
        ("-w 1 true : -w 2", ["-w holds for all programs"]),
        ("true : -x CCL_WORKER_COUNT=2", ["CCL_WORKER_COUNT holds for all programs", "-genv"]),
        ("-n 2 true : :", ["':'", "--"]),
        ("-n 3 -ppn 2", ["3", "2"]),
        ("-ppn 0", ["-ppn"]),
        ("-ppn 4097", ["4096"]),
        ("-H localhost,-v", ["--hosts", "'-v' is not a host name"]),
        ("-H localhost:0", ["slots", "'0'"]),
        ("-H localhost:many", ["many"]),
        ("--timeout soon", ["--timeout", "soon"]),
        ("--grace -1", ["--grace", "-1"]),
        ("--max-restarts -1", ["--max-restarts", "-1"]),
        ("--bind-to sideways", ["--bind-to", "sideways", "none"]),
        ("--runtime sideways", ["sideways"]),
        ("-n 2 --interactive 2", ["--interactive", "2"]),
        ("-n 2 -wdir missing", ["missing", "No such file or directory"]),
        ("--output-dir /dev/null/logs", ["/dev/null", "Not a directory"]),
        ("-f missing", ["missing", "No such file or directory"]),
        ("--tag-output=yes", ["takes no argument"]),
    ],
)
def test_a_bad_option_is_refused_before_anything_runs(options, words):
    assert_refused(options.split(), words)


def test_an_option_that_lacks_its_second_argument_is_refused():
    result = cclrun("-genv", "NAME")
    assert result.status == 125
    assert result.stderr.startswith("cclrun: -genv needs ")


def test_a_variable_sets_a_default_and_a_flag_beats_it():
    assert size_of_job(env={"CCLRUN_NP": 3}) == 3
    assert size_of_job("-n", 2, env={"CCLRUN_NP": 3}) == 2
    assert size_of_job("-ppn", 2, env={"CCLRUN_NP": 3}) == 2
    assert size_of_job(env={"CCLRUN_HOSTS": "localhost:3"}) == 3


@pytest.mark.parametrize(("value", "output"), [("1", "[0] a\n"), ("0", "a\n"), ("", "a\n")])
def test_a_variable_switches_a_flag_on_or_off(value, output):
    assert cclrun("-n", 1, "echo", "a", env={"CCLRUN_TAG_OUTPUT": value}).ok() == output


@pytest.mark.parametrize("name", ["CCLRUN_NP", "CCLRUN_GRACE", "CCLRUN_TAG_OUTPUT"])
def test_a_bad_default_is_refused_by_its_name(name):
    assert_refused([], [name, "perhaps"], env={name: "perhaps"})


def test_the_help_names_the_variables():
    assert "CCLRUN_" in cclrun("--help").ok()
