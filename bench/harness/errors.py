"""The failure that ends one measurement and lets the others go on."""

from pathlib import Path

STDERR_TAIL_CHARACTERS = 2500


class BenchError(Exception):
    """Its first line is the summary for the table."""

    @property
    def summary(self) -> str:
        return str(self).splitlines()[0]

    def full_text(self) -> str:
        """With the failures before it, since a job's death and the recorder's explain each other."""
        earlier = self.__context__
        return f"{earlier.full_text()}\n{self}" if isinstance(earlier, BenchError) else str(self)


def failure(summary: str, stderr: Path) -> BenchError:
    return BenchError(f"{summary}\n{stderr.read_text(errors='replace')[-STDERR_TAIL_CHARACTERS:]}".rstrip())
