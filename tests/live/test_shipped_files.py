"""What is installed, and what the probe asks of the job that it enters."""

import re
import subprocess

from live_jobs import assert_probe_ran, assert_sampled
from support.paths import BUILD, tool


def read_probe(option):
    probe = BUILD / "src/probe/libgputap-probe.so"
    return subprocess.check_output([tool("readelf"), "--wide", option, probe], text=True)


def test_the_probe_needs_only_libc_and_its_loader():
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", read_probe("--dynamic")))
    assert needed - {"ld-linux-x86-64.so.2"} == {"libc.so.6"}


def test_the_probe_needs_no_glibc_after_2_17():
    names = re.findall(r"Name: (\S+)", read_probe("--version-info"))
    assert max(tuple(map(int, name.removeprefix("GLIBC_").split("."))) for name in names) <= (2, 17), names


def test_the_probe_exports_one_symbol():
    symbols = [line.split() for line in read_probe("--dyn-syms").splitlines() if re.match(r" *\d+:", line)]
    assert [symbol[7] for symbol in symbols if symbol[6] != "UND"] == ["gputap_probe_run"]


def test_the_probe_does_not_make_the_job_s_stack_executable():
    assert re.search(r"GNU_STACK.* RW +0x", read_probe("--segments"))


def test_an_installed_gputap_works_wherever_it_is_moved(worker, gputap, tmp_path):
    install = [
        tool("meson"),
        "install",
        "-C",
        BUILD,
        "--no-rebuild",
        "--quiet",
        "--destdir",
        tmp_path / "stage",
    ]
    subprocess.run(install, check=True)
    (program,) = (tmp_path / "stage").glob("**/bin/gputap")
    prefix = program.parents[1].rename(tmp_path / "moved")
    assert f"{prefix}/bin/../lib/gputap/libduckdb.so" in subprocess.getoutput(f"ldd {prefix}/bin/gputap")
    process = gputap.record("-p", worker.pid, program=prefix / "bin/gputap").only
    assert_probe_ran(process)
    assert_sampled(process)
