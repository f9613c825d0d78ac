"""The sampler finds an interpreter however it was linked and wherever it runs, or says why it cannot."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from sampled_job import HERE, assert_stacks_match, each_python, evaluate, job, one_python, sample, started

LAUNCHER = "int Py_BytesMain(int, char **); int main(int n, char **words) { return Py_BytesMain(n, words); }"


def home_of(python):
    return {**os.environ, "PYTHONHOME": evaluate(python, "sys.base_prefix")}


def config(python, name):
    return evaluate(python, f"sysconfig.get_config_var('{name}')")


def link(path, source, *flags):
    subprocess.run(
        ["cc", "-w", "-o", path, "-xc", "-", "-xnone", *flags], input=source, text=True, check=True
    )


def copy_shared_library(python, folder):
    """Returns the copy, and the flags that link a program to it."""
    libraries = sorted(
        Path(config(python, "LIBDIR")).glob(f"**/libpython{config(python, 'LDVERSION')}.so.1.0")
    )
    if not libraries:
        pytest.skip(f"{python} has no shared library")
    library = Path(shutil.copy(libraries[0], folder))
    return library, [
        library,
        f"-Wl,--allow-shlib-undefined,--disable-new-dtags,-rpath,{folder}:{libraries[0].parent}",
    ]


@each_python
def test_a_shared_library_that_was_swapped_on_disk(python, tmp_path):
    library, flags = copy_shared_library(python, tmp_path)
    link(tmp_path / "launcher", LAUNCHER, *flags)
    with job(tmp_path / "launcher", "known_stacks.py", env=home_of(python)) as (process, expected):
        assert str(library) in Path(f"/proc/{process.pid}/maps").read_text()
        (tmp_path / "launcher").unlink()
        library.unlink()
        shutil.copy(shutil.which("sh"), library)
        assert_stacks_match(process.pid, expected)


@each_python
def test_an_interpreter_that_has_not_started_is_found(python, tmp_path):
    _, flags = copy_shared_library(python, tmp_path)
    source = 'int main(int n) { write(1, "{}\\n", 3); pause(); if (n > 1) Py_Initialize(); }'
    link(tmp_path / "waiting", "int write(), pause(), Py_Initialize();" + source, "-std=gnu11", *flags)
    with started([tmp_path / "waiting"]) as (process, _):
        dump = sample(process.pid)
    assert (dump["search"], dump["stacks"], dump["dropped"]) == ("found", [], 0)
    assert dump["version"].split(".")[:2] == evaluate(python, "platform.python_version_tuple()")[:2]


@each_python
def test_a_deleted_program_that_exports_no_runtime(python, tmp_path):
    image = Path(python).read_bytes()
    if b"\0_PyRuntime\0" not in image:
        pytest.skip(f"{python} keeps the interpreter in a shared library")
    program = tmp_path / "job"
    for symbol in (b"_PyRuntime\0", b"Py_GetVersion\0", b"Py_Version\0"):
        image = image.replace(symbol, symbol.upper())
    program.write_bytes(image)
    program.chmod(0o755)
    with job(program, "known_stacks.py", env=home_of(python)) as (process, expected):
        program.unlink()
        assert_stacks_match(process.pid, expected)


@one_python
def test_a_stripped_and_fully_static_program(python, tmp_path):
    archive = Path(config(python, "LIBPL")) / config(python, "LIBRARY")
    if not archive.exists():
        pytest.skip(f"{archive} is absent")
    try:
        link(tmp_path / "static", LAUNCHER, "-static", "-s", "-fno-lto", archive, "-lm", "-lz", "-lexpat")
    except subprocess.CalledProcessError:
        pytest.skip(f"the static libraries that {archive} needs are absent")
    with job(tmp_path / "static", "known_stacks.py", env=home_of(python)) as (process, expected):
        assert_stacks_match(process.pid, expected)


@each_python
def test_a_forked_child_has_its_own_thread_ids(python):
    with job(python, "known_stacks.py", "fork") as (_, expected):
        assert_stacks_match(expected["pid"], expected)


@each_python
def test_thread_ids_of_another_pid_namespace_are_translated(python):
    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("this user cannot make a PID namespace")
    with started([*unshare, python, HERE / "jobs/known_stacks.py"]) as (process, expected):
        pid = int(subprocess.check_output(["pgrep", "-P", str(process.pid)]))

        def own_tid(tid):
            status = Path(f"/proc/{pid}/task/{tid}/status").read_text()
            return status.split("\nNSpid:")[1].splitlines()[0].split()[-1]

        assert expected["pid"] == 1
        assert_stacks_match(pid, expected, own_tid)


def test_another_program_is_not_python():
    with started(["sh", "-c", "echo {}; read line"]) as (process, _):
        assert sample(process.pid) == {"search": "absent"}


@pytest.mark.parametrize("python", ["2.7", "3.6", "3.7"], indirect=True)
def test_an_old_python_is_refused_with_the_fix(python):
    with started([python, "-uc", "import sys; print({}); sys.stdin.read()"]) as (process, _):
        error = sample(process.pid)["error"]
    assert f"Python {evaluate(python, 'platform.python_version()')}, older" in error
    assert "3.8 to 3.14" in error


@pytest.mark.parametrize("python", ["3.13"], indirect=True)
@pytest.mark.parametrize(
    ("word", "value", "cause"),
    [(1, "0x036300f0", "Python 3.99.0, newer"), (1, "0x030d00a1", "alpha"), (23, "5000", "make no sense")],
)
def test_unknown_structures_are_refused(python, word, value, cause):
    with job(python, "scenes.py", "forging_debug_offsets", str(word), value) as (process, _):
        assert cause in sample(process.pid)["error"]
