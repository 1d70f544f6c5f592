"""The entry point: picking the command, and turning every failure into a line and a status.

So that ``--help`` is quick, the commands import NumPy and all that builds on it inside functions.
"""

import argparse
import atexit
import errno
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from .. import __version__
from . import compare, compile, evaluate, inspect, predict, train
from .console import PROGRAM, note

_FAILED = 1
_BAD_INPUT = 2
# As a shell reports death by SIGINT and SIGPIPE.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOMEM)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else in the process's arguments, and give its exit status."""
    if argv is None:
        # The process is ours. Ctrl-C must kill it: numba's compiler swallows KeyboardInterrupt,
        # and Python would not see the signal before a long call to LLVM has ended.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        # Searching numba's many objects for cycles, while importing it and again at exit,
        # would take a fifth of a short command's time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            arguments = _parser().parse_args(argv)
            arguments.run(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_unwritten_output()
        return _PIPE_CLOSED
    except MemoryError:
        return _fail("out of memory", _FAILED)
    except OSError as error:
        _drop_unwritten_output()
        place = "" if error.filename is None else f"{error.filename}: "
        status = _FAILED if error.errno in _MACHINE_FAULTS else _BAD_INPUT
        return _fail(f"{place}{error.strerror or error}", status)
    except (ValueError, ImportError) as error:  # The latter is an extra that is not installed.
        return _fail(str(error), _BAD_INPUT)
    return 0


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM, description="Train and use taggers and classifiers whose labels are vectors."
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments, run in (
        ("train", train.SUMMARY, train.add_arguments, train.run),
        ("predict", predict.SUMMARY, predict.add_arguments, predict.run),
        ("evaluate", evaluate.SUMMARY, evaluate.add_arguments, evaluate.run),
        ("inspect", inspect.SUMMARY, inspect.add_arguments, inspect.run),
        ("compare", compare.SUMMARY, compare.add_arguments, compare.run),
        ("compile", compile.SUMMARY, compile.add_arguments, compile.run),
        ("demo", compare.DEMO_SUMMARY, lambda parser: None, compare.run_demo),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        add_arguments(command)
    return parser


def _fail(cause: str, status: int) -> int:
    note(f"{PROGRAM}: {cause}")
    return status


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    note(f"{PROGRAM}: warning: {' '.join(str(message).splitlines())}")


def _drop_unwritten_output() -> None:
    """Keep Python from failing once more, and noisily, when it flushes the streams at exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
