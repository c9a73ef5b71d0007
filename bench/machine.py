"""The machine that a benchmark runs on: its cores, its description, and running commands on it."""

import contextlib
import ctypes
import fcntl
import os
import platform
import re
import shlex
import socket
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

CLONE_NEWUTS, CLONE_NEWUSER, CLONE_NEWNET = 0x04000000, 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


class BenchError(Exception):
    """Ends a benchmark with its text."""


def note(text: str) -> None:
    """Progress goes to stderr, so that stdout is only the report."""
    print(text, file=sys.stderr, flush=True)


def output_of(command: Sequence[object], env: Mapping[str, str] = {}, timeout: float = 900) -> str:
    """Runs a command that must succeed, with `env` added to our environment."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # unlike SIGKILL, this lets a launcher end its ranks
            raise BenchError(f"{shlex.join(words)} did not end in {timeout} s") from None
    if process.returncode:
        raise BenchError(f"{shlex.join(words)} failed:\n{output}{errors}".rstrip())
    return output


def cores() -> list[int]:
    """One CPU of each core that this process may use."""
    first_of_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        first_of_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(first_of_core.values())


@contextlib.contextmanager
def keep_busy(cpus: Iterable[int]) -> Iterator[None]:
    """Meanwhile a process computes on each of these CPUs."""
    loop = ["setpriv", "--pdeathsig", "KILL", "sh", "-c", "while :; do :; done"]
    with contextlib.ExitStack() as stack:
        for cpu in cpus:
            process = stack.enter_context(subprocess.Popen(["taskset", "-c", str(cpu), *loop]))
            stack.callback(process.kill)
        yield


def describe() -> str:
    facts = dict(re.findall(r"^\s*(.+?):\s+(.*)$", output_of(["lscpu"], {"LC_ALL": "C"}), re.M))
    parts = [facts.get("Model name", platform.machine()), f"{len(cores())} cores"]
    flags = facts.get("Flags", "").split()
    parts += ["AVX-512"] if "avx512f" in flags else ["AVX2"] if "avx2" in flags else []
    for level in ("L2", "L3"):
        if size := facts.get(f"{level} cache") or facts.get(level):
            parts.append(f"{level} {size}")
    if "Hypervisor vendor" in facts:
        parts.append(f"{facts['Hypervisor vendor']} guest")
    return ", ".join([*parts, f"Linux {platform.release().split('-')[0]}"])


def isolate() -> None:
    """Leaves this process a host named localhost, with only loopback.

    The peers then spend no time on name look-ups or on probing networks.
    """
    uid, gid = os.geteuid(), os.getegid()
    try:
        # Some systems grant the namespaces but no rights in them, and there is no way back out.
        output_of(["unshare", "-rnu" if uid else "-nu", "hostname", "localhost"])
    except (BenchError, OSError):
        note("Namespaces are not allowed here, so the libraries see this host's networks.")
        return
    flags = CLONE_NEWNET | CLONE_NEWUTS | (CLONE_NEWUSER if uid else 0)
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise BenchError(f"unshare: {os.strerror(ctypes.get_errno())}")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    socket.sethostname("localhost")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
