"""The commands in README.md, typed one after another into a fresh copy of the source.

`scripts/check readme` runs this. Every command must succeed; those that OUTPUTS names must also
print what it says.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from cluster import Cluster
from conda import conda_environment
from harness import SOURCE, environment, run, wait_until
from jobs import sh

BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```$", (SOURCE / "README.md").read_text(), re.M | re.S)
SCRIPT = "".join(text for language, text in BLOCKS if language in ("", "sh", "bash", "shell"))
LINES = SCRIPT.replace("\\\n", "").splitlines()
COMMANDS = [command for line in LINES if (command := re.sub(r"(^|\s)#.*", "", line).strip())]


def sums(ranks):
    totals = f"{ranks} {sum(range(ranks))} {sum(rank * rank for rank in range(ranks))}"
    return [f"^rank {rank} of {ranks}: sums {totals}$" for rank in range(ranks)]


BENCHMARK = ["^# allreduce on 2 ranks$", "^# Out of bounds values : 0 OK$"]
OUTPUTS = {
    "scripts/demo": sums(8) + BENCHMARK,
    "cclrun -n 8 ./allreduce": sums(8),
    "cclrun -n 8 ./allreduce-cxx": sums(8),
    "cclrun -H h1,h2 -ppn 4 ./allreduce": sums(8),
    "cclrun -n 2 python examples/ddp.py": [
        f"^rank {rank} of 2: weights 2.00 -3.00 0.50$" for rank in range(2)
    ],
    "cclrun -n 2 --dry-run": [r"^ +0 +\d", r"^ +1 +\d"],
    "cclrun -n 2 ccl-bench allreduce --sizes 8:1M": BENCHMARK,
    "ccl-info": [r"^ccl [\d.]+ in .*/home/ccl$", r"^CPUs: \d+", "^Fabrics: "],
    "ccl-info --doctor": ["^allreduce +ok ", "^No failure was found.$"],
    "cclrun --status --stacks": [r"^rank 1 \(pid \d+\): ", "^rank 0.*waiting for rank 1"],
    "cclrun -n 8 --summary ./allreduce": sums(8),
    "./allreduce": sums(1),
}


def copy_source(copy):
    generated = re.findall(r"^/([\w.-]+)/?$", (SOURCE / ".gitignore").read_text(), re.M)
    shutil.copytree(
        SOURCE, copy, ignore=lambda at, _: [".git", *generated] if Path(at) == SOURCE else []
    )


def reuse_objects(copy):
    """Avoids compiling: the plain stage's options differ from a user's by -Werror and -g1."""
    prepared = run(copy / "scripts/prepare", "release", f"--prefix={copy}/build/root")
    assert prepared.status == 0, prepared.stderr
    plain = SOURCE / "build/plain"
    for file in [*plain.rglob("*.o"), *plain.rglob(".dirstamp")]:
        target = copy / "build/release" / file.relative_to(plain)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, target)


class Terminal:
    """Each command gets the variables and the working directory that the one before it left."""

    def __init__(self, directory):
        source = directory / "home/source"
        copy_source(source)
        reuse_objects(source)
        self.saved = directory / "variables"
        self.env = environment({"HOME": source.parent, "PWD": source})

    def type(self, command, prefix=()):
        words = [*prefix, "bash", "-c", f'{{ {command}\n}} && env -0 >"$1"', "bash", self.saved]
        result = run(*words, env=self.env, cwd=self.env["PWD"])
        assert result.status == 0, result.stdout + result.stderr
        self.env = dict(entry.split("=", 1) for entry in self.saved.read_text().split("\0")[:-1])
        return result.stdout


def on_test_hosts(terminal, command):
    with Cluster(2) as cluster:
        return terminal.type(command, cluster.prefix("h1"))


def with_pytorch(terminal, command):
    path = terminal.env["PATH"]
    terminal.env["PATH"] = f"{conda_environment('torch')}/bin:{path}"
    try:
        return terminal.type(command)
    finally:
        terminal.env["PATH"] = path


def during_a_stuck_job(terminal, command):
    """Rank 1 starts the example late. The result is what the command says of this job."""
    directory = Path(terminal.env["PWD"])
    words = ["cclrun", "-n", "2", *sh("[ $RANK = 0 ] || await go; exec ./allreduce")]
    with subprocess.Popen(words, env=terminal.env, cwd=directory, stdin=subprocess.DEVNULL) as job:
        report = rf"^job {job.pid} .*\n(?:rank.*\n)*?rank 0\b.*waiting.*\n(?:rank.*\n)*"
        try:
            wait_until(lambda: run("cclrun", "--status", job.pid, env=terminal.env).status == 0)
            found = wait_until(lambda: re.search(report, terminal.type(command), re.M))
        finally:
            (directory / "go").touch()
    assert job.returncode == 0
    return found[0]


def as_ci_does(_, command):
    """It would call itself. But it is what is running now, and what CI runs."""
    assert f"exec {command}" in (SOURCE / ".ci/run").read_text().splitlines()
    return ""


SURROUNDINGS = {
    "scripts/check": as_ci_does,
    "cclrun -H h1,h2 -ppn 4 ./allreduce": on_test_hosts,
    "cclrun -n 2 python examples/ddp.py": with_pytorch,
    "cclrun --status --stacks": during_a_stuck_job,
}


@pytest.fixture(scope="session")
def own_network():
    """Overrides the one in conftest.py: these commands may have to install packages."""


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    return Terminal(tmp_path_factory.mktemp("readme"))


def test_no_expectation_has_outlived_its_command():
    assert (OUTPUTS.keys() | SURROUNDINGS.keys()) - set(COMMANDS) == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_command(terminal, command):
    output = SURROUNDINGS.get(command, Terminal.type)(terminal, command)
    for pattern in OUTPUTS.get(command, []):
        assert re.search(pattern, output, re.M), f"no line matches {pattern}:\n{output}"
