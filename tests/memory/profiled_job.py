"""Saves a torch.profiler trace with memory events, of a job on the CPU that keeps a tensor from each step."""

import sys

import torch

kept = []
with torch.profiler.profile(
    profile_memory=True,
    with_stack=True,
    schedule=torch.profiler.schedule(wait=0, warmup=1, active=8),
    on_trace_ready=lambda done: done.export_chrome_trace(sys.argv[1]),
) as profiler:

    def remember():
        kept.append(torch.ones(2**18))

    for _ in range(9):
        torch.ones(2**19).add(1)
        remember()
        profiler.step()
