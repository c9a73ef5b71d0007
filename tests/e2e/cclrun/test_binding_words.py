"""Other launchers' words for mapping and binding, and the placement that they lead to."""

import json
import re
import shlex
import shutil

import pytest
from harness import cclrun, run
from placement import parse_cpu_list

# Core N has the CPUs N and N+8.
SMT = "package:2 numa:2 l3:1 core:2 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"
PLAIN = "package:2 numa:2 l3:1 core:2 pu:1"


def split(line):
    """The variables that begin the line, and its options."""
    words, variables = shlex.split(line), {}
    while re.match(r"\w+=", words[0]):
        name, value = words.pop(0).split("=", 1)
        variables[name] = value
    return variables, words


def hosts_of(topology, line):
    variables, options = split(line)
    result = cclrun("--dry-run", "--json", "--topology", topology, *options, env=variables)
    assert result.status == 0, result.stderr
    return json.loads(result.stdout)["hosts"]


def ranks_of(topology, line):
    (host,) = hosts_of(topology, line)
    return host["ranks"]


@pytest.mark.parametrize(
    ("topology", "line", "cpus"),
    [
        (PLAIN, "-np 2 -bind-to none -map-by slot", "0-7 0-7"),
        (PLAIN, "-n 2 --map-by :OVERSUBSCRIBE", "0-3 4-7"),
        (PLAIN, "-n 3 --map-by core", "0 1 2"),
        (PLAIN, "-n 4 --map-by socket", "0-1 4-5 2-3 6-7"),
        (PLAIN, "-n 4 --map-by package --bind-to socket", "0-3 4-7 0-3 4-7"),
        (PLAIN, "-n 3 --map-by NUMA:pe=1", "0 2 4"),
        (PLAIN, "-n 2 --map-by slot:PE=3", "0-2 3-5"),
        (PLAIN, "--map-by ppr:3:node:PE=2,oversubscribe", "0-1 2-3 4-5"),
        (PLAIN, "--map-by ppr:2:socket --bind-to core", "0 1 4 5"),
        (PLAIN, "--npersocket 2", "0-1 2-3 4-5 6-7"),
        (SMT, "-n 2 --map-by slot:PE=2:HWTCPUS", "0,8 1,9"),
        (PLAIN, "-n 2 --bind-to core:overload-allowed", "0 1"),
        (PLAIN, "-n 2 --bind-to l3cache", "0-1 2-3"),
        (SMT, "-n 2 --use-hwthread-cpus --map-by slot:PE=2", "0,8 1,9"),
        (PLAIN, "-n 2 --use-hwthread-cpus", "0-3 4-7"),
        (PLAIN, "--rank-by core --map-by ppr:2:socket:PE=1", "0 1 4 5"),
        (PLAIN, "OMPI_MCA_rmaps_base_mapping_policy=core -n 2 --map-by slot", "0-3 4-7"),
        (PLAIN, "-n 2 -bind-to core:3", "0-2 3-5"),
        (SMT, "-n 2 -bind-to rr", "0 1"),
        (PLAIN, "-n 3 -bind-to user:0+2,7", "0,2 7 0,2"),
        (SMT, "--np 2 -ppn 2 --cpu-bind list:4-5:12-13", "4-5 12-13"),
        (SMT, "-n 2 --cpu-bind=verbose,list:0,1:2,3 --depth=8", "0-1 2-3"),
        (SMT, "-n 3 --depth 4 --cpu-bind depth", "0-3 4-7 8-11"),
        (SMT, "-n 2 --cpu-bind depth -d 2", "0-1 2-3"),
        (PLAIN, "-n 2 -d 4 --cpu-bind numa", "0-1 2-3"),
        (PLAIN, "-n 2 --cpu-bind none -d 8", "0-7 0-7"),
        (PLAIN, "-n 2 --cpu-bind mask:0x3:0xc0", "0-1 6-7"),
        (PLAIN, "-n 3 --cpu-bind=map_cpu:7*2,0x1", "7 7 1"),
        (PLAIN, "-n 2 --cpu-bind=mask_cpu:f0,0x0F,verbose", "4-7 0-3"),
        (SMT, "-n 2 --cpus-per-task 4 --cpu-bind=cores", "0-1,8-9 2-3,10-11"),
        (PLAIN, "I_MPI_PIN_DOMAIN=[0x2,0x1] -n 2", "1 0"),
        (PLAIN, "-genv I_MPI_PIN_DOMAIN socket -n 3", "0-3 4-7 0-3"),
        (SMT, "I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 -n 2", "0,8 1,9"),
        (SMT, "I_MPI_PIN_DOMAIN=2:platform -n 2", "0-1 2-3"),
        (PLAIN, "I_MPI_PIN=off I_MPI_PIN_DOMAIN=core -n 2", "0-7 0-7"),
        (PLAIN, "I_MPI_PIN_PROCESSOR_LIST=5-6,0 -n 3", "5 6 0"),
        (PLAIN, "I_MPI_PIN_DOMAIN=[1,2] -n 2 --bind-to numa", "0-1 2-3"),
        (PLAIN, "I_MPI_PIN=0 CCLRUN_CPUS_PER_RANK=1 -n 1", "0"),
        (PLAIN, "OMPI_MCA_hwloc_base_binding_policy=none -n 2", "0-7 0-7"),
        (PLAIN, "--mca hwloc_base_binding_policy core -n 2 --map-by socket", "0 4"),
        (PLAIN, "OMPI_MCA_rmaps_base_mapping_policy=ppr:1:numa --bind-to core", "0 2 4 6"),
    ],
)
def test_the_words_place_the_ranks(topology, line, cpus):
    expected = [parse_cpu_list(part) for part in cpus.split()]
    assert [rank["cpus"] for rank in ranks_of(topology, line)] == expected


def test_mapping_by_node_alternates_the_hosts():
    hosts = hosts_of(PLAIN, "-H a:2,b:2 -n 4 --map-by node")
    assert [[rank["rank"] for rank in host["ranks"]] for host in hosts] == [[0, 2], [1, 3]]


@pytest.mark.parametrize(
    ("word", "nodes"),
    [
        ("list:3:0", [[3], [0]]),
        ("verbose,local", [[0, 1], [2, 3]]),
        ("map_mem:2*2", [[2], [2]]),
        ("mask_mem:0x3,8", [[0, 1], [3]]),
        ("no", [[], []]),
        ("local --mem-bind=verbose", [[0, 1], [2, 3]]),
    ],
)
def test_the_words_bind_the_memory(word, nodes):
    ranks = ranks_of(PLAIN, f"-n 2 --mem-bind={word}")
    assert [rank["memory"]["nodes"] for rank in ranks] == nodes


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--map-by dist", ["--map-by", "'dist'", "Open MPI"]),
        ("-H a:4,b:4 -n 4 --rank-by node", ["'node'", "--rank-by", "ppr"]),
        ("-n 4 --map-by socket --rank-by core", ["'core'", "--rank-by", "ppr"]),
        ("--rankfile f --use-hwthread-cpus", ["rankfile counts cores"]),
        ("--rankfile f --mca rmaps_rank_file_physical 1", ["rankfile counts cores"]),
        ("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0 -n 1", ["EXCLUDE_LIST", "--cpu-list"]),
        ("--map-by socket:SPAN", ["--map-by", "'SPAN'"]),
        ("--map-by ppr:2", ["--map-by", "ppr:2:package"]),
        ("--map-by slot:PE=x", ["--map-by", "'x'"]),
        ("--bind-to l2cache", ["--bind-to", "'l2cache'", "l3"]),
        ("--bind-to socket:2", ["--bind-to", "'2'"]),
        ("--cpu-bind map_ldom:0,1", ["--cpu-bind", "map_ldom", "srun"]),
        ("--cpu-bind mask_cpu:0x0", ["--cpu-bind", "empty"]),
        ("--cpu-bind mask_cpu:1,", ["--cpu-bind", "hexadecimal"]),
        ("--cpu-bind map_cpu:1*0", ["--cpu-bind", "0"]),
        ("--mem-bind prefer", ["--mem-bind", "'prefer'", "hbm"]),
        ("I_MPI_PIN_DOMAIN=4:scatter -n 1", ["I_MPI_PIN_DOMAIN", "'scatter'", "Intel MPI"]),
        ("I_MPI_PIN=maybe -n 1", ["I_MPI_PIN", "'maybe'"]),
    ],
)
def test_what_has_no_translation_is_refused_by_name(line, words):
    variables, options = split(line)
    result = cclrun("--dry-run", *options, env=variables)
    assert result.status != 0
    assert [word for word in words if word not in result.stderr] == []


@pytest.mark.parametrize(
    "line",
    [
        "-bind-to core",
        "-bind-to core:2",
        "-bind-to hwthread",
        "-bind-to hwthread:3",
        "-bind-to socket",
        "-bind-to numa",
        "-bind-to core -map-by socket",
        "-bind-to user:0+2,1+4,3,2",
    ],
)
@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="this needs Hydra")
def test_hydra_binds_alike(line):
    topology = "package:2 numa:2 core:2 pu:2"
    variables = {"HWLOC_SYNTHETIC": topology, "HYDRA_TOPO_DEBUG": "1"}
    report = run("mpiexec.hydra", "-n", 4, *line.split(), "true", env=variables).ok()
    masks = [mask for _, mask in sorted(re.findall(r"process (\d) binding: ([01]+)", report))]
    theirs = [[cpu for cpu, bit in enumerate(mask) if bit == "1"] for mask in masks]
    assert [rank["cpus"] for rank in ranks_of(topology, f"-n 4 {line}")] == theirs
