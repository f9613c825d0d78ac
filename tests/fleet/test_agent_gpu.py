"""An agent on the doubles of the NVIDIA libraries, in a pid namespace where it sees only the test's job."""

from clusters import ENDED, Capture
from gpu.gpu_jobs import CARD_UUID, Cuda, Job, install
from support.paths import needs_root

ITERATION = "launch=5 launch-lasting-ms=2 launch=2 move-memory=4096 sync"


@needs_root
def test_it_lists_the_cards_and_records_their_users_by_inferred_steps(
    start_fleet, start_job, inside, tmp_path
):
    fleet, cuda = start_fleet(), Cuda(tmp_path)
    job = Job(start_job(*inside, cuda.program, "init", env=cuda.env), cuda, is_wrapped=True)
    nvml = install("nvml", tmp_path / "nvml/libnvidia-ml.so.1").parent
    env = {"LD_LIBRARY_PATH": nvml, "DOUBLE_NVML_USERS": f"{job.inner_pid}:4096"}
    agent = fleet.start_agent("a", wrapper=inside, env=env)
    agent.wait_until(lambda: "connected" in agent.stderr, "it had connected")
    node = agent.wait_until(lambda: (found := fleet.get("/nodes/a"))["processes"] and found, "it had listed")
    [listed] = node["processes"]
    assert (listed["pid"], listed["uses_gpu"], listed["gpu_memory_bytes"]) == (job.inner_pid, True, 4096)
    assert [node["cards"][number]["uuid"] for number in listed["cards"]] == [CARD_UUID]

    capture = Capture(fleet, [{"instance": "a", "all_gpu": True}], settings={"steps": 3})
    while capture.look()["state"] not in ENDED:
        for _ in range(5):
            job.do(ITERATION)
    report = capture.report()
    [process] = report["processes"]
    assert report["warnings"] == []
    assert [step["gpu_events"] for step in process["inferred_steps"]] == [12] * 3
    job.assert_as_before()
