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
from ..formats.base import Request
from ..formats.batches import FileBatch, read_batches
from ..formats.queue import read_queue
from ..formats.reading import check_label_applies
from . import options
from .answers import answer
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
    add = parser.add_argument_group("how sure the model is").add_argument
    add("--probabilities", action="store_true", help="write that of each label or span")
    add(
        "--top",
        type=options.whole_number(1),
        metavar="K",
        help="write a classifier's K best labels",
    )
    add(
        "--min-confidence",
        type=options.probability,
        metavar="P",
        help="leave out each answer or span that is less sure than P",
    )
    add(
        "--least-sure",
        type=options.whole_number(1),
        metavar="N",
        help="write only the N texts that are best annotated next, the least sure first",
    )


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output != "-":
        options.check_output("-o", output, [arguments.model, arguments.data])
    model = Model.for_data(arguments.model)
    _check_confidence_options(model, arguments)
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


def _check_confidence_options(model: Model, arguments: argparse.Namespace) -> None:
    if arguments.top and model.sequences:
        remedy = "--probabilities says how sure it is of each word or span"
        raise error_at(
            model.path, None, f"--top is for classifiers, but this is a tagger; {remedy}"
        )
    asked = arguments.probabilities or arguments.top or arguments.least_sure
    if asked or arguments.min_confidence is not None:
        try:
            model.trained.decision.required_temperature()
        except ValueError as error:
            raise error_at(model.path, None, str(error)) from None


def _predictions(
    model: Model, arguments: argparse.Namespace, show_progress: bool
) -> Iterator[bytes]:
    from ..core.progress import Progress
    from ..evaluation.probabilities import doubts

    progress = Progress("samples", None, verbose=show_progress and _is_terminal(sys.stderr))

    def priorities(batch: FileBatch) -> list[float]:
        progress.show(n=progress.n + len(batch.inputs))
        return list(doubts(model.trained, batch.X).tolist())

    request = _request(model, arguments)
    if arguments.least_sure:
        batches = read_queue(arguments.data, request, arguments.least_sure, priorities)
    else:
        batches = read_batches(arguments.data, request)
    with closing(batches), progress, announcing_compilation():
        for batch in batches:
            binary = batch.reader.source.binary
            _check_form(binary.format if binary else None, arguments.output)
            if not batch.inputs:
                yield batch.render([])
                continue
            check_label_applies(arguments.label, arguments.data, batch.reader.name)
            yield batch.render(*answer(model, batch))
            progress.show(n=progress.n + len(batch.inputs))


def _request(model: Model, arguments: argparse.Namespace) -> Request:
    return options.request(
        arguments,
        model.expected,
        labelled=False,
        probabilities=arguments.probabilities,
        top=arguments.top,
        min_confidence=arguments.min_confidence,
        to_conllu=arguments.to == "conllu" or arguments.output.lower().endswith(".conllu"),
    )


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
