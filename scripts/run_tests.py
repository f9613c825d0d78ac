"""Runs the cmocka, pytest and browser suites on built folders, and ends with one line of totals."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
TAP_CASE = re.compile(r"^(?P<failed>not )?ok \d+ (?:- |(?P<skipped># SKIP ))(?P<name>.*)$", re.MULTILINE)
# By file, since the tests of one often share a job.
WORKERS = ["--numprocesses=2", "--dist=loadfile"]
# Live jobs are disturbed while the suites share the cores, so a few failures are tried once more, alone.
MOST_SECOND_TRIES = 4
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")
TEST_VARIABLES = {
    "CMOCKA_MESSAGE_OUTPUT": "TAP",
    # Without this, undefined behaviour is printed and the test still passes.
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}


@dataclass
class SecondTry:
    build: Path
    command: list[str]
    log: Path
    failed: list[str]


@dataclass
class Results:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skip_reasons: list[str] = field(default_factory=list)
    second_tries: list[SecondTry] = field(default_factory=list)


def run_suite(command: list[str], build: Path, log: Path) -> int:
    """Removes the log first, so that a suite which crashes cannot be counted from its last run."""
    log.unlink(missing_ok=True)
    variables = {**TEST_VARIABLES, **os.environ, "GPUTAP_BUILD": str(build)}
    print(f"{build.name}: == {' '.join(command)}", flush=True)
    with subprocess.Popen(
        command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as suite:
        for line in suite.stdout or ():
            print(f"{build.name}: {line}", end="", flush=True)
    return suite.returncode


def count_program(results: Results, label: str, outcome: str, output: str) -> None:
    """A program that prints no cases is one case. One that fails outside its cases adds a failure."""
    cases = list(TAP_CASE.finditer(output))
    failed_before = len(results.failed)
    for case in cases:
        if case["skipped"]:
            results.skip_reasons.append(f"{label}: {case['name']}")
        elif case["failed"]:
            results.failed.append(f"{label}: {case['name']}")
        else:
            results.passed += 1
    if outcome not in ("OK", "SKIP"):
        if len(results.failed) == failed_before:
            results.failed.append(f"{label}: {outcome}")
    elif not cases and outcome == "SKIP":
        results.skip_reasons.append(f"{label}: {output.strip()}")
    elif not cases:
        results.passed += 1


def run_cmocka(results: Results, build: Path) -> None:
    log = build / "meson-logs/testlog.json"
    failed_before = len(results.failed)
    status = run_suite(
        ["meson", "test", "-C", str(build), "--no-rebuild", "--print-errorlogs", "--timeout-multiplier=4"],
        build,
        log,
    )
    programs = log.read_text(errors="replace").splitlines() if log.exists() else []
    for program in map(json.loads, programs):
        count_program(
            results, f"{build.name}: {program['name']}", program["result"], program.get("stdout", "")
        )
    if (status or not programs) and len(results.failed) == failed_before:
        results.failed.append(
            f"{build.name}: meson test ran {len(programs)} programs, and exited with {status}"
        )


def count_junit(results: Results, build: Path, suite: str, command: list[str], log: Path) -> None:
    failed_before = len(results.failed)
    status = run_suite(command, build, log)
    # node writes a failure's colours as they are, which XML forbids.
    text = log.read_text(errors="replace").replace("\x1b", "") if log.exists() else "<none/>"
    for case in ElementTree.fromstring(text).iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            results.failed.append(f"{build.name}: {case.get('classname')}::{case.get('name')}")
        elif (skipped := case.find("skipped")) is not None:
            results.skip_reasons.append(skipped.get("message", "no reason given"))
        else:
            results.passed += 1
    if status and len(results.failed) == failed_before:
        results.failed.append(f"{build.name}: {suite} exited with {status}")


def plan_second_try(results: Results, attempt: SecondTry) -> None:
    """Never after a crash of the suite or a sanitizer's report."""
    if not 0 < len(attempt.failed) <= MOST_SECOND_TRIES or not all("::" in name for name in attempt.failed):
        return
    if not SANITIZER_REPORT.search(attempt.log.read_text(errors="replace")):
        results.second_tries.append(attempt)


def try_again(results: Results, attempt: SecondTry) -> None:
    again = Results()
    count_junit(again, attempt.build, "the second try", attempt.command, attempt.log)
    if again.failed or again.passed < len(set(attempt.failed)):
        return
    results.passed += len(set(attempt.failed))
    for name in attempt.failed:
        results.failed.remove(name)
        print(f"UNSTEADY {name}: it failed beside the other tests, and passed alone")


def run_pytest(results: Results, build: Path, options: list[str]) -> None:
    log = build / "meson-logs/pytest.xml"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "tests",
        f"--junitxml={log}",
        f"-ocache_dir={build}/pytest",
        *options,
    ]
    failed_before = len(results.failed)
    count_junit(results, build, "pytest", [*command, *WORKERS, "--cache-clear"], log)
    plan_second_try(
        results, SecondTry(build, [*command, "--last-failed"], log, results.failed[failed_before:])
    )


def run_browser(build: Path) -> Results:
    results = Results()
    log = build / "meson-logs/browser.xml"
    node = ["node", "--test-reporter=spec", "--test-reporter-destination=stdout"]
    node += ["--test-reporter=junit", f"--test-reporter-destination={log}"]
    count_junit(results, build, "the browser's tests", [*node, "web/tests/all.mjs"], log)
    names = [f"--test-name-pattern=^{re.escape(name.partition('::')[2])}$" for name in results.failed]
    plan_second_try(results, SecondTry(build, [*node, *names, "web/tests/all.mjs"], log, results.failed))
    return results


def run_build(build: Path, markers: str) -> Results:
    results = Results()
    run_cmocka(results, build.resolve())
    run_pytest(results, build.resolve(), ["-m", markers])
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--plain", type=Path, metavar="BUILD", help="gets the C, soak and browser tests; if alone, every test"
    )
    add("--sanitized", type=Path, metavar="BUILD", help="gets all but the soak and browser tests")
    options = parser.parse_args()
    if not options.plain and not options.sanitized:
        parser.error("name a build folder")

    # Side by side, since the tests spend most of their time waiting for the processes that they start.
    # The browser's follow whichever ends first.
    plans: list[tuple[Path, str]] = [
        (options.plain, "soak" if options.sanitized else ""),
        (options.sanitized, "not soak"),
    ]
    with ThreadPoolExecutor(max_workers=sum(bool(build) for build, _ in plans)) as pool:
        runs = [pool.submit(run_build, build, markers) for build, markers in plans if build]
        if options.plain:
            runs.append(pool.submit(run_browser, options.plain.resolve()))
    results = Results()
    for run in runs:
        results.passed += run.result().passed
        results.failed += run.result().failed
        results.skip_reasons += run.result().skip_reasons
        for attempt in run.result().second_tries:
            try_again(results, attempt)
    for reason, count in Counter(results.skip_reasons).items():
        print(f"SKIPPED ({count}) {reason}")
    for name in results.failed:
        print(f"FAILED {name}")
    print(f"{results.passed} passed, {len(results.failed)} failed, {len(results.skip_reasons)} skipped")
    return 1 if results.failed else 0


if __name__ == "__main__":
    sys.exit(main())
