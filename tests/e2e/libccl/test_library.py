"""The installed library, as programs compile against it and load it."""

import re

import pytest
from harness import ROOT, SANITIZED, cclrun, run
from jobs import world_lines

LIBRARY = ROOT / "lib/libccl.so.2"
DEVICE_API = [
    "onecclDevCommCreate",
    "onecclDevCommDestroy",
    "onecclGetPeerDevicePointer",
    "onecclGetLsaDevicePointer",
    "onecclGetLocalDevicePointer",
]
ADDED_IN_0_2 = [
    *DEVICE_API,
    "cclCommLastAlgorithm",
    "cclCommListSurvivors",
    "cclCommShrink",
    "cclGetUniqueIdWithFlags",
    "cclGetUniqueIdAt",
    "cclStreamDependOn",
    "cclStreamExpire",
    "cclStreamSetCallWait",
    "cclSendTagged",
    "cclRecvTagged",
]


@pytest.mark.parametrize("size", [1, 2, 3, 8, 40])
def test_ranks_connect_through_pmix(build, size):
    assert sorted(cclrun("-n", size, build("world")).ok().splitlines()) == world_lines(size)


def test_without_a_launcher_the_job_is_one_rank(build):
    assert run(build("world"), env={"LD_LIBRARY_PATH": LIBRARY.parent}).ok() == "0 of 1: 0 1\n"


def test_a_limit_on_file_size_is_an_error_and_not_a_signal(build):
    result = cclrun("-n", 1, "sh", "-c", 'ulimit -f 100; exec "$0"', build("world"))
    assert result.status == 1
    assert "raise it with `ulimit -f`" in result.stderr


def test_the_declared_functions_and_no_others_are_exported():
    headers = "".join((ROOT / "include" / name).read_text() for name in ("ccl.h", "oneapi/ccl.h"))
    declared = re.findall(r"^[a-z][\w ]* \*?((?:one)?ccl\w+)\(", headers, re.MULTILINE)
    symbols = [
        line.split() for line in run("nm", "-D", "--defined-only", LIBRARY).ok().splitlines()
    ]
    exported = [name for _, kind, name in symbols if kind != "A"]
    versions = dict.fromkeys(declared, "CCL_0.1") | dict.fromkeys(ADDED_IN_0_2, "CCL_0.2")
    assert sorted(exported) == sorted(f"{name}@@{versions[name]}" for name in declared)


def test_the_device_api_says_that_it_is_not_implemented(build):
    result = cclrun("-n", 1, build("device_api"))
    assert result.status == 0, result.stderr
    assert re.findall(r"^12 .* (\w+) is not implemented", result.stdout, re.M) == DEVICE_API
    assert re.findall(r"(\w+) is not implemented", result.stderr) == DEVICE_API


def test_the_library_needs_the_c_library_alone():
    needed = re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", run("readelf", "-d", LIBRARY).ok())
    allowed = {"c", "dl", "pthread", "ld"} | ({"asan", "ubsan", "tsan"} if SANITIZED else set())
    assert "c" in needed
    assert set(needed) <= allowed


@pytest.mark.parametrize("header", ["ccl.h", "oneapi/ccl.h"])
@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "g++ -xc++ -std=c++11"])
def test_the_headers_are_strict_c_and_cxx(header, compiler):
    strict = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    source = f"#include <{header}>\nonecclConfig_t config = ONECCL_CONFIG_INITIALIZER;\n"
    run(*compiler.split(), *strict, "-I", ROOT / "include", "-", input=source).ok()
