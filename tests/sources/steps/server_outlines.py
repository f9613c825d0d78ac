"""The calls that vLLM, SGLang and Megatron make, under their names, since the real ones need a GPU.

Each line of input names one of the `run_` functions."""

import dataclasses
import enum
import sys
import time
import types

touched = []


def define(module_name, **members):
    module = sys.modules[module_name] = types.ModuleType(module_name)
    vars(module).update(members)


def mark():
    print("mark", time.monotonic_ns(), flush=True)


@dataclasses.dataclass
class SchedulerOutput:
    num_scheduled_tokens: dict
    scheduled_new_reqs: tuple = ()
    scheduled_spec_decode_tokens: dict = dataclasses.field(default_factory=dict)


V1_BATCHES = [
    SchedulerOutput({"a": 7, "b": 1}, ("a", "b")),
    SchedulerOutput({}),
    SchedulerOutput({"a": 1, "b": 1, "c": 9}),
    SchedulerOutput({"a": 3, "b": 1}, (), {"a": [5, 6]}),
]


class Scheduler:
    def schedule(self, batch):
        return batch

    def run_batch(self, batch):
        pass

    def process_batch_result(self):
        mark()


class Worker:
    def execute_model(self, scheduler_output):
        pass

    def sample_tokens(self):
        mark()


class EngineCore:
    def step(self, batch):
        if batch and Scheduler().schedule(batch).num_scheduled_tokens:
            Worker().execute_model(batch)
            Worker().sample_tokens()


def run_vllm_engine():
    for batch in [None, *V1_BATCHES, None]:
        EngineCore().step(batch)


def run_vllm_worker():
    for batch in V1_BATCHES:
        Worker().execute_model(batch)
        if batch.num_scheduled_tokens:
            Worker().sample_tokens()


class Group:
    __slots__ = ("is_prompt",)

    def __init__(self, is_prompt):
        self.is_prompt = is_prompt


class LocalOrDistributedWorkerBase:
    def execute_model(self, execute_model_req):
        if execute_model_req:
            mark()


def run_vllm_v0():
    for flags in [(True, True), (), (False, False, True), (False, False)]:
        request = types.SimpleNamespace(seq_group_metadata_list=[Group(flag) for flag in flags])
        LocalOrDistributedWorkerBase().execute_model(request if flags else None)


def run_sglang():
    modes = enum.IntEnum("ForwardMode", "IDLE DECODE EXTEND MIXED")
    for mode, size in [(modes.EXTEND, 2), (modes.IDLE, 0), (modes.MIXED, 3), (modes.DECODE, 2)]:
        Scheduler().run_batch(types.SimpleNamespace(forward_mode=mode, reqs=[None] * size))
        if size:
            Scheduler().process_batch_result()


class Touchy:
    @property
    def reqs(self):
        touched.append("property")

    def __getattr__(self, name):
        touched.append(name)


def run_touchy():
    Scheduler().run_batch(Touchy())
    Scheduler().process_batch_result()
    assert not touched


class FP32Optimizer:
    def step(self):
        pass


def train_step(optimizers):
    for optimizer in optimizers * 2:
        optimizer.step()
    mark()
    return {}, 0


def run_megatron():
    optimizers = [FP32Optimizer(), FP32Optimizer()]
    for _ in range(4):
        train_step(optimizers)


define("vllm.v1.engine.core", EngineCore=EngineCore)
define("vllm.v1.core.sched.scheduler", Scheduler=Scheduler)
define("vllm.v1.worker.gpu_worker", Worker=Worker)
define("vllm.worker.worker_base", LocalOrDistributedWorkerBase=LocalOrDistributedWorkerBase)
define("sglang.srt.managers.scheduler", Scheduler=Scheduler)
define("megatron.training.training", train_step=train_step)
define("megatron.core.optimizer.optimizer", FP32Optimizer=FP32Optimizer)
print("ready", flush=True)
for line in sys.stdin:
    globals()[f"run_{line.strip()}"]()
    print("done", flush=True)
