"""The installed manual agrees with the code: its functions, options and variables."""

import os
import re
import shlex

import pytest
from harness import ROOT, SOURCE, cclrun, environment, run

pytestmark = pytest.mark.unsanitized
MAN = ROOT / "share/man"

# Their lists are of variables that are withheld from another program, or set for one.
FILTERS = ["inheritance.c", "ld_trace.c", "pmix_probe.c", "pmix_service.c", "ssh.c", "slurm_step.c"]
# LC_ALL is only set, for a debugger.
NOT_VARIABLES = re.compile(r"LC_ALL$|ZE_RESULT_|ERROR_|OUT_OF$|PCI_BUS_ID$|PREMUL_SUM$")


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


def source(name):
    return (SOURCE / name).read_text(encoding="utf-8")


def section(page, title):
    return re.search(rf"^\.Sh {title}\n(.*?)^\.Sh", (MAN / page).read_text(), re.M | re.S)[1]


def options_in_table(program):
    path = {
        "cclrun": "src/launcher/cli/option_table.c",
        "ccl-info": "src/info/options.c",
        "ccl-bench": "src/bench/options.c",
    }[program]
    rows = re.findall(r'^    \{\{(".*?")\}', source(path), re.M | re.S)
    return set(re.findall(r'"(.*?)"', " ".join(rows)))


def test_other_launchers_words_are_listed_unless_they_are_refused():
    rows = re.findall(
        r'^    \{\{(".*?")\}(.*?)\},$',
        source("src/launcher/cli/dialect.c") + source("src/launcher/cli/dialect_variables.c"),
        re.M | re.S,
    )
    words = {
        word
        for names, rest in rows
        if "REFUSED" not in rest
        for word in re.findall(r'"(.*?)"', names)
    }
    text = section("man1/cclrun.1", "OTHER LAUNCHERS")
    assert {"-N", "HYDRA_HOST_FILE"} <= words
    assert (
        words - {f"-{name}" for name in re.findall(r"\bFl \\?(\S+)", text)} - variables_in(text)
        == set()
    )


@pytest.mark.parametrize(
    ("program", "title"),
    [("cclrun", "OPTIONS"), ("ccl-info", "DESCRIPTION"), ("ccl-bench", "DESCRIPTION")],
)
def test_the_options_are_those_of_the_table_and_of_the_help(program, title):
    items = re.findall(r"^\.It Fl .*", section(f"man1/{program}.1", title), re.M)
    described = {f"-{name}" for name in re.findall(r"\bFl \\?(\S+)", " ".join(items))}
    assert described == options_in_table(program)
    forms = re.findall(r"^ +(-[\w-]+(?:, -[\w-]+)*)", run(ROOT / "bin" / program, "-h").ok(), re.M)
    assert set(", ".join(forms).split(", ")) == described


def variables_in(text):
    """The names that follow Ev in the text of a page."""
    lists = re.findall(r"\bEv (\S+(?: , (?![A-Z][a-z] )\S+)*)", text)
    return {name for names in lists for name in names.split(" , ")}


def test_the_variables_of_a_rank_are_those_that_cclrun_sets():
    listed = variables_in(section("man1/cclrun.1", "ENVIRONMENT").split("\n.Bl ", 1)[1])
    seen = {entry.split("=")[0] for entry in cclrun("-n", 1, "env", "-0").ok().split("\0")[:-1]}
    seen = {re.sub("^PMIX_.*", "PMIX_...", name) for name in seen - set(environment())}

    # The table also has those that need a GPU, a NIC, Slurm, other hosts or an option.
    table = source("src/runtime/rank_variables.c")
    names = set(re.findall(r'"([A-Z][A-Z_]\w+)(?:=\w+)?"', table))
    names -= {"SLURM_JOB_ID", "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES"}
    names |= {f"CCL_{name}" for name in re.findall(r"\[SETTING_(\w+)\]", table)}
    assert listed == seen | names


def test_the_pages_name_the_variables_that_the_code_does():
    patterns = ["src/**/*.[ch]", "libccl/**/*.[ch]", "cxx/*.[ch]pp", "python/**/*.py"]
    read, mentioned = set(), set(re.findall(r"\w+", source("etc/variables.def")))
    for path in (path for pattern in patterns for path in SOURCE.glob(pattern)):
        text = source(path)
        mentioned |= set(re.findall(r'"([A-Z]\w+)[="]', text))
        read |= set(re.findall(r'(?:getenv|environ\.get|environment_find)\([^"()]*"(\w+)"', text))
        if path.name not in FILTERS:
            read |= set(re.findall(r'"([A-Z][A-Z0-9]*_[A-Z0-9_]+)"', text))
    defaults = {name.lstrip("-").upper().replace("-", "_") for name in options_in_table("cclrun")}
    mentioned |= {f"CCLRUN_{name}" for name in defaults}
    read -= {f"CCLRUN_{name}" for name in defaults}  # cclrun(1) gives the rule for these

    described = variables_in("".join(page.read_text() for page in MAN.glob("man?/*")))
    assert {"TERM", "CCL_ROOT", "SLURM_PTY_PORT"} <= read
    assert {name for name in read - described if not NOT_VARIABLES.match(name)} == set()
    assert described - mentioned == {"PMIX_..."}
