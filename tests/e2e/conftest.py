"""Fixtures for the end-to-end tests, which `make check-installed` runs on an installed tree."""

import collections
import fcntl
import functools
import os
import shlex
import zlib

import leaks
import network
import pytest
from cluster import Cluster
from harness import PROGRAMS, ROOT, SANITIZED, run
from mpis import compiler_and_flags

collect_ignore = [] if SANITIZED else ["libccl/test_leaks.py"]


@pytest.fixture(scope="session", autouse=True)
def own_network():
    if network.can_isolate():
        network.isolate()


@pytest.fixture(scope="session")
def shared(tmp_path_factory, worker_id):
    """A directory that all workers share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(autouse=True)
def exclusion(request, shared):
    """A readers-writer lock. A test that waits to run alone holds `queue`, so no other starts."""
    mode = fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH
    with (shared / "queue").open("w") as queue, (shared / "running").open("w") as running:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(running, mode)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield


@pytest.fixture(autouse=True)
def leak_suppressions(request, monkeypatch):
    monkeypatch.setattr(leaks, "across_hosts", "cluster" in request.fixturenames)


@pytest.fixture(scope="session")
def compile_once(shared):
    """compile_once("NAME", WORD...) runs a compiler. All workers share the program."""

    def compile_program(name, *command):
        directory = shared / f"program-{zlib.crc32(repr(command).encode()):08x}"
        directory.mkdir(exist_ok=True)
        with (directory / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (directory / name).exists():
                run(*command, "-o", directory / "output").ok()
                (directory / "output").rename(directory / name)
        return directory / name

    return compile_program


@pytest.fixture(scope="session")
def build(compile_once):
    """build("NAME") compiles programs/NAME.c as a user would: with pkg-config and no run path."""
    env = {"PKG_CONFIG_PATH": ROOT / "lib/pkgconfig"}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "ccl", env=env).ok())
    compiler = shlex.split(os.environ["CCLTEST_CC"] + " " + os.environ["CCLTEST_CFLAGS"])
    compiler += ["-O1", "-g", "-D_GNU_SOURCE", "-pthread"]

    def compile_program(name, source_directory=PROGRAMS, more_flags=()):
        return compile_once(name, *compiler, source_directory / f"{name}.c", *flags, *more_flags)

    return compile_program


@pytest.fixture(scope="session")
def build_with(compile_once):
    """build_with("mpich", "NAME") compiles programs/NAME.c against an MPI, or against "pmix"."""

    @functools.cache
    def compile_program(library, name, *more_flags):
        compiler, flags = compiler_and_flags(library)
        return compile_once(name, *compiler, PROGRAMS / f"{name}.c", *flags, *more_flags)

    return compile_program


@pytest.fixture(scope="session")
def cluster():
    """The hosts h1 to h4, of this worker alone. A test leaves them as it found them."""
    with Cluster(4) as hosts:
        yield hosts


@pytest.fixture(scope="session")
def slurm(cluster):
    """The same hosts, as Slurm's nodes."""
    cluster.start_slurm()
    return cluster


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    """The test and the programs that it starts work in an empty directory."""
    monkeypatch.chdir(tmp_path)


def pytest_xdist_auto_num_workers():
    """The tests mostly wait. Without network namespaces they must run one at a time."""
    return min(3 * len(os.sched_getaffinity(0)), 12) if network.can_isolate() else 0


def pytest_collection_modifyitems(config, items):
    """Slow tests start first, so that those which run alone seldom have to wait for one."""
    slow, alone = (
        {item.path for item in items if item.get_closest_marker(name)} for name in ("slow", "alone")
    )
    items.sort(key=lambda item: (item.path in alone) - (item.path in slow))
    if SANITIZED:
        # The cases of one test mostly run the same code, and all have run without sanitizers.
        cases = collections.Counter()
        left_out = []
        for item in items:
            cases[test := item.nodeid.partition("[")[0]] += 1
            is_repeat = cases[test] > 1 and item.path.name != "test_leaks.py"
            if item.get_closest_marker("unsanitized") or is_repeat:
                left_out.append(item)
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
