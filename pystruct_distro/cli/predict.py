"""``pystruct-distro predict``."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import TextIO

from ..core.input import error_at
from ..core.output import atomic_write, is_stream
from ..formats.reading import check_label_applies, read_batches
from . import options
from .console import announcing_compilation, standard_output
from .model import Model

SUMMARY = "Label data with a model, and write it back with the labels in place."

_SPOOL_BYTES = 1 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL DATA [options]"
    options.add_model(parser)
    options.add_data(parser, "the model's")
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="-", help="(default: standard output)"
    )
    parser.add_argument(
        "--to",
        choices=["conllu"],
        help="write plain text as CoNLL-U, as -o FILE.conllu does (default: in its own format)",
    )
    parser.add_argument(
        "--probabilities",
        action="store_true",
        help="write each label's probability after it; for a model trained with the log loss",
    )


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output != "-":
        options.check_output("-o", output, [arguments.model, arguments.data])
    model = Model.for_data(arguments.model)
    if arguments.probabilities and model.trained.loss != "log":
        cause = f"its loss is {model.trained.loss}, which gives no probabilities"
        raise error_at(model.path, None, f"{cause}; train with --loss log")
    stored = options.is_stored(arguments.data)
    chunks = _predictions(
        model, arguments, show_progress=output != "-" or (stored and not _is_terminal(sys.stdout))
    )
    # A file is replaced whole, but what went to a pipe or a device cannot be taken back.
    if stored and (output == "-" or is_stream(output)):
        chunks = _once_complete(chunks)
    if output == "-":
        for chunk in chunks:
            with standard_output() as stream:
                while chunk:  # Under `python -u` one call may take only a part.
                    chunk = chunk[stream.buffer.write(chunk) or 0 :]
    else:
        with atomic_write(output) as file:
            file.writelines(chunks)


def _predictions(
    model: Model, arguments: argparse.Namespace, show_progress: bool
) -> Iterator[bytes]:
    from ..core.progress import Progress

    needs = {"labelled": False, "probabilities": arguments.probabilities}
    needs["to_conllu"] = arguments.to == "conllu" or arguments.output.lower().endswith(".conllu")
    batches = read_batches(arguments.data, options.request(arguments, model.expected, **needs))
    shown = show_progress and _is_terminal(sys.stderr)
    progress = Progress("samples", None, verbose=shown)
    with closing(batches), progress, announcing_compilation():
        for batch in batches:
            _check_form(batch.binary, arguments.output)
            if not batch.n_samples:
                yield batch.render([])
                continue
            check_label_applies(arguments.label, arguments.data, batch.format)
            y = model.predict(batch.X, batch.kind)
            yield batch.render(
                y, model.probabilities(batch.X, y) if arguments.probabilities else None
            )
            progress.show(n=progress.n + batch.n_samples)


def _check_form(binary: str | None, output: str) -> None:
    """Refuse an output that calls for another form than the data's own, which it will have."""
    suffix = os.path.splitext(output)[1][1:].lower()
    named = ("xlsx", "parquet", *(("csv", "tsv", "json", "jsonl", "txt") if binary else ()))
    if suffix in named and suffix != binary:
        cause = f"the data is written back as it came, as {binary or 'text'}, not as .{suffix}"
        raise error_at(output, None, cause)
    if binary and output == "-" and _is_terminal(sys.stdout):
        raise ValueError(f"{binary} cannot be shown on a terminal; give -o FILE.{binary}")


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _once_complete(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield nothing until all of `chunks` has come, so that a late fault leaves no output."""
    spool = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
    try:
        for chunk in chunks:
            spool.write(chunk)
        spool.seek(0)
        yield from iter(lambda: spool.read(_SPOOL_BYTES), b"")
    except OSError as error:
        error.filename = error.filename or f"the temporary folder {tempfile.gettempdir()}"
        raise
    finally:
        with suppress(OSError):  # On a full disk, closing tries the failed write again.
            spool.close()
