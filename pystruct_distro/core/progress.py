"""Progress on standard error: a bar on a terminal, and a few plain lines anywhere else."""

import sys
import threading
import time
from typing import Any

from tqdm import tqdm

# Seconds before the first plain line. Each wait is twice the last, so a long job writes few.
_FIRST_WAIT = 5.0


class _Bar(tqdm):
    monitor_interval = 0  # no thread of tqdm's outlives the job


class Progress:
    """A context manager that counts ``name`` up to ``total``, with a note, if ``verbose``."""

    def __init__(self, name: str, total: int | None, verbose: Any) -> None:
        self.name, self.total, self.n, self.note = name, total, 0, ""
        shown = bool(verbose) and sys.stderr is not None
        self.bar = None
        if shown and sys.stderr.isatty():
            _Bar.set_lock(threading.RLock())  # tqdm's own would fix multiprocessing's start method
            self.bar = _Bar(total=total, desc=name, unit="", miniters=0)
        self.plain = shown and self.bar is None
        self.started, self.wait = time.monotonic(), _FIRST_WAIT

    def show(self, note: str = "", n: int | None = None) -> None:
        """Say how things stand; ``n`` is how many are done."""
        self.n, self.note = self.n if n is None else n, note
        if self.bar is not None:
            self.bar.set_postfix_str(note, refresh=False)
            self.bar.update(self.n - self.bar.n)
        elif self.plain and time.monotonic() - self.started > self.wait:
            self.wait *= 2
            self._write(f" of {self.total}" if self.total else "")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, failure: Any, *details: Any) -> None:
        if self.bar is not None:
            self.bar.total = self.total if failure else self.n  # stopping early is finishing
            self.bar.close()
        elif self.plain and not failure:
            self._write("")

    def _write(self, of_total: str) -> None:
        seconds = time.monotonic() - self.started
        facts = [f"{self.name}: {self.n}{of_total}", self.note, f"{seconds:.0f} s"]
        print(", ".join(filter(None, facts)), file=sys.stderr, flush=True)
