"""Test hosts from tests/cluster, and how each library runs a job across them over TCP."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from launchers import Command
from libraries import (
    KEEP_HEAP,
    SOURCE,
    Ccl,
    DebianOpenMpi,
    Library,
    Mpich,
    OpenMpi,
    Placement,
    comma_list,
)
from machine import output_of

SCRIPT = SOURCE / "tests/cluster"

UCX = {"UCX_TLS": "tcp,sm,self", "UCX_NET_DEVICES": "eth0"}

# Each way has shared memory within a host, and TCP between hosts. libccl needs to be told nothing.
TRANSPORTS: Mapping[type[Library], Mapping[str, Mapping[str, str]]] = {
    Ccl: {"": {}},
    OpenMpi: {
        "ob1": {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "eth0"},
        "UCX": UCX
        | {
            "OMPI_MCA_pml": "ucx",
            "OMPI_MCA_btl": "self",
            "OMPI_MCA_pml_ucx_tls": "any",
            "OMPI_MCA_pml_ucx_devices": "any",
        },
    },
    Mpich: {
        "UCX": UCX | {"MPIR_CVAR_CH4_NETMOD": "ucx"},
        "OFI": {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"},
    },
}

# MPICH cannot yield a core, but it can sleep after a few idle polls. Its transports then do alike.
NAP = {
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "4",
}


def transports(library: Library, placement: Placement) -> Mapping[str, Mapping[str, str]]:
    if isinstance(library, DebianOpenMpi):
        return {"ob1": TRANSPORTS[OpenMpi]["ob1"]}
    if isinstance(library, Mpich) and placement.shares_cores:
        return {"OFI": {**TRANSPORTS[Mpich]["OFI"], **NAP}}
    return next(ways for kind, ways in TRANSPORTS.items() if isinstance(library, kind))


@dataclass(frozen=True)
class Hosts:
    directory: Path
    cpus: Sequence[Sequence[int]]  # of each host

    @property
    def names(self) -> list[str]:
        return [f"h{number}" for number in range(1, len(self.cpus) + 1)]

    def bytes_sent(self) -> list[int]:
        return [int(output_of([SCRIPT, "sent", self.directory, name])) for name in self.names]

    def delay(self, milliseconds: int) -> None:
        output_of([SCRIPT, "delay", self.directory, milliseconds])

    def place(self, ranks_per_host: int) -> Placement:
        return Placement([own[i % len(own)] for own in self.cpus for i in range(ranks_per_host)])

    def command(
        self,
        library: Library,
        ranks_per_host: int,
        program: Sequence[object],
        settings: Mapping[str, str] = {},
    ) -> Command:
        """With the launcher on the first host. The peers do not pin: timed programs do that."""
        placement = self.place(ranks_per_host)
        env = {**KEEP_HEAP, **library.environment(placement), **settings}
        options: list[object] = ["-hosts", ",".join(self.names), "-ppn", ranks_per_host]
        if isinstance(library, OpenMpi):
            slots = ",".join(f"{name}:{ranks_per_host}" for name in self.names)
            options = ["--host", slots, *library.options(placement)]
            options += ["--prefix", library.launcher.parents[1]]
            options += [word for name in env for word in ("-x", name)]
        return Command(
            [SCRIPT, "run", self.directory, "h1", library.launcher, *options, *program], env
        )


@contextlib.contextmanager
def make_hosts(cpus: Sequence[Sequence[int]]) -> Iterator[Hosts]:
    """One host for each set of CPUs."""
    options = ["--owner", os.getpid(), "--cpus", "/".join(map(comma_list, cpus))]
    directory = Path(output_of([SCRIPT, "up", len(cpus), *options]).strip())
    try:
        yield Hosts(directory, cpus)
    finally:
        output_of([SCRIPT, "down", directory])
