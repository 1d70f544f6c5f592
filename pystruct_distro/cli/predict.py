"""``pystruct-distro predict``."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import BinaryIO

from tqdm import tqdm

from ..core.files import atomic_write
from ..formats.batches import read_batches
from ..formats.streams import CHUNK_BYTES
from . import options
from .console import standard_output
from .model import Model

SUMMARY = "Label data with a model, and write it back with the labels in place."

_SPOOL_BYTES = 1 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, "the model's")
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="-", help="(default: standard output)"
    )


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output != "-":
        options.check_output("-o", output, [arguments.model, arguments.data])
    model = Model(arguments.model)
    stored = options.is_stored(arguments.data)
    chunks = _predictions(model, arguments, show_progress=stored or output != "-")
    # A file is replaced whole, but what went to a pipe or a device cannot be taken back.
    if stored and (output == "-" or (os.path.exists(output) and not os.path.isfile(output))):
        chunks = _once_complete(chunks)
    if output == "-":
        for chunk in chunks:
            with standard_output() as stream:
                _write_all(stream.buffer, chunk)
    else:
        with atomic_write(output) as file:
            file.writelines(chunks)


def _predictions(
    model: Model, arguments: argparse.Namespace, show_progress: bool
) -> Iterator[bytes]:
    model.check_reads_data()
    batches = read_batches(
        arguments.data,
        model.kind,
        format=arguments.format,
        encoding=arguments.encoding,
        label=model.column(arguments.label),
        labels=model.names,
        n_features=model.n_columns,
    )
    shown = show_progress and sys.stderr is not None and sys.stderr.isatty()
    bar = tqdm(unit=f" {model.kind}", disable=not shown, leave=False, delay=2)
    with closing(batches), bar:
        for batch in batches:
            if batch.n_samples:
                options.check_label_applies(arguments.label, arguments.data, batch.format)
            yield batch.render(model.predict(batch.X) if batch.n_samples else [])
            bar.update(batch.n_samples)


def _once_complete(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield nothing until all of `chunks` has come, so that a late fault leaves no output."""
    spool = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
    try:
        for chunk in chunks:
            spool.write(chunk)
        spool.seek(0)
        yield from iter(lambda: spool.read(CHUNK_BYTES), b"")
    except OSError as error:
        error.filename = error.filename or f"the temporary folder {tempfile.gettempdir()}"
        raise
    finally:
        with suppress(OSError):  # On a full disk, closing tries the failed write again.
            spool.close()


def _write_all(stream: BinaryIO, data: bytes) -> None:
    """Write all of `data`; under ``python -u`` one call may take only a part."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) or 0 :]
