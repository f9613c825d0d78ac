"""The zoo's jobs. Adding one is a script in jobs/ and a row here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from zoo.throttling import throttle_one_card

JOBS_FOLDER = Path(__file__).resolve().parent / "jobs"
FAULT_MARK = "# fault"
VARIANTS = ("faulty", "healthy")


@dataclass(frozen=True)
class Job:
    name: str
    rule: str
    fault: str
    fix: str
    # What `gputap record` gets, besides the pids and the folder.
    options: str = "--steps 10"
    # The steps after which the job's work repeats. It is timed over whole periods.
    period: int = 1
    warm_up_steps: int = 5
    # Several ranks get RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT, and are recorded into one profile.
    ranks: int = 1
    # False for a job that must not be forked from a process with PyTorch in it.
    uses_torch: bool = True
    # For a fault that the hardware cannot give: changes a copy of the twin's profile, in place.
    alter: Callable[[Path], None] | None = None
    # The script's name, where it is not the job's.
    script: str = ""

    @property
    def path(self) -> Path:
        return JOBS_FOLDER / f"{self.script or self.name}.py"

    @property
    def marked_lines(self) -> list[int]:
        """A finding's source must be one of these. A fault that has no line has none."""
        lines = enumerate(self.path.read_text().splitlines(), 1)
        return [number for number, line in lines if line.endswith(FAULT_MARK) and not self.alter]


JOBS = (
    Job("decode_in_loop", "data_loading", "images are decoded by the training process", "4 loader workers"),
    Job(
        "eager_decode",
        "launch_bound",
        "a decoder launches each kernel from Python",
        "replay a CUDA graph",
        "--steps 16 --step-at __main__:next_token",
    ),
    Job(
        "item_per_sample",
        "host_sync",
        "accuracy is counted with one `.item()` a sample",
        "count on the GPU",
        "--steps 8",
    ),
    Job(
        "large_heap",
        "gc_pause",
        "the collector walks a large index of samples",
        "`gc.freeze()` and `gc.disable()`",
        "--steps 20",
        period=20,
    ),
    Job("busy_thread", "gil_contention", "a thread counts words in Python", "do that in a process"),
    Job(
        "shared_core",
        "cpu_starved",
        "the job shares its one core with five busy processes",
        "a core of its own",
        "--steps 8 --with cpu",
    ),
    Job(
        "scored_samples", "between_steps", "a text metric runs after each step", "run it while the GPU works"
    ),
    Job(
        "static_shapes",
        "recompile",
        "each new sequence length is compiled",
        "`dynamic=True`",
        "--steps 6",
    ),
    Job("unpinned_batches", "pageable_copy", "batches are copied from pageable memory", "pin them"),
    Job(
        "single_requests",
        "unbatched",
        "an encoder takes its requests one by one",
        "stack them",
        "--steps 10 --step-at __main__:serve",
    ),
    Job("float32_training", "no_tensor_cores", "a transformer trains in float32", "autocast to bfloat16"),
    Job(
        "power_hungry",
        "gpu_throttled",
        "dense products drive the card to its power limit",
        "none: the twin's products are thin, and draw less power",
        "--duration 1s",
    ),
    Job(
        "blocking_checkpoint",
        "slow_step",
        "every 10th step writes a checkpoint",
        "write it from a thread",
        "--steps 20",
        period=10,
    ),
    Job(
        "corrupt_shard",
        "loss_spike",
        "every 18th batch has wrong labels",
        "skip that shard",
        "--steps 28",
        period=18,
        warm_up_steps=72,
    ),
    # Built in other ways, and written without the rules' authors.
    Job(
        "jax_ragged",
        "recompile",
        "JAX traces again for each batch size",
        "pad the batches",
        "--steps 5 --step-at __main__:train_step",
        warm_up_steps=2,
        uses_torch=False,
    ),
    Job(
        "cupy_stencil",
        "launch_bound",
        "CuPy launches a small stencil's operations one by one",
        "replay a CUDA graph",
        "--steps 16 --step-at __main__:advance",
        uses_torch=False,
    ),
    Job(
        "cupy_download",
        "pageable_copy",
        "CuPy copies results into pageable memory",
        "pin it",
        "--steps 12 --step-at __main__:filter_frame",
        uses_torch=False,
    ),
    Job("finite_checks", "host_sync", "each weight is tested with an `if`", "test them at once", "--steps 6"),
    Job("remote_shards", "data_loading", "one loader worker waits for a slow store", "3 workers"),
    Job(
        "frame_by_frame",
        "unbatched",
        "a classifier is called for each frame",
        "call it for the clip",
        "--steps 6 --step-at __main__:label_clip --with shapes",
    ),
    Job("explicit_collect", "gc_pause", "`gc.collect()` follows each step", "call it rarely", "--steps 6"),
    Job(
        "cupy_products",
        "no_tensor_cores",
        "CuPy multiplies float32 matrices",
        "float16",
        "--steps 16 --step-at __main__:iterate",
        uses_torch=False,
    ),
    Job(
        "blocking_upload",
        "between_steps",
        "a scorer waits for a service after each batch",
        "a thread does",
        "--steps 12 --step-at __main__:score_batch",
    ),
    Job(
        "native_residual",
        "host_sync",
        "a CUDA C++ solver reads its residual after each sweep",
        "read it once a step",
        "--steps 16 --step-at symbol:solve",
        uses_torch=False,
    ),
    # Several ranks.
    Job("logging_rank", "slow_rank", "one rank counts a histogram in Python", "leave it out", ranks=3),
    Job("loading_rank", "slow_rank", "one rank's storage is slow", "faster storage", ranks=2),
    Job(
        "hot_card",
        "slow_rank",
        "one rank's card is throttled by heat",
        "cool it",
        "--steps 8",
        ranks=2,
        alter=throttle_one_card,
        script="loading_rank",
    ),
    Job(
        "reduce_after_backward",
        "exposed_comm",
        "gradients are reduced after the backward pass",
        "`DistributedDataParallel`",
        "--steps 6",
        ranks=2,
    ),
    Job(
        "shaped_link",
        "slow_link",
        "`tc` limits one rank to 100 Mbit/s",
        "no limit",
        "--steps 10 --with net",
        ranks=3,
    ),
    Job(
        "lone_barrier",
        "hang",
        "only rank 0 calls a barrier",
        "none does",
        "--duration 1200ms --with cpu",
        ranks=3,
    ),
)
