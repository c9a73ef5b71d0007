"""A job under cclrun from start to end: PMIx, input and output, failures, signals and clean-up."""

import contextlib
import os
import pty
import resource
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CCLRUN, PROGRAMS, TIMEOUT, cclrun, environment, run, wait_until

HOST = socket.gethostname()


@pytest.fixture(scope="module")
def pmix_client(tmp_path_factory):
    program = tmp_path_factory.mktemp("pmix") / "pmix_exchange"
    compiler = shlex.split(os.environ["CCLTEST_CC"])
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "pmix"], text=True)
    run(*compiler, "-o", program, PROGRAMS / "pmix_exchange.c", *shlex.split(flags)).ok()
    return program


@contextlib.contextmanager
def started(rank_count, script, env=None, **options):
    """A job of shell scripts that is still running."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [CCLRUN, "-n", str(rank_count), "sh", "-c", script]
    with subprocess.Popen(command, env=environment(env), text=True, **(pipes | options)) as job:
        try:
            yield job
        finally:
            job.kill()


def read_line(job):
    """Unbuffered, so that communicate() gets the rest."""
    line = b""
    while not line.endswith(b"\n"):
        byte = os.read(job.stdout.fileno(), 1)
        assert byte, "the output has ended"
        line += byte
    return line.decode()


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("size", [1, 5])
def test_ranks_exchange_data_through_pmix(pmix_client, size):
    assert sorted(cclrun("-n", size, pmix_client).ok().splitlines()) == [
        f"rank {rank} of {size}, local {rank} of {size}, got {100 + (rank + 1) % size}"
        for rank in range(size)
    ]


def test_an_inner_job_has_a_server_of_its_own(pmix_client):
    lines = cclrun("-n", 2, CCLRUN, "-n", 3, pmix_client).ok().splitlines()
    assert sorted(line[:11] for line in lines) == [f"rank {i // 2} of 3" for i in range(6)]


def test_ranks_get_the_users_descriptors_and_none_of_ours(pmix_client):
    # The server accepts the first ranks' connections while the last ranks are being started.
    script = 'echo $(ls /proc/self/fd); exec "$0" >/dev/null'
    output = run(
        "sh", "-c", 'exec "$@" 7<&0', "sh", CCLRUN, "-n", 32, "sh", "-c", script, pmix_client
    )
    assert output.ok() == "0 1 2 3 7\n" * 32  # 3 is the folder that ls reads


def test_an_abort_ends_the_job_with_its_code(pmix_client):
    result = cclrun("-n", 3, pmix_client, 9)
    assert result.status == 9
    assert result.stderr == f"cclrun: rank 2 on {HOST} aborted the job with code 9: on purpose\n"


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [("exit 7", 7, "exited with status 7"), ("kill -KILL $$", 137, "was killed by SIGKILL")],
)
def test_the_first_failure_ends_the_job_and_is_said_last(ending, status, words):
    script = f"if [ $RANK = 1 ]; then printf 'last words' >&2; {ending}; fi; exec sleep 1000"
    result = cclrun("-n", 3, "sh", "-c", script)
    assert result.status == status
    assert result.stderr == f"last words\ncclrun: rank 1 on {HOST} {words}\n"


@pytest.mark.parametrize(
    ("program", "status", "words"),
    [
        ("missing", 127, "it is not in PATH"),
        ("./missing", 127, "No such file or directory"),
        ("orphan", 127, "it is not in PATH; did you mean ./orphan?"),
        ("./orphan", 127, "its interpreter or loader is missing"),
        ("./data", 126, "Permission denied"),
        ("/", 126, "Is a directory"),
    ],
)
def test_a_program_that_cannot_run_is_said_once(program, status, words, tmp_path):
    (tmp_path / "data").touch()
    (tmp_path / "orphan").write_text("#!/no/such/shell\n")
    (tmp_path / "orphan").chmod(0o755)
    result = cclrun("-n", 4, program, cwd=tmp_path)
    assert (result.status, result.stderr) == (status, f"cclrun: cannot run {program}: {words}\n")


def test_arguments_arrive_as_typed_and_the_ranks_path_is_searched(tmp_path):
    (tmp_path / "show").write_text('printf "<%s>" "$@"')
    (tmp_path / "show").chmod(0o755)
    words = ["", "-n", "a  b", "$HOME", ":", "\udcff"]
    output = cclrun("-n", 1, "-x", f"PATH={tmp_path}", "--", "show", *words).ok()
    assert output == "".join(f"<{word}>" for word in words)


def test_lines_stay_whole_however_they_are_written():
    script = """if True:
        import os
        text = (os.environ["RANK"] * 999 + "\\n").encode() * 500
        for start in range(0, len(text), 777):
            os.write(1, text[start : start + 777])
    """
    lines = cclrun("-n", 4, sys.executable, "-c", script).ok().splitlines()
    assert sorted(lines) == [str(rank) * 999 for rank in range(4) for _ in range(500)]


def test_rank_0_gets_stdin_and_a_sole_writers_bytes_do_not_change():
    data = bytes(range(14, 256)).decode(errors="surrogateescape") * 12000 + "\n\0end"
    assert cclrun("-n", 3, "cat", input=data).ok() == data


def test_rank_0_can_read_from_a_terminal():
    master, terminal = pty.openpty()

    def take_terminal():
        os.setsid()
        os.close(os.open(os.ttyname(0), os.O_RDWR))

    os.write(master, b"typed\n")
    assert cclrun("-n", 2, "head", "-1", stdin=terminal, preexec_fn=take_terminal).ok() == "typed\n"
    os.close(master)
    os.close(terminal)


def test_closed_standard_streams_do_no_harm():
    assert run("sh", "-c", '"$0" -n 2 sh -c "cat; echo a; echo b >&2" <&- >&-', CCLRUN).stderr == (
        "b\nb\n"
    )


def test_a_closed_pipe_ends_the_job_quietly():
    with started(2, "exec yes") as job:
        read_line(job)
        job.stdout.close()
        assert (job.wait(TIMEOUT), job.stderr.read()) == (128 + signal.SIGPIPE, "")


def test_a_full_disk_fails_the_job():
    with open("/dev/full", "w") as full, started(1, "echo text", stdout=full) as job:
        assert job.wait(TIMEOUT) == 125
        assert job.stderr.read() == "cclrun: cannot write to stdout: No space left on device\n"


def test_a_stalled_reader_holds_up_the_ranks_but_not_a_signal():
    with started(1, "echo $$; exec yes") as job:
        rank = int(read_line(job))
        wait_until(lambda: "(yes) S" in Path(f"/proc/{rank}/stat").read_text())
        job.terminate()
        wait_until(lambda: is_gone(rank))
        assert len(job.communicate(timeout=TIMEOUT)[0]) < 8 << 20
        assert job.returncode == 128 + signal.SIGTERM


def test_signals_reach_the_ranks():
    script = """trap 'echo user' USR1; trap 'echo saved; exit' TERM
        (echo ready; exec sleep 1000) & while :; do wait; done"""
    with started(2, script) as job:
        assert [read_line(job), read_line(job)] == ["ready\n"] * 2
        job.send_signal(signal.SIGUSR1)
        assert [read_line(job), read_line(job)] == ["user\n"] * 2
        job.terminate()
        output, errors = job.communicate(timeout=TIMEOUT)
        assert (output, errors) == ("saved\n" * 2, "cclrun: the job was stopped by SIGTERM\n")
        assert job.returncode == 128 + signal.SIGTERM


def test_a_signal_ends_a_job_whose_agent_hangs(tmp_path):
    fifo = tmp_path / "topology.xml"
    os.mkfifo(fifo)

    def open_once_it_is_read():
        with contextlib.suppress(OSError):
            return os.fdopen(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "w")

    command = [CCLRUN, "--dry-run", "--topology", fifo]
    with subprocess.Popen(command, env=environment()) as job, wait_until(open_once_it_is_read):
        job.terminate()
        assert job.wait(TIMEOUT) == 128 + signal.SIGTERM


def test_ranks_start_with_no_signal_blocked_and_the_users_limit():
    assert int(cclrun("-n", 1, "grep", "SigBlk", "/proc/self/status").ok().split()[1], 16) == 0
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)

    def under(limits):
        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)

        return cclrun("-n", 50, "sh", "-c", "ulimit -n", preexec_fn=limit)

    assert under((32, hard)).ok() == "32\n" * 50
    refused = under((32, 32))
    assert (refused.status, refused.stdout) == (125, "")
    assert "the hard limit (ulimit -Hn) is 32" in refused.stderr


def test_the_folder_is_private_and_removed_without_following_links(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").touch()
    script = 'cd "$TMPDIR"/cclrun.* && stat -c %a . && mkdir a && ln -s ../../kept a/link'
    assert cclrun("-n", 1, "sh", "-c", script, env={"TMPDIR": tmp_path}).ok() == "700\n"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept"]
    cclrun("-n", 1, "true", env={"TMPDIR": tmp_path / "missing"}).ok()


def test_a_child_may_finish_after_its_rank():
    script = "(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo late) &"
    assert cclrun("-n", 1, "sh", "-c", script).ok() == "late\n"


@pytest.mark.parametrize("victim", ["front", "agent", "rank"])
def test_nothing_is_left_whoever_is_killed(victim, tmp_path):
    script = """setsid sh -c 'echo $0 $1 $$; exec sleep 1000' $PPID $$ & wait"""
    with started(1, script, env={"TMPDIR": tmp_path}) as job:
        agent, rank, stray = map(int, read_line(job).split())
        os.kill({"front": job.pid, "agent": agent, "rank": rank}[victim], signal.SIGKILL)
        errors = job.communicate(timeout=TIMEOUT)[1]
        wait_until(lambda: all(map(is_gone, [agent, rank, stray])))
        assert not list(tmp_path.iterdir())
        if victim == "agent":
            assert job.returncode == 125
            assert errors == f"cclrun: lost the agent on {HOST}: it was killed by SIGKILL\n"
