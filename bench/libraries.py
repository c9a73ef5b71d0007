"""libccl and its peers: how each is installed, compiled against, and launched at its best."""

import json
import re
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from machine import BenchError, note, output_of

SOURCE = Path(__file__).resolve().parents[1]
CCL_ROOT = SOURCE / "build/root"
UNAVAILABLE = 77

# Without these, a library that allocates in each call pays for a fresh mapping each time.
KEEP_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}


class UnavailableError(BenchError):
    """This machine cannot have the library."""


def run_script(name: str, *arguments: str) -> Optional[str]:
    """The output of one of scripts/, or None for what is unavailable. It may talk to the user."""
    done = subprocess.run(
        [SOURCE / "scripts" / name, *arguments], stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode not in (0, UNAVAILABLE):
        raise BenchError(f"scripts/{name} failed")
    return None if done.returncode else done.stdout.strip()


def conda_environment(name: str) -> Optional[Path]:
    directory = run_script("conda-env", name)
    return Path(directory) if directory else None


def comma_list(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))


def read_cells(
    title: str, output: str, ranks: int, cells: Sequence[tuple[str, int]], mean: bool = False
) -> dict[tuple[str, int], float]:
    """The median, or the mean, that loop.c printed for each collective and size."""
    lines = [line.split() for line in output.splitlines()]
    printed = [line for line in lines if line[:1] == ["cell"]]
    times = {(line[1], int(line[2])): float(line[4 if mean else 3]) for line in printed}
    # A launcher that does not match its library starts many jobs of one rank.
    if ["ranks", str(ranks)] not in lines or set(times) != set(cells):
        raise BenchError(f"{title} did not run the job that was asked for:\n{output}")
    return times


@dataclass(frozen=True)
class Placement:
    """The CPU of each rank."""

    cpus: Sequence[int]

    def __str__(self) -> str:
        return f"{len(self.cpus)} ranks on {len(set(self.cpus))} cores"

    @property
    def shares_cores(self) -> bool:
        return len(set(self.cpus)) < len(self.cpus)

    @staticmethod
    def by_cclrun(ranks: int, cores: Sequence[int]) -> "Placement":
        command = [CCL_ROOT / "bin/cclrun", "-n", ranks, "--dry-run", "--json", "true"]
        plan = json.loads(output_of(["taskset", "-c", comma_list(cores), *command]))
        return Placement([rank["cpus"][0] for rank in plan["hosts"][0]["ranks"]])


class Library(ABC):
    """Making one installs it."""

    name: str
    title: str
    backend = "backend_mpi.c"
    can_share_cores = True
    launcher: Path
    compiler: Sequence[str] = ("cc",)
    flags: Sequence[str] = ()

    @abstractmethod
    def options(self, placement: Placement) -> list[str]:
        """The launcher's options for a job on this host."""

    def environment(self, placement: Placement) -> dict[str, str]:
        return {}

    def version(self) -> str:
        number = re.search(r"\d+(\.\d+)+", output_of([self.launcher, "--version"]))
        return number[0] if number else "of unknown version"

    def compile(self, source: str, with_backend: bool = True) -> Path:
        """Links bench/SOURCE with this library, and with its backend."""
        program = SOURCE / "build/bench" / f"{Path(source).stem}-{self.name}"
        program.parent.mkdir(parents=True, exist_ok=True)
        names = [source, self.backend] if with_backend else [source]
        sources = [SOURCE / "bench" / name for name in names]
        options = ["-O3", "-g", "-D_GNU_SOURCE", "-o", str(program)]
        output_of([*self.compiler, *options, *sources, *self.flags, "-lm"])
        return program

    def run(self, placement: Placement, command: Sequence[object]) -> str:
        confine = ["taskset", "-c", comma_list(sorted(set(placement.cpus)))]
        launch = [self.launcher, "-n", len(placement.cpus), *self.options(placement)]
        return output_of([*confine, *launch, *command], KEEP_HEAP | self.environment(placement))


class Ccl(Library):
    name, title, backend = "ccl", "libccl", "backend_ccl.c"

    def __init__(self) -> None:
        self.launcher = CCL_ROOT / "bin/cclrun"
        self.flags = shlex.split(self.pkg_config("--cflags", "--libs"))

    @staticmethod
    def pkg_config(*options: str) -> str:
        return output_of(["pkg-config", *options, CCL_ROOT / "lib/pkgconfig/ccl.pc"]).strip()

    def version(self) -> str:
        return self.pkg_config("--modversion")

    def options(self, placement: Placement) -> list[str]:
        return []

    def environment(self, placement: Placement) -> dict[str, str]:
        # Not a libccl of the user's own environment, which cclrun would leave in place.
        return {"CCL_ROOT": str(CCL_ROOT), "LD_LIBRARY_PATH": str(CCL_ROOT / "lib")}


class CclCxx(Ccl):
    name, title, backend = "ccl-cxx", "libccl C++", "backend_cxx.cpp"

    def __init__(self) -> None:
        super().__init__()
        self.flags = [*self.flags, "-lstdc++"]


class Mpi(Library):
    """From conda-forge, or else from Debian."""

    def __init__(self) -> None:
        if root := conda_environment(self.name):
            self.use_conda(root, headers=root)
            return
        self.use_debian(self.name)

    def root_variables(self) -> dict[str, str]:
        """Those by which it finds its own files, under any launcher."""
        return {}

    def use_debian(self, name: str) -> None:
        run_script("deps", "mpi")
        self.launcher = Path(f"/usr/bin/mpiexec.{name}")
        self.compiler = [f"mpicc.{name}"]
        if not self.launcher.exists():
            raise UnavailableError(f"there is no {self.launcher}")

    def use_conda(self, root: Path, headers: Path) -> None:
        # The environment's mpicc would want conda's own compiler.
        self.launcher = root / "bin/mpiexec"
        self.flags = [f"-I{headers}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-lmpi"]


class OpenMpi(Mpi):
    name, title = "openmpi", "Open MPI"

    def options(self, placement: Placement) -> list[str]:
        # It cannot be told to put several ranks on one CPU; the programs pin themselves.
        return ["--oversubscribe", "--bind-to", "none"]

    def environment(self, placement: Placement) -> dict[str, str]:
        return {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_mpi_yield_when_idle": str(int(placement.shares_cores)),
            "UCX_MEM_EVENTS": "no",
        }


class DebianOpenMpi(OpenMpi):
    name, title = "debian-openmpi", "Debian's Open MPI"

    def __init__(self) -> None:
        self.use_debian("openmpi")


class Mpich(Mpi):
    name, title = "mpich", "MPICH"
    can_share_cores = False  # it only spins, so each step takes a time slice

    def options(self, placement: Placement) -> list[str]:
        return ["-bind-to", f"user:{comma_list(placement.cpus)}"]

    def environment(self, placement: Placement) -> dict[str, str]:
        return {"UCX_MEM_EVENTS": "no"}


class IntelMpi(Mpi):
    name, title = "impi", "Intel MPI"

    def __init__(self) -> None:
        # Its package has no headers, and its ABI is MPICH's.
        if not (root := conda_environment("impi")) or not (headers := conda_environment("mpich")):
            raise UnavailableError("only conda-forge has it")
        self.root = root
        self.use_conda(root, headers)

    def root_variables(self) -> dict[str, str]:
        return {"I_MPI_ROOT": str(self.root)}

    def options(self, placement: Placement) -> list[str]:
        return []

    def environment(self, placement: Placement) -> dict[str, str]:
        settings = self.root_variables() | {
            "I_MPI_FABRICS": "shm",
            "I_MPI_PIN_PROCESSOR_LIST": comma_list(placement.cpus),
        }
        if placement.shares_cores:
            settings |= {"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"}
        return settings


LIBRARIES: dict[str, type[Library]] = {
    "ccl": Ccl,
    "openmpi": OpenMpi,
    "mpich": Mpich,
    "impi": IntelMpi,
}


def install(names: Sequence[str]) -> list[Library]:
    """Builds ccl, and returns those of the named libraries that this machine can have."""
    run_script("build")
    libraries = []
    for name, make in LIBRARIES.items():
        try:
            if name in names:
                libraries.append(make())
        except UnavailableError as reason:
            note(f"{make.title} is left out: {reason}.")
    if not libraries:
        raise BenchError("no library is left to time")
    return libraries
