"""Getting agents started and connected by ssh, and what is said when that fails."""

import json
import os
import re
import shlex
import shutil

import pytest
from harness import CCLRUN, ROOT, cclrun, run
from jobs import finished, said, sh
from remote import changed, listening_ports, release, variables_of, waiting_job

pytestmark = pytest.mark.usefixtures("in_tmp_path")

WHERE = sh("echo $RANK $(uname -n) $MASTER_ADDR $GLOO_SOCKET_IFNAME")
# Every host is this machine.
NO_SSH = ("--ssh", """sh -c 'shift; eval "$@"' sh""")


def lines(result):
    return sorted(result.ok().splitlines())


def test_open_mpis_ssh_arguments_are_added_to_ours(cluster, tmp_path):
    (tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$@" >given\nexec {shutil.which("ssh")} "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    variables = (f"PATH={tmp_path}:/usr/bin:/bin", "OMPI_MCA_plm_rsh_agent=ssh : rsh")
    job = ("-H", "h2", "-n", 1, "-mca", "plm_rsh_args", "-p 22", "uname", "-n")
    assert cluster.run("h1", "env", *variables, CCLRUN, *job).ok() == "h2\n"
    assert (tmp_path / "given").read_text().startswith("-T -x -o BatchMode=yes -p 22 h2 ")


def test_all_arrives_unchanged_through_csh_a_banner_and_an_odd_path(cluster, tmp_path):
    root = shutil.copytree(ROOT, tmp_path / "it's a $HOME! (é)", symlinks=True)
    words = ["a b", "'\"", "$HOME `id` !! \\", "two\nlines", "", "*"]
    noise = "echo Welcome; sh -c 'echo Authorized use only >&2'"
    files = f"{cluster.directory}/home/.bashrc {cluster.directory}/home/.cshrc"
    script = 'printf "%s|" "$ODD" "$@" >out.$RANK'
    job = ("-H", "csh@h2,h3", "-ppn", 1, "-x", f"ODD={words[2]}", "sh", "-c", script, "sh", *words)
    with changed(cluster, ["h1"], f"echo {shlex.quote(noise)} | tee {files}", f"rm {files}"):
        assert cluster.run("h1", root / "bin/cclrun", *job).ok() == ""
    for rank in (0, 1):
        assert (tmp_path / f"out.{rank}").read_text() == "|".join([words[2], *words, ""])


def test_the_shared_network_is_found_despite_docker0_and_a_name_on_loopback(cluster, tmp_path):
    (tmp_path / "hosts").write_text("127.0.1.1 h1\n10.77.0.2 h2\n10.77.0.3 h3\n10.77.0.4 h4\n")
    misnamed = ("unshare", "-m", "sh", "-c", 'mount -n --bind hosts /etc/hosts; exec "$@"', "sh")
    docker = "ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0"
    # With one port, a daemon that connects to docker0 finds its own listener there.
    job = ("-H", "h1,h2,h3,h4", "-ppn", 1, "--fan-out", 2, "--port-range", "41000-41001", *WHERE)
    with changed(cluster, cluster.hosts, docker, "ip link delete docker0"):
        rows = [line.split() for line in lines(cluster.run("h1", *misnamed, CCLRUN, *job))]
        failure = cluster.cclrun("-H", "h2", "--iface", "docker0", "true")
    assert [row[1] for row in rows] == cluster.hosts
    assert {(row[2], row[3]) for row in rows} == {("10.77.0.1", "eth0")}
    assert failure.status == 125
    assert re.search(r"agent on h2: .* port \d+ of 172.17.0.1 \(Connection refused", failure.stderr)


def test_hosts_that_share_only_ipv6_are_found(cluster):
    rule = "ip -4 rule {} ipproto tcp dport 41040-41041 prohibit"
    with changed(cluster, ["h2"], rule.format("add"), rule.format("delete")):
        result = cluster.cclrun("-H", "h1,h2", "-ppn", 1, "--port-range", "41040-41041", *WHERE)
    assert lines(result) == ["0 h1 fd77::1 eth0", "1 h2 fd77::1 eth0"]


def test_a_deep_tree_restarts_on_a_machine_with_only_loopback(cluster):
    isolated = ("unshare", "-n", "sh", "-c", 'ip link set lo up; exec "$@"', "sh")
    script = "[ $RANK$CCLRUN_RESTART_COUNT != 60 ] || exit 3; touch $CCLRUN_RESTART_COUNT.$RANK"
    job = ("-H", "n[1-7]", "-ppn", 1, "--fan-out", 2, "--max-restarts", 1, *NO_SSH, *sh(script))
    result = cluster.run("h1", *isolated, CCLRUN, *job)
    assert result.stderr == said("rank 6 on n7 exited with status 3", "restarting the job (1 of 1)")
    assert result.status == 0
    assert all(os.path.exists(f"1.{rank}") for rank in range(7))


def test_the_network_flags_bind_the_listeners_and_reach_the_ranks(cluster):
    flags = ("--iface", "eth0", "--port-range", "41010-41019", "--host-timeout", 7)
    with waiting_job(cluster, 2, "-H", "h1,h2", "-ppn", 1, *flags) as (job, ranks):
        assert "10.77.0.1:41010 " in cluster.run("h1", "ss", "-Hltn").ok()
        assert listening_ports(cluster, "h1", job.pid) == [41010]
        variables = variables_of(ranks[1].pid)
        assert {
            "CCL_KVS_IFACE=eth0",
            "CCL_PORT_RANGE=41010-41019",
            "CCL_HOST_TIMEOUT=7",
        } < variables
        release()
        job.result().ok()


def test_a_job_on_one_host_has_no_listener(cluster):
    with waiting_job(cluster, 1, "-H", "h1", "-n", 1) as (job, _):
        assert f"pid={job.pid}," not in cluster.run("h1", "ss", "-Hltnp").ok()
        release()
        job.result().ok()


def test_a_dry_run_asks_each_host_and_with_a_topology_none(cluster):
    def ranks(result):
        hosts = json.loads(result.ok())["hosts"]
        return {host["name"]: [rank["rank"] for rank in host["ranks"]] for host in hosts}

    plan = ("-H", "h2,h1", "-n", 3, "--dry-run", "--json")
    other = ("--topology", "pack:2 core:2 pu:1", "--ssh", "false")
    assert ranks(cluster.cclrun(*plan)) == {"h2": [0, 1], "h1": [2]}
    assert ranks(cluster.cclrun(*plan, *other)) == {"h2": [0, 1], "h1": [2]}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("-H", "h1,nowhere"), "cannot start the agent on nowhere: .*Network is unreachable\n$"),
        (("-H", "nobody@h2"), "cannot start the agent on nobody@h2: .*Permission denied"),
        # This one would ask for a password.
        (("-H", "nobody@h2", "--ssh", "ssh"), "cannot start .* nobody@h2: .*Permission denied"),
        (("-H", "h2", "--ssh", "ssh -n"), "cannot start the agent on h2: .*stdin"),
        (("-H", "h2", "--ssh", "absent"), "cannot start the agent on h2: cannot run absent: No"),
        (("-H", "h2", "--iface", "ib7"), "the network interface ib7 does not exist\n$"),
        (("-H", "h2", "--launcher", "slurm"), "--launcher slurm needs a Slurm allocation"),
        (
            ("-H", "h2", "--connect-timeout", 0.2, "--ssh", "sh -c 'sleep 1000'"),
            "ssh did not start the agent on h2 within 0.2 s",
        ),
    ],
)
def test_a_host_that_cannot_be_started_is_named_with_the_cause(cluster, arguments, expected):
    result = cluster.cclrun(*arguments, "touch", "ran")
    assert result.status == 125
    assert re.match("cclrun: " + expected, result.stderr), result.stderr
    assert not os.path.exists("ran")
    cluster.wait_until_idle()


def test_a_missing_directory_and_a_missing_or_different_cclrun_are_named(cluster, tmp_path):
    version = cclrun("--version").ok().split()[-1]
    other = "9" + version[1:]
    program = CCLRUN.read_bytes().replace(f"{version}\0".encode(), f"{other}\0".encode())
    (tmp_path / "other").write_bytes(program)
    with (
        changed(cluster, ["h1"], f"mkdir /run/own; cp {CCLRUN} /run/own", "rm -r /run/own"),
        changed(cluster, ["h3"], "install -D other /run/own/cclrun", "rm -r /run/own"),
    ):
        directory = cluster.run("h1", "env", "-C", "/run/own", CCLRUN, "-H", "h1,h2", "true")
        missing = cluster.run("h1", "/run/own/cclrun", "-H", "h1,h2", "true")
        different = cluster.run("h1", "/run/own/cclrun", "-H", "h1,h3", "true")
    remedy = "every host needs this version of cclrun at /run/own/cclrun"
    assert (directory.status, missing.status, different.status) == (125, 125, 125)
    assert re.match("cclrun: on h2: .*working directory /run/own: No such file", directory.stderr)
    assert re.match(f"cclrun: .* on h2: .*No such file.*\ncclrun: {remedy}\n$", missing.stderr)
    assert different.stderr == said(
        f"cannot start the agent on h3: cclrun there is version {other}, not {version}", remedy
    )


@pytest.mark.unsanitized
@pytest.mark.alone
def test_a_firewall_that_drops_the_connection_back_is_named_with_address_and_port(cluster):
    rule = "ip rule {} ipproto tcp sport 41020 blackhole"
    # Entering the host takes next to none of the connect timeout.
    enter = f"sh -c 'exec {' '.join(cluster.prefix('h2')[:-1])} \"$@\"' sh"
    flags = ("--iface", "eth0", "--port-range", 41020, "--connect-timeout", 1.5, "--ssh", enter)
    with changed(cluster, ["h1"], rule.format("add"), rule.format("delete")):
        result = cluster.cclrun("-H", "h2", *flags, "true")
    assert result.status == 125
    assert re.match("cclrun: .* on h2.* within 1.5 s .*to port 41020 of 10.77.0.1", result.stderr)
    cluster.wait_until_idle()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--port-range 9-3", "'9-3' is not a range FIRST-LAST within 1-65535"),
        ("--port-range 70000", "'70000' is not a range"),
        ("--host-timeout soon", "--host-timeout: "),
        ("--fan-out 1", "--fan-out: "),
        ("--nnodes 2", "--nnodes needs --node-rank and --master-addr"),
        ("--node-rank 1", "need --nnodes"),
        ("--nnodes 2 --node-rank 2", "the last is 1"),
        ("--nnodes 2 --node-rank 1 --master-addr localhost -n 1", "only 1 of the 2 nodes"),
        ("--nnodes 2 -H localhost", "not both"),
        ("--nnodes 2 --node-rank 0 --master-addr localhost", "needs CCL_JOB_SECRET"),
    ],
)
def test_bad_launch_options_are_refused(arguments, expected):
    result = finished(*arguments.split(), "true")
    assert result.status == 125
    assert expected in result.stderr


def test_a_daemon_refuses_what_are_no_credentials():
    for text in ("", "Welcome to the cluster\n"):
        result = run(CCLRUN, "--daemon", input=text)
        assert (result.status, result.stderr[:8]) == (125, "cclrun: ")


def test_limits_and_the_umask_reach_every_host_as_far_as_its_hard_limits_allow(cluster):
    script = 'umask 027; ulimit -Ss 9000; ulimit -Sc 0; ulimit -Sn 777; exec "$@"'
    front = ("bash", "-c", script, "bash", CCLRUN, "-ppn", 1)
    show = sh("echo $(umask) $(ulimit -s) $(ulimit -c) $(ulimit -n)")
    tree = ("-H", "h1,h2,h3,h4", "--fan-out", 2)
    assert lines(cluster.run("h1", *front, *tree, *show)) == ["0027 9000 0 777"] * 4
    lower = ("--ssh", """bash -c 'shift; ulimit -s 4000; ulimit -n 500; eval "$@"' bash""")
    result = cluster.run("h1", *front, "-H", "h2", *lower, *show)
    assert (result.status, result.stdout) == (0, "0027 4000 0 500\n")
    assert "on h2: the hard limit on the stack (ulimit -Hs) is 4000 KiB" in result.stderr


@pytest.mark.parametrize(
    ("hosts", "address"),
    [("h2,h3", "127.0.0.1"), ("h2,h3", "localhost"), ("h2,h3", "h3"), ("h2", "h1")],
)
def test_a_master_address_that_is_not_rank_0s_is_replaced(cluster, hosts, address):
    job = ("-H", hosts, "-ppn", 1, *NO_SSH, "printenv", "MASTER_ADDR")
    result = cluster.cclrun(*job, env={"MASTER_ADDR": address})
    assert f"MASTER_ADDR={address} is ignored" in result.stderr
    assert set(result.stdout.split()) == {"127.0.0.1" if hosts == "h2" else "10.77.0.1"}


def test_loopback_is_kept_on_one_host_and_where_it_is_asked_for(cluster):
    env = {"MASTER_ADDR": "127.0.0.2", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "=lo"}
    show = ("-ppn", 1, *sh("echo $MASTER_ADDR $GLOO_SOCKET_IFNAME $NCCL_SOCKET_IFNAME"))
    alone = cluster.cclrun(*show, env=env)
    assert (alone.stdout, alone.stderr) == ("127.0.0.2 lo =lo\n", "")
    result = cluster.cclrun("-H", "h1,h2", "-x", "MASTER_ADDR", *show, env=env)
    assert result.stdout == "127.0.0.2 eth0\n" * 2
    assert "GLOO_SOCKET_IFNAME=lo is ignored" in result.stderr
