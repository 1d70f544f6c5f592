"""Showing how far a job has come, on standard error."""

import sys
import threading

from tqdm import tqdm


class _Bar(tqdm):
    """A bar that leaves the process as it was."""

    monitor_interval = 0  # No thread of tqdm's outlives the job.


_Bar.set_lock(threading.RLock())  # tqdm's own lock would fix multiprocessing's start method.


class Progress:
    """A context manager that counts ``name`` up to ``total`` on standard error, if ``verbose``.

    A terminal gets a bar. A log gets a plain line for each counted step that has a note, such as
    a round, and one for the last step.
    """

    def __init__(self, name: str, total: int | None, verbose: int) -> None:
        self.name, self.total, self.n, self.note = name, total, 0, ""
        shown = bool(verbose) and sys.stderr is not None
        self._bar = _Bar(
            total=total, desc=name, unit="", miniters=0, disable=None if shown else True
        )
        self._plain, self._logged = shown and self._bar.disable, -1

    def show(self, note: str = "", n: int | None = None) -> None:
        """Say how things stand; ``n`` is how many are done."""
        self.n, self.note = self.n if n is None else n, note
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(self.n - self._bar.n)
        if note and n is not None:
            self._log()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if not failure:
            self._bar.total = self.n  # Stopping early is finishing.
            if self.n != self._logged:
                self._log()
        self._bar.close()

    def _log(self) -> None:
        if self._plain:
            self._logged = self.n
            count = f"{self.n} of {self.total}" if self.total else self.n
            note = f", {self.note}" if self.note else ""
            print(f"{self.name}: {count}{note}", file=sys.stderr, flush=True)
