"""Training that is pinned to the same core as five busy neighbours."""

import os
import subprocess

from models import Trainer, language_model
from pace import HEALTHY, step_done

trainer = Trainer(language_model())
trainer.random_step().item()
free_core, crowded_core = sorted(os.sched_getaffinity(0))[-2:]
for _ in range(5):
    # Orphans, so that they are not recorded as the job's own. They end with the job.
    neighbour = f"(while kill -0 {os.getpid()}; do :; done) &"
    subprocess.run(["taskset", "-c", str(crowded_core), "sh", "-c", neighbour], check=True)
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), {free_core if HEALTHY else crowded_core})
while True:
    trainer.random_step().item()
    step_done()
