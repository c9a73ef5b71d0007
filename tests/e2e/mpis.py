"""The MPI libraries that the tests use, and how to compile against each, or against PMIx."""

import os
import shlex
import shutil
import subprocess

import pytest
from conda import conda_environment

MPIS = [
    "debian-openmpi",
    "debian-mpich",
    pytest.param("openmpi", marks=pytest.mark.unsanitized),
    "mpich",
    "impi",
]


def installed(name):
    return shutil.which(name) or pytest.skip(f"there is no {name}; scripts/deps mpi installs it")


def compiler_and_flags(library):
    compiler = shlex.split(os.environ["CCLTEST_CC"])
    if library == "pmix":
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "pmix"], text=True)
        return compiler, shlex.split(flags)
    if library.startswith("debian-"):
        return [installed("mpicc." + library.removeprefix("debian-"))], []
    # An environment's mpicc would want conda's compiler. Intel MPI has MPICH's ABI and no headers.
    root = conda_environment(library)
    headers = conda_environment("mpich") if library == "impi" else root
    return compiler, [f"-I{headers}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-lmpi"]
