"""A process that a test started."""

import contextlib
import os
import signal
import subprocess

from support import proc
from support.waiting import PATIENCE_S, wait_for


def start_as_a_shell_would():
    os.setpgrp()
    # The tests themselves may run in the background, or under nohup.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


class Child:
    """Its input is a pipe. Its output goes to files, so it never waits for the test to read."""

    def __init__(self, command, folder, env=None, **options):
        self.command = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in command]
        self._out, self._err = folder / "stdout", folder / "stderr"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                self.command,
                env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
                **{
                    "stdin": subprocess.PIPE,
                    "stdout": out,
                    "stderr": err,
                    "preexec_fn": start_as_a_shell_would,
                    **options,
                },
            )
        self.pid = self.process.pid

    def __repr__(self):
        return f"<{self.command}: status {self.status}\n{self.stdout[-1000:]}\n{self.stderr[-3000:]}>"

    @property
    def stdout(self):
        return self._out.read_bytes().decode(errors="backslashreplace")

    @property
    def stderr(self):
        return self._err.read_bytes().decode(errors="backslashreplace")

    @property
    def status(self):
        """None while it runs; negative for a signal. It is not reaped, so its id stays ours until end()."""
        if self.process.returncode is not None:
            return self.process.returncode
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return ended and (ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status)

    def lines(self, prefix=""):
        """What follows the prefix, on each whole line of output that has it."""
        whole = self.stdout.split("\n")[:-1]
        return [line[len(prefix) :].strip() for line in whole if line.startswith(prefix)]

    def wait_until(self, condition, what):
        """Fails at once if the process ends first."""

        def holds():
            has_ended = self.status is not None
            value = condition()
            assert value or not has_ended, f"it ended before {what}: {self!r}"
            return value

        return wait_for(holds, what)

    def wait_for_line(self, prefix, count=1):
        self.wait_until(lambda: len(self.lines(prefix)) >= count, f"line {count} with {prefix!r}")
        return self.lines(prefix)[count - 1]

    def send(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def ask(self, line, prefix):
        """Sends a line, and returns the rest of the next line of output that has the prefix."""
        count = len(self.lines(prefix))
        self.send(line)
        return self.wait_for_line(prefix, count + 1)

    def signal(self, number):
        os.kill(self.pid, number)

    def wait(self, patience_s=PATIENCE_S):
        wait_for(lambda: self.status is not None, f"{self.command} to end", patience_s)
        return self.status

    def finish(self):
        """Closes its input, which asks a job to end, and returns its status."""
        self.process.stdin.close()
        return self.wait()

    def end(self):
        """Kills it, its descendants and the orphans in its process group."""
        for pid in proc.descendants(self.pid) if self.status is None else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()
