"""The installed manual of libccl agrees with the library, its headers and its settings."""

import os
import re
import shlex

from harness import ROOT, SOURCE, run

MAN = ROOT / "share/man"


def declarations(page):
    """Each function of the page's SYNOPSIS, as C."""
    found = re.findall(r"^\.Ft (.*)\n\.Fo (\w+)\n((?:\.Fa .*\n)+)\.Fc$", page.read_text(), re.M)
    return {
        name: f"{result} {name}({', '.join(shlex.split(arguments.replace('.Fa', '')))});"
        for result, name, arguments in found
    }


def test_the_pages_are_those_of_the_exported_functions():
    symbols = run("nm", "--dynamic", "--defined-only", ROOT / "lib/libccl.so.2").ok()
    exported = set(re.findall(r" T (\w+)", symbols))
    assert {page.stem for page in MAN.glob("man3/*.3")} == exported
    assert "onecclAllReduce" in exported
    for name in exported:
        assert name in declarations(MAN / f"man3/{name}.3")


def test_each_synopsis_agrees_with_the_headers():
    lines = {line for page in MAN.glob("man3/*.3") for line in declarations(page).values()}
    assert lines
    compiler = [*shlex.split(os.environ["CCLTEST_CC"]), "-fsyntax-only", f"-I{ROOT}/include"]
    run(*compiler, "-xc", "-", input="\n".join(["#include <ccl.h>", *lines, ""])).ok()


def test_references_to_our_own_pages_lead_somewhere():
    text = "".join(page.read_text() for page in MAN.glob("man?/*"))
    references = set(re.findall(r"\bXr ((?:one)?ccl\S*) (\d)", text))
    assert references
    assert [name for name, n in references if not (MAN / f"man{n}/{name}.{n}").exists()] == []


def test_the_overview_names_each_family_of_calls():
    listed = re.findall(r"^\.It Xr (\w+) 3$", (MAN / "man7/ccl.7").read_text(), re.M)
    assert set(listed) == {page.stem for page in MAN.glob("man3/*.3") if not page.is_symlink()}


def test_each_setting_is_described_with_its_default_and_choices():
    table = (SOURCE / "src/base/settings.c").read_text()
    rows = re.findall(r'\{"(CCL_\w+)",\s+SETTING_IS_\w+,\s+(?:NULL|"(.*?)"),(.*?)\},', table, re.S)
    assert len(rows) == len(re.findall(r"\[SETTING_\w+\] =\s+\{", table)) - 1  # the array's own

    page = (MAN / "man7/ccl-env.7").read_text()
    entries = dict(re.findall(r"^\.It Ev (\w+)(.*?)(?=^\.It|^\.El)", page, re.M | re.S))
    assert set(entries) == {name for name, _, _ in rows}
    for name, default, rest in rows:
        stated = f"The default is\n.Li {default} .\n" if default else "It is unset by default.\n"
        assert stated in entries[name]
        if choices := re.search(r'\.choices = "(.*?)"', rest):
            assert f"Cm {choices[1].replace('|', ' | ')}\n" in entries[name]
