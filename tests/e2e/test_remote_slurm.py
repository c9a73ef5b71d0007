"""cclrun inside a Slurm allocation."""

import os
import re
import signal

import pytest
from harness import CCLRUN
from jobs import sh
from remote import changed, release, variables_of, waiting_job

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SALLOC = ("salloc", "--quiet", "--nodelist=h[1-2]", "--nodes=2")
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
    with waiting_job(slurm, 2, before=SALLOC) as (job, ranks):
        os.kill(ranks[0].keeper, signal.SIGKILL)
        result = job.result()
    assert result.status == 125
    assert result.stderr.endswith("cclrun: lost the agent on h1: it closed its link\n")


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
    assert re.match("cclrun: cannot start the agents with srun: .*h2.*No such file", result.stderr)
    slurm.wait_until_idle()
