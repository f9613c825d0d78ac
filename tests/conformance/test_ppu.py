"""A PPU's job loads stand-ins for NVIDIA's libraries, which gputap must leave alone."""

import subprocess

from back_ends import Nvidia
from support import proc
from support.paths import tool


def test_the_stand_ins_are_not_touched_and_the_report_says_what_is_missing(ppu, gputap):
    job = ppu.job("init(), load('libcuda.so.1').cuInit()")
    sources = gputap.record("-p", job.pid, "--with", "memory", **ppu.node).only["sources"]
    source = sources["kernels"]
    assert sources["memory"]["reason"] == source["reason"]
    assert source["state"] == "unavailable" and "the layouts of its records" in source["reason"]
    assert source["reason"] in gputap.run("doctor", "-p", job.pid).stdout
    assert "libcupti" not in "".join(proc.mappings(job.pid))
    job.assert_as_before()


def test_a_libcupti_that_forwards_to_hgpti_is_not_taken_for_nvidia_s(tmp_path, start_job, gputap):
    nvidia = Nvidia(tmp_path, start_job)
    compiler = [tool("cc"), "-shared", "-xc", "-", "-o", tmp_path / "lib/libcupti.so.13"]
    subprocess.run(compiler, input=b"void hgptiSubscribe(void) {}", check=True)
    job = nvidia.job()
    assert "forwards to HGPTI" in gputap.record("-p", job.pid).only["sources"]["kernels"]["reason"]
    job.assert_as_before()
