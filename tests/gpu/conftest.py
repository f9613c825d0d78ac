import pytest

pytest.register_assert_rewrite("gpu_jobs")

from gpu_jobs import Cuda, Job, install  # noqa: E402


@pytest.fixture
def cuda(tmp_path_factory):
    return lambda **layout: Cuda(tmp_path_factory.mktemp("cuda"), **layout)


@pytest.fixture
def gpu_job(start_job, cuda):
    """gpu_job("init launchers=4") starts the job with these commands. Other options go to Cuda."""

    def start_gpu_job(commands="init", env=None, wrapper=(), **layout):
        installed = cuda(**layout)
        child = start_job(*wrapper, installed.program, *commands.split(), env=installed.env | (env or {}))
        return Job(child, installed, bool(wrapper))

    return start_gpu_job


@pytest.fixture
def trace(gputap):
    """Begins a capture, and returns it once the job's next launch will be in it."""

    def begin_tracing(job, *arguments, **options):
        recording = gputap.begin("-p", job.pid, *arguments, **options).wait_until_recording()
        job.wait_for_state(lambda state: state.tracing, "tracing was on")
        job.do("await-tracer")
        return recording

    return begin_tracing


@pytest.fixture
def nvml(tmp_path):
    """nvml({pid: bytes}) is an environment in which gputap sees these users on the job's card."""
    folder = install("nvml", tmp_path / "nvml/libnvidia-ml.so.1").parent

    def environment(users, busy_percent=50):
        return {
            "LD_LIBRARY_PATH": folder,
            "DOUBLE_NVML_USERS": " ".join(f"{pid}:{size}" for pid, size in users.items()),
            "DOUBLE_NVML_BUSY": busy_percent,
        }

    return environment
