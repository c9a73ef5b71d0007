"""cclrun inside a Slurm allocation."""

import os
import re
import signal

import pytest
from harness import CCLRUN, run
from jobs import sh
from remote import changed, count_links, release, variables_of, waiting_job

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SALLOC = ("salloc", "--quiet", "--nodelist=h[1-2]", "--nodes=2")
SALLOC_FOUR = ("salloc", "--quiet", "--nodelist=h[1-4]", "--nodes=4")
TREE = ("--fan-out", 2)  # the front has the children h1 and h3, which have h2 and h4
BOUND_STEP = ("srun", "-N1", "-n1", "-c1", "--exact", "--gres=gpu:1", "--cpu-bind=threads")


@pytest.mark.parametrize("outer", [(), BOUND_STEP], ids=["salloc", "bound step"])
def test_the_step_holds_all_that_the_job_has_unbound(slurm, outer):
    show = sh("echo $(uname -n) $(env -u OMP_NUM_THREADS nproc) $CUDA_VISIBLE_DEVICES")
    cpus = slurm.run("h1", "nproc").ok().strip()
    job = (CCLRUN, "-ppn", 1, "--bind-to", "none", *show)
    output = slurm.run("h1", *SALLOC, "--exclusive", "--gres=gpu:2", *outer, *job).ok()
    assert sorted(output.splitlines()) == [f"h1 {cpus} 0,1", f"h2 {cpus} 0,1"]


def test_slurm_sees_one_step_and_can_end_it(slurm):
    with waiting_job(slurm, 2, before=SALLOC) as (job, ranks):
        (step,) = slurm.run("h1", "squeue", "--steps", "-h", "-o", "%i %j %N").ok().splitlines()
        assert step.split()[1:] == ["cclrun", "h[1-2]"]
        assert "SLURM_STEP_ID=0" in variables_of(ranks[1].pid)
        assert "ssh" not in slurm.processes("h1").values()
        slurm.run("h1", "scancel", "--signal=TERM", step.split()[0]).ok()
        result = job.result()
    assert result.status == 143
    # Slurm signals the ranks too, and they may all have gone before it comes to our processes.
    assert "stopped by SIGTERM\n" in result.stderr or "killed by SIGTERM" in result.stderr


def test_a_killed_keeper_is_named_and_the_others_clean_up(slurm):
    with waiting_job(slurm, 4, *TREE, before=SALLOC_FOUR) as (job, ranks):
        os.kill(ranks[2].keeper, signal.SIGKILL)
        result = job.result()
    assert result.status == 125
    assert result.stderr.endswith("cclrun: lost the agent on h3: it closed its link\n")
    assert not re.search("h[124]", result.stderr)


def test_named_hosts_keep_their_order_and_ssh_can_be_chosen(slurm):
    three = ("salloc", "--quiet", "--nodelist=h[1-3]", "--nodes=3")
    show = sh("echo $RANK $(uname -n) $(cat)")
    output = slurm.run("h1", *three, CCLRUN, "-H", "h3,h1", *show, input="input").ok()
    assert sorted(output.splitlines()) == ["0 h3 input", "1 h1"]
    with waiting_job(slurm, 2, "--launcher", "ssh", before=SALLOC) as (job, _):
        assert slurm.run("h1", "squeue", "--steps", "-h").ok() == ""
        release()
        job.result().ok()


def test_a_node_without_cclrun_is_named(slurm):
    with changed(slurm, ["h1"], f"cp {CCLRUN} /run", "rm /run/cclrun"):
        result = slurm.run("h1", *SALLOC, "/run/cclrun", "true")
    assert result.status == 125
    assert result.stderr.startswith("cclrun: cannot start the agents with srun: ")
    assert re.search("h2.*No such file", result.stderr)
    slurm.wait_until_idle()


def test_the_keepers_of_one_step_form_a_tree(slurm):
    with waiting_job(slurm, 4, *TREE, before=SALLOC_FOUR) as (job, ranks):
        links = [count_links(slurm, host, rank.keeper) for host, rank in zip(slurm.hosts, ranks)]
        assert links == [2, 1, 2, 1]
        assert "MASTER_ADDR=10.77.0.1" in variables_of(ranks[3].pid)
        assert "GLOO_SOCKET_IFNAME=eth0" in variables_of(ranks[0].pid)
        assert slurm.run("h1", "squeue", "--steps", "-h", "-o", "%N").ok() == "h[1-4]\n"
        release()
        result = job.result()
    assert (result.status, result.stderr) == (0, "")


def test_a_task_s_words_are_awaited_when_srun_tells_its_end_first(tmp_path):
    """The stand-in says them only once cclrun has read the first line."""
    (tmp_path / "srun").write_text(
        """#!/usr/bin/env python3
import fcntl, os, signal, struct, termios
os.write(2, b"srun: error: b: task 1: Exited with exit code 2\\n")
while struct.unpack("i", fcntl.ioctl(2, termios.FIONREAD, b"0000"))[0]:
    os.sched_yield()
os.write(2, b"slurmstepd: error: execve(): No such file\\n")
signal.pause()
"""
    )
    (tmp_path / "srun").chmod(0o755)
    allocation = {"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "a,b", "SLURM_TASKS_PER_NODE": "1(x2)"}
    result = run(CCLRUN, "true", env=allocation | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.status == 125
    assert "execve(): No such file\ncclrun: every host needs this version" in result.stderr
