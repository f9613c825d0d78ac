"""The job of job/, on the doubles of double/."""

import json
import shutil
from types import SimpleNamespace

from support import proc
from support.paths import BUILD

DOUBLES = BUILD / "tests/gpu/double"
JOBS = BUILD / "tests/gpu/job"
GRAPH_KERNELS = 50
CUDA_12_4 = {"DOUBLE_CUPTI_VERSION": 22}
CARD_UUID = "GPU-00102030-4050-6070-8090-a0b0c0d0e0f0"
OWN_PIDS = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


def install(double, path):
    """A copy and no link, as a memory map shows where a link leads."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(DOUBLES / f"{double}.so", path)
    return path


class Cuda:
    """An installation. Places are folders under `root`; the loader searches only lib and the runtime's."""

    def __init__(self, root, runtime="13", driver="driver", runtime_in="lib", cupti_in="lib"):
        major = "13" if runtime == "static" else runtime
        self.program = JOBS / f"job-{runtime}"
        self.env = {"LD_LIBRARY_PATH": f"{root / 'lib'}:{root / runtime_in}"}
        if major == "12":
            self.env["DOUBLE_CUPTI_VERSION"] = 27
        install(driver, root / "lib/libcuda.so.1")
        if runtime != "static":
            install(f"cudart{major}", root / runtime_in / f"libcudart.so.{major}")
        self.cupti = cupti_in and install("cupti", root / cupti_in / f"libcupti.so.{major}")


class Job:
    """`pid` is the job's as the test sees it, also under a wrapper that forks."""

    def __init__(self, child, cuda, is_wrapped):
        self.child, self.cuda = child, cuda
        self.pid = proc.descendants(child.pid)[0] if is_wrapped else child.pid
        self.inner_pid = int(child.lines("ready")[0])

    def do(self, commands=""):
        """Returns the card's state afterwards."""
        return SimpleNamespace(**json.loads(self.child.ask(commands, "done")))

    def wait_for_state(self, condition, what):
        self.child.wait_until(lambda: condition(self.do()), what)

    def assert_unharmed(self):
        """It still computes the right results, and ends well."""
        self.do("await-workers launch=3")
        assert self.child.finish() == 0 and self.child.stderr == "", self.child

    def assert_let_go(self):
        self.child.wait_until(lambda: not proc.probe_leftovers(self.pid), "the probe had removed itself")
        proc.assert_runs_free(self.pid)
        state = self.do()
        assert (state.tracing, state.attached, state.events, state.context_holds) == (0, 0, 0, 0), state

    def assert_as_before(self):
        self.assert_let_go()
        self.assert_unharmed()


def kernel_counts(process):
    return {kernel["name"]: kernel["count"] for kernel in process["top_kernels"]}


def call_counts(process):
    return {call["name"]: call["count"] for call in process["api_calls"]}


def assert_whole(process, events):
    """That many GPU events, none dropped, and nothing left in the job."""
    assert process["sources"]["kernels"]["state"] == "on", process["sources"]
    assert (process["gpu_events"]["all"], process["gpu_events_dropped"]) == (events, 0)
    assert process["detach"]["state"] == "clean", process["detach"]


def why_off(process):
    assert process["sources"]["kernels"]["state"] == "unavailable", process["sources"]
    assert process["sources"]["cuda"]["reason"] == process["sources"]["kernels"]["reason"]
    return process["sources"]["kernels"]["reason"]


def what_remains(process):
    assert process["detach"]["state"] == "pending", process["detach"]
    return process["detach"]["note"]
