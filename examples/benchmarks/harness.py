"""What the benchmark scripts share. Import it first: it limits every library to one thread."""

import os

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"

import argparse  # noqa: E402
import multiprocessing  # noqa: E402
import resource  # noqa: E402
import statistics  # noqa: E402
import sys  # noqa: E402
import time  # noqa: E402
from collections.abc import Callable, Iterable, Sequence  # noqa: E402
from typing import Any, TypeVar  # noqa: E402

T = TypeVar("T")


def arguments(description: str | None, parts: Iterable[str] = ()) -> argparse.Namespace:
    """Parse the options of a script, which may have parts to choose from."""
    names = list(parts)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", help="folder of corpora; else $PYSTRUCT_DISTRO_DATA, or download")
    parser.add_argument("--seeds", type=int, default=3, help="runs for each figure")
    if names:
        parser.add_argument("parts", nargs="*", help=f"any of {', '.join(names)}; by default all")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if names:
        if unknown := set(options.parts) - set(names):
            parser.error(f"no part is called {min(unknown)}")
        options.parts = options.parts or names
    import numba

    numba.set_num_threads(1)
    return options


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def timed(function: Callable[[], T]) -> tuple[T, float]:
    """Return a call's result and its seconds on the wall clock."""
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def race(runs: int, *functions: Callable[[], Any]) -> list[tuple[Any, float]]:
    """Run rivals in turns, and return each one's last result and median seconds."""
    rounds = [[timed(function) for function in functions] for _ in range(runs)]
    each = zip(*rounds, strict=True)
    return [(own[-1][0], statistics.median(seconds for _, seconds in own)) for own in each]


def _peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def isolated(function: Callable[[], T]) -> tuple[T, float, float]:
    """Call in a forked process; return the result, its peak memory and the rise to it, in MB."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        before = _peak_megabytes()
        result = function()
        sender.send((result, _peak_megabytes(), _peak_megabytes() - before))

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        raise SystemExit("a benchmark run failed, or was killed for lack of memory") from None
    finally:
        process.join()


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table in Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n")
    print("\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), flush=True)
