"""Prints what one sample of jobs/nested_model.py costs: measure_cost.py PYTHON..."""

import sys

from sampled_job import job, sample

for python in sys.argv[1:]:
    with job(python, "nested_model.py") as (process, facts):
        for interval_us in (1000, 10000):
            dump = sample(process.pid, 3_000_000 // interval_us, interval_us)
            depth = max(len(stack["frames"]) for stack in dump["stacks"])
            median_us, mean_us = dump["median_ns"] // 1000, dump["total_ns"] // dump["samples"] // 1000
            print(
                f"{dump['version']} {facts['model']}, {depth} frames, every {interval_us} us: "
                f"median {median_us} us, mean {mean_us} us, "
                f"{dump['dropped']} dropped"
            )
