"""``pystruct-distro compare``, and ``demo``, which compares on data that comes with pystruct."""

import argparse
import json

from ..core.input import error_at
from . import options, train
from .console import announcing_compilation, note, report

SUMMARY = "Find out whether label vectors help on your data, against the standard one-hot model."
DEMO_SUMMARY = "Compare pystruct's ChainCRF with label vectors on handwritten words (two minutes)."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("train", metavar="TRAIN", help="the data to train on")
    add("test", metavar="TEST", help="the data to score on")
    add("--dev", metavar="DATA", help="held-out data, on which each system chooses C and a round")
    add(
        "--seeds",
        type=options.whole_number(1, 1000),
        default=3,
        metavar="N",
        help="the fits behind each figure, from --seed up (default: 3)",
    )
    add(
        "--time-limit",
        type=options.whole_number(0),
        default=60,
        metavar="SECONDS",
        help="for pystruct's own model; 0 leaves it out (default: 60)",
    )
    add("--json", action="store_true", help="print the figures as JSON")
    add("--plot", metavar="FILE", help="draw them in a .png, .pdf or .svg")
    options.add_reading(parser, "upos")
    train.add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    paths = [path for path in (arguments.train, arguments.test, arguments.dev) if path is not None]
    if arguments.plot is not None:
        options.check_picture(arguments.plot, train.inputs(arguments, paths))
    file, *_ = files = train.read_files(arguments, paths[:1], paths[1:])
    if file.weights:
        raise error_at(file.name, None, "compare takes no weights; delete the @weight lines")
    given = train.settings(arguments, file)

    from ..comparison.study import compare
    from ..plotting import plot_comparison

    note(f"Comparing on {file.name}, with {len(file.labels):,} labels.")
    limits = {"seeds": arguments.seeds, "time_limit": arguments.time_limit}
    first, second, *dev = ((one.X, one.y) for one in files)
    with train.training_on(file, given):
        found = compare(first, second, dev[0] if dev else None, verbose=1, **given, **limits)
    # The figures come first: they took long, and a full disk must not lose them.
    text = json.dumps(found.scores, indent=2, allow_nan=False) if arguments.json else str(found)
    report(text.splitlines())
    if arguments.plot is not None:
        options.save_picture(plot_comparison(found), arguments.plot)


def run_demo(arguments: argparse.Namespace) -> None:
    with announcing_compilation():
        report(demo_table())


def demo_table(n_words: int | None = None) -> list[str]:
    """Give the demo's table, on about `n_words` words of each set or on all."""
    from threadpoolctl import threadpool_limits

    from ..comparison.demo import demo  # first, since a limit reaches only loaded libraries

    # The matrices are small: on a busy machine, threads that wait for each other slow every fit.
    with threadpool_limits(1):
        return demo(note, n_words)
