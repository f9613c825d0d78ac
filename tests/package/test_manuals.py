"""The man page, and the completions in real shells."""

import contextlib
import os
import pty
import re
import subprocess

import pytest

from support.paths import GPUTAP, ROOT, tool

pytestmark = pytest.mark.soak

# What is typed before Tab, and the line after it. The folder holds trace.json and profiles/.
COMPLETIONS = {
    "gputap doc": "gputap doctor",
    "nice gputap record --js": "nice gputap record --json",
    "gputap --vers": "gputap --version",
    "gputap record --step-t": "gputap record --step-timeout",
    "gputap record --preset f": "gputap record --preset full",
    "gputap record --preset=li": "gputap record --preset=light",
    "gputap record --with cpu,sysc": "gputap record --with cpu,syscalls",
    "gputap record --duration tr": "gputap record --duration tr",
    "gputap record -o tr": "gputap record -o tr",
    "gputap record -o pr": "gputap record -o profiles",
    "gputap record --token-file tr": "gputap record --token-file trace.json",
    "gputap record -o x -- sha512s": "gputap record -o x -- sha512sum",
    "gputap record -o x -- cat tr": "gputap record -o x -- cat trace.json",
    "gputap record -o x -- true --pres": "gputap record -o x -- true --pres",
    "gputap watch --on stall,g": "gputap watch --on stall,growth",
    "gputap watch --preset l": "gputap watch --preset light",
    "gputap watch --without mem": "gputap watch --without memory",
    "gputap report --json tr": "gputap report --json trace.json",
    "gputap export x --format perf": "gputap export x --format perfetto",
    "gputap export x --stacks off": "gputap export x --stacks off-cpu",
    "gputap query x --format cs": "gputap query x --format csv",
    "gputap compare x --kind pre": "gputap compare x --kind prefill",
    "gputap token rev": "gputap token revoke",
    "gputap token create --role op": "gputap token create --role operator",
    "gputap agent --rol": "gputap agent --rol",
}
SHELLS = {
    "bash": ("--norc -i", "XDG_DATA_HOME={share}; source /usr/share/bash-completion/bash_completion"),
    "zsh": (
        "-f -i",
        "bindkey -e; fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -uD",
    ),
}


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    variables = {**os.environ, "MESON_INSTALL_DESTDIR_PREFIX": str(prefix)}
    subprocess.run([ROOT / "packaging/manuals.sh", GPUTAP], env=variables, check=True)
    return prefix / "share"


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_and_their_values(shell, share, start, tmp_path):
    folder, typed = tmp_path / "work", tmp_path / "typed"
    (folder / "profiles").mkdir(parents=True)
    (folder / "trace.json").touch()
    options, prelude = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--wait", "--ctty", tool(shell), *options.split()]
    variables = {"TERM": "vt100", "HISTFILE": "", "INPUTRC": os.devnull}
    child = start(*command, stdin=terminal, stdout=terminal, stderr=terminal, cwd=folder, env=variables)
    os.set_blocking(keyboard, False)

    def press(keys):
        """Ctrl-A, then an echo in front, shows what the line had become."""
        count = len(typed.read_text().splitlines())
        os.write(keyboard, f"{keys}\x01echo >>{typed} \r".encode())
        while_reading(lambda: len(typed.read_text().splitlines()) > count)
        return typed.read_text().splitlines()[-1].rstrip("/=,")

    def while_reading(condition):
        def holds():
            with contextlib.suppress(BlockingIOError):
                os.read(keyboard, 1 << 16)
            return condition()

        child.wait_until(holds, "the shell had answered")

    os.write(keyboard, f"{prelude.format(share=share)}; touch {typed}\r".encode())
    while_reading(typed.exists)
    assert {line: press(line + "\t") for line in COMPLETIONS} == COMPLETIONS
    os.close(keyboard)
    os.close(terminal)


def test_every_long_option_of_the_source_is_in_all_three(share):
    """The three come from --help, so this fails for an option which that leaves out."""
    source = "".join(path.read_text() for path in (ROOT / "src/cli").glob("*.[ch]"))
    # Those with an optional value are there to be refused, as --token is.
    taken = set(re.findall(r'\{"([a-z0-9-]+)", (?:no|required)_argument', source))
    assert len(taken) > 50
    for path in ("man/man1/gputap.1", "bash-completion/completions/gputap", "zsh/site-functions/_gputap"):
        text = (share / path).read_text().replace("\\-", "-")
        assert taken - set(re.findall(r"--([a-z0-9-]+)", text)) == set(), path


def test_the_man_page_is_well_formed_and_has_all_of_each_command_s_help(share, gputap):
    page = share / "man/man1/gputap.1"
    subprocess.run([tool("mandoc"), "-Tlint", "-Wwarning", page], check=True)
    shown = subprocess.check_output(["mandoc", "-Tascii", "-Owidth=1000", page], text=True)
    shown_words = set(re.findall(r"\w+", re.sub(".\b", "", shown)))
    commands = re.findall(r"^  ([a-z]+) ", gputap.run("--help").stdout, re.MULTILINE)
    assert "record" in commands
    for command in commands:
        words = set(re.findall(r"\w+", gputap.run(command, "--help").stdout, re.ASCII))
        assert words - shown_words == {"Usage"}, command
