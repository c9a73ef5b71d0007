"""The logs that programs/survivor.c writes in the working directory."""

import contextlib
import os
import signal
from pathlib import Path

from harness import wait_until


def log_of(rank):
    path = Path(f"log.{rank}")
    return path.read_text().splitlines() if path.exists() else []


def await_start(size):
    """Returns the ranks' pids."""
    wait_until(lambda: all(len(log_of(rank)) > 1 for rank in range(size)))
    return [int(log_of(rank)[0]) for rank in range(size)]


def kill(*pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def kill_host(cluster, host):
    """As if it had crashed, but that its kernel still answers."""
    kill(*sorted(cluster.processes(host)))


def stop():
    Path("stop").touch()


def exclude_rank_1_and_wake_it_last(job, size):
    """It is stopped until the others have shrunk and ended. Returns the job's result."""
    stopped = await_start(size)[1]
    os.kill(stopped, signal.SIGSTOP)
    stop()
    job.read_until("cclrun: waiting for rank 1, which a shrink has left out", job.stderr)
    Path("exclude").unlink()
    os.kill(stopped, signal.SIGCONT)
    return job.result()


def finishers(size):
    """The ranks that have ended, which must be one communicator's. All must have agreed on it."""
    logs = [log_of(rank) for rank in range(size)]
    members = {}
    for log in logs:
        for shrinks, mask in (line.split() for line in log[1:] if line[0].isdigit()):
            assert members.setdefault(shrinks, mask) == mask, logs
    ended = {rank for rank, log in enumerate(logs) if log[-1] == "end"}
    for rank in ended:
        assert int(logs[rank][-2].split()[1]) == sum(1 << each for each in ended), logs
    return ended
