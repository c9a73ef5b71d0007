"""Tab in a real bash and a real zsh, on a terminal."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import ROOT, TIMEOUT, environment, run

pytestmark = pytest.mark.unsanitized

BASH_COMPLETION = ROOT / "share/bash-completion/completions/cclrun"

# Ctrl-T shows the line and empties it.
SHELLS = {
    "bash": (
        ["bash", "--noprofile", "--rcfile", ".zshrc", "-i"],
        f""". '{BASH_COMPLETION}'
        show() {{ echo "<<$READLINE_LINE>>"; READLINE_LINE=; }}
        bind -x '"\\C-t": show'
        """,
    ),
    "zsh": (
        ["zsh", "--no-globalrcs", "-i"],
        f"""fpath+=('{ROOT}/share/zsh/site-functions')
        autoload compinit && compinit -u -D
        show() {{ print -r "<<$BUFFER>>"; BUFFER=; }}
        zle -N show && bindkey -e && bindkey '^T' show
        """,
    ),
}

# What is typed, and what Tab adds.
CASES = [
    ("cclrun --report-b", "indings"),
    ("cclrun -n 2 --tag-o", "utput"),
    ("cclrun -machinef", "ile"),
    ("cclrun -H a:2,b --bind-to nu", "ma"),
    ("cclrun --bind-to=pa", "ckage"),
    ("cclrun --hostfile some-f", "ile"),
    ("cclrun -wdir some-", "place/"),
    ("cclrun --nic cxi0,ml", "x5_0"),
    ("cclrun -x ZDOT", "DIR"),
    ("cclrun -genv A b --dry", "-run"),
    ("cclrun -l -n 2 ccl-ben", "ch"),
    ("cclrun -n 2 ./app some-f", "ile"),
    ("cclrun -n 2 ./app --dry", ""),
    ("cclrun -host a --np 2 --nproc_per_node 1 --bi", "nd-to"),
    ("cclrun -n4 -ppn=2 --oversubscribe -genv A=b --dry", "-run"),
    ("cclrun -hostf", "ile"),
    ("cclrun -hostfile some-f", "ile"),
    ("cclrun -bind-to=pa", "ckage"),
    ("cclrun -n 2 ccl-bench --op pr", "od"),
    ("ccl-bench --type int8,bf", "loat16"),
    ("ccl-info --doc", "tor"),
    ("ccl-bench --sha", "red"),
    ("ccl-bench -s 8 broadc", "ast"),
]


def read_until(terminal, pattern):
    seen = b""
    while not (match := re.search(pattern, seen)):
        assert select.select([terminal], [], [], TIMEOUT)[0], seen
        seen += os.read(terminal, 4096)
    return match[1].decode()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_options_their_arguments_and_the_program(shell, tmp_path):
    command, setup = SHELLS[shell]
    (tmp_path / ".zshrc").write_text(setup + "PS1=ready:\n")
    (tmp_path / "some-file").touch()
    (tmp_path / "some-place").mkdir()
    env = {"PATH": f"{ROOT}/bin:/usr/bin:/bin", "HOME": tmp_path, "ZDOTDIR": tmp_path}
    (tmp_path / "sys/class/infiniband/mlx5_0").mkdir(parents=True)
    env["HWLOC_FSROOT"] = tmp_path
    terminal, far_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
    with subprocess.Popen(
        ["setsid", "--ctty", *command], env=environment(env), cwd=tmp_path, **streams
    ) as process:
        try:
            os.close(far_end)
            read_until(terminal, rb"(ready:)")
            lines = []
            for typed, _ in CASES:
                os.write(terminal, typed.encode() + b"\t\x14")
                # bash gives up the terminal for the key's command, until it prompts again.
                prompt = rb"[\s\S]*ready:" if shell == "bash" else b""
                lines.append(read_until(terminal, rb"<<(.*)>>" + prompt).rstrip(" /,="))
        finally:
            process.kill()
            os.close(terminal)
    assert lines == [(typed + added).rstrip("/") for typed, added in CASES]


@pytest.mark.parametrize("program", ["cclrun", "ccl-info", "ccl-bench"])
def test_every_option_in_the_help_is_offered(program):
    path = ROOT / "bin" / program
    forms = re.findall(r"^ +(-.*?)(?:  |$)", run(path, "--help").ok(), re.M)
    options = {name for form in forms for name in re.findall(r"(?:^|, )(-[\w-]+)", form)}
    script = '. "$0"; COMP_WORDS=(x -) COMP_CWORD=1; _ccl "${1@Q}" -; echo "${COMPREPLY[*]}"'
    assert "--help" in options
    assert set(run("bash", "-c", script, BASH_COMPLETION, path).ok().split()) == options
