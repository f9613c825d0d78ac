"""Sets what gputap finds in the zoo's profiles against what was planted and measured."""

import json
import math
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.workloads import run_tool
from zoo.catalogue import VARIANTS

Json = dict[str, Any]
# Two processes that run the same code differ by about this share of a step, whatever their own blocks say.
NOISE_FLOOR = 0.02
STANDARD_ERRORS = 2.5
# Their twins do not win the time that is estimated: a card's limit stays, and so does the length of a step.
RULES_WITHOUT_GAIN = ("gpu_throttled", "loss_spike", "hang")


def _error_of_median(times: list[float]) -> float:
    """From the median deviation, so that one disturbed block does not excuse any estimate."""
    middle = statistics.median(times)
    return 1.858 * statistics.median(abs(time - middle) for time in times) / math.sqrt(len(times))


@dataclass(frozen=True)
class Score:
    name: str
    job: Json
    faulty: Json
    healthy: Json

    @property
    def finding(self) -> Json | None:
        """The planted rule's, wherever it stands."""
        return next((f for f in self.faulty["findings"] if f["rule"] == self.job["rule"]), None)

    @property
    def miss(self) -> str | None:
        """Why the first finding is not the planted fault."""
        if not self.faulty["findings"]:
            return "nothing found"
        first = self.faulty["findings"][0]
        if first["rule"] != self.job["rule"]:
            return f"`{first['rule']}` is first"
        if not self.job["lines"]:
            return None
        if not first["source"]:
            return "no line"
        file, line = Path(first["source"]["file"]).name, first["source"]["line"]
        return None if file == self.job["file"] and line in self.job["lines"] else f"blames {file}:{line}"

    @property
    def twin_rules(self) -> list[str]:
        return [finding["rule"] for finding in self.healthy["findings"]]

    @property
    def estimate_ns(self) -> float | None:
        """For one step, as the gain is."""
        return (self.finding or {}).get("cost_per_step_ns") or None

    @property
    def step_ns(self) -> list[float]:
        """The job's and its twin's, while nothing recorded them. Empty where they show no gain."""
        if self.job["altered"] or self.job["rule"] in RULES_WITHOUT_GAIN:
            return []
        return [statistics.median(self.job[f"{variant}_step_ns"]) for variant in VARIANTS]

    @property
    def noise_ns(self) -> float:
        error = math.hypot(*(_error_of_median(self.job[f"{variant}_step_ns"]) for variant in VARIANTS))
        return max(STANDARD_ERRORS * error, NOISE_FLOOR * self.step_ns[0])

    @property
    def gain_is_as_estimated(self) -> bool | None:
        """None also where the noise is too large to tell."""
        if self.estimate_ns is None or not self.step_ns or self.noise_ns > self.estimate_ns / 2:
            return None
        gain_ns = self.step_ns[0] - self.step_ns[1]
        return self.estimate_ns / 2 - self.noise_ns <= gain_ns <= self.estimate_ns + self.noise_ns


def score(gputap: Path, folder: Path) -> Score:
    reports = (json.loads(run_tool([gputap, "report", "--json", folder / name])) for name in VARIANTS)
    return Score(folder.name, json.loads((folder / "job.json").read_text()), *reports)


def score_all(gputap: Path, zoo: Path) -> list[Score]:
    folders = [job for job in sorted(zoo.iterdir()) if all((job / name).is_dir() for name in VARIANTS)]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda folder: score(gputap, folder), folders))


def _cells(score: Score) -> list[str]:
    cells = [f"`{score.name}`" + (" (altered)" if score.job["altered"] else ""), f"`{score.job['rule']}`"]
    cells.append(f"**{score.miss}**" if score.miss else "yes, with its line" if score.job["lines"] else "yes")
    cells.append(", ".join(f"**{r}**" if r == score.job["rule"] else r for r in score.twin_rules))
    if not score.step_ns:
        return [*cells, "", "", "", ""]
    faulty_ms, healthy_ms = (ns / 1e6 for ns in score.step_ns)
    return [
        *cells,
        f"{faulty_ms:.1f} → {healthy_ms:.1f}",
        f"{faulty_ms - healthy_ms:.1f} ± {score.noise_ns / 1e6:.1f}",
        "" if score.estimate_ns is None else f"{score.estimate_ns / 1e6:.1f}",
        {True: "yes", False: "**no**", None: ""}[score.gain_is_as_estimated],
    ]


def print_scores(scores: list[Score]) -> None:
    headings = ["job", "rule", "first finding", "twin's findings", "step, ms", "gain", "estimate", "in range"]
    for cells in (headings, ["---"] * len(headings), *map(_cells, scores)):
        print("|", " | ".join(cells), "|")
    gains = [score.gain_is_as_estimated for score in scores if score.gain_is_as_estimated is not None]
    print(f"\nThe planted fault is first in {sum(not score.miss for score in scores)} of {len(scores)} jobs.")
    print(f"Twins that get their job's finding: {sum(s.job['rule'] in s.twin_rules for s in scores)}.")
    print(f"The gain is between half of the estimate and the estimate in {sum(gains)} of {len(gains)}.")
