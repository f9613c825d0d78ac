"""Commands that run torch.profiler inside a job, for comparison."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from torch import profiler

from protocol import Command


class TorchProfiling:
    def __init__(self) -> None:
        self._active: list[profiler.profile] = []

    def commands(self) -> dict[str, Command]:
        return {"torch-start": self._start, "torch-stop": self._stop, "torch-count": self._stop_and_count}

    def _start(self, details: str = "") -> None:
        """Its default settings record the CPU and, where there is one, the GPU. Any word adds the details."""
        self._active.append(profiler.profile(with_stack=bool(details), record_shapes=bool(details)))
        self._active[-1].start()

    def _stop(self) -> None:
        self._active.pop().stop()

    def _stop_and_count(self) -> str:
        """Answers `KERNELS COPIES`; memsets count as copies."""
        profile = self._active.pop()
        profile.stop()
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace.json")
            profile.export_chrome_trace(str(trace))
            events = json.loads(trace.read_text(errors="replace"), strict=False)["traceEvents"]
        counts = Counter(event.get("cat") for event in events)
        return f"{counts['kernel']} {counts['gpu_memcpy'] + counts['gpu_memset']}"
