"""The shape of the source tree: which directory may include which, and how large one may grow."""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import SOURCE

pytestmark = pytest.mark.unsanitized

# Each row is a stack of layers, from the top. A directory may include those of the layers below it.
STACKS = [
    ["launcher info", "runtime affinity", "wire driver", "base"],
    ["api", "bootstrap stream", "coll", "shm ofi reduce device", "wire driver", "base"],
    ["bench", "driver", "base"],
    ["include"],
]

EXCEPTIONS = {
    ("driver/pmi", "wire"),  # the PMI-1 client shares the server's line format
    ("info/doctor", "ofi"),  # the doctor tests a fabric with the endpoints that a job would use
}

MAX_C_FILES = 20
PRODUCT = [SOURCE / "src", SOURCE / "libccl"]
UNMIRRORED = {"e2e", "fuzz", "level_zero", "rdma", "support"}


def resolve(header, includer):
    """The header's path from src/ or libccl/, or None if it is not below them."""
    for start in (includer.parent, *PRODUCT):
        if (path := (start / header).resolve()).is_file():
            return next((path.relative_to(r) for r in PRODUCT if path.is_relative_to(r)), None)
    return None


@pytest.fixture(scope="module")
def includes():
    """Each (file, header) in two different directories, as paths from src/ or libccl/."""
    found = []
    for root in PRODUCT:
        for path in root.glob("*/**/*.[ch]"):
            file, text = path.relative_to(root), path.read_text(encoding="utf-8")
            for name in re.findall(r'^#\s*include ["<](.*?)[">]', text, re.M):
                header = resolve(name, path)
                if header and header.parent != file.parent and header.parts[0] != "include":
                    found.append((file, header))
    assert found
    return found


def test_includes_point_down_the_layers(includes):
    allowed = defaultdict(set)
    for stack in STACKS:
        for depth, layer in enumerate(stack):
            for name in layer.split():
                allowed[name] |= {name, *" ".join(stack[depth + 1 :]).split()}
    tops = {path.relative_to(root).parts[0] for root in PRODUCT for path in root.glob("*/**/*.h")}
    assert tops == set(allowed)

    upward = {
        (str(file.parent), header.parts[0]): f"{file} includes {header}"
        for file, header in includes
        if header.parts[0] not in allowed[file.parts[0]]
    }
    assert set(upward) == EXCEPTIONS, upward


def test_the_cxx_api_includes_only_the_public_c_headers():
    cxx, public = SOURCE / "cxx", SOURCE / "libccl/include"
    files = [path for path in cxx.rglob("*") if path.suffix in (".c", ".h", ".cpp", ".hpp")]
    reached = set()
    for path in files:
        for name in re.findall(r'^#\s*include ["<](.*?)[">]', path.read_text("utf-8"), re.M):
            starts = (path.parent, cxx / "include", public, *PRODUCT, SOURCE)
            found = [(start / name).resolve() for start in starts if (start / name).is_file()]
            reached.update(header for header in found[:1] if not header.is_relative_to(cxx))
    assert public / "ccl.h" in reached
    assert [header for header in reached if not header.is_relative_to(public)] == []


def siblings(one, other):
    """Two directories' ancestors just below where their paths part, or the directories."""
    depth = 1
    while one.parts[:depth] == other.parts[:depth]:
        depth += 1
    return Path(*one.parts[:depth]), Path(*other.parts[:depth])


def find_cycle(includes):
    """The includes of a cycle among one directory's own files and its subdirectories' trees."""
    examples = {siblings(file.parent, header.parent): (file, header) for file, header in includes}
    sorter = graphlib.TopologicalSorter()
    for user, used in examples:
        sorter.add(used, user)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        return ["{} includes {}".format(*examples[edge]) for edge in zip(cycle, cycle[1:])]
    return []


def test_directories_form_no_cycle(includes):
    assert find_cycle(includes) == []


@pytest.mark.parametrize(
    ("pairs", "length"),
    [
        ("a/x.c a/b/y.h, a/b/y.c a/x.h", 2),
        ("a/b/x.c a/c/y.h, a/c/y.c a/d/z.h, a/d/z.c a/b/x.h", 3),
        ("a/b/c/x.c a/d/y.h, a/d/y.c a/b/e/z.h", 2),
        ("a/x.c a/b/y.h, a/b/y.c a/c/z.h, a/x.c a/c/z.h", 0),
    ],
)
def test_a_cycle_is_found_at_any_depth(pairs, length):
    assert len(find_cycle([map(Path, pair.split()) for pair in pairs.split(",")])) == length


def test_no_directory_has_too_many_files():
    counts = Counter(path.parent for root in PRODUCT for path in root.rglob("*.c"))
    assert {directory: n for directory, n in counts.items() if n > MAX_C_FILES} == {}


def test_the_check_suites_mirror_the_product():
    tests = SOURCE / "tests"
    strays = [
        directory
        for directory in {path.parent.relative_to(tests) for path in tests.glob("*/**/*.c")}
        if directory.parts[0] not in UNMIRRORED
        and not (SOURCE / ("" if directory.parts[0] == "libccl" else "src") / directory).is_dir()
    ]
    assert strays == []
