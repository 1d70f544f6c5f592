"""Streaming data that is to be labelled, and writing it back with the labels."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .base import Format, Request, Sample
from .reading import FilePath, composed_sample, open_reader

BATCH_CHARS = 1 << 20
# A short line, or a word, costs about as much memory as this many characters.
_LEAST_CHARS = 64


@dataclass(frozen=True)
class FileBatch:
    """Some samples of a file. One that has only blank lines and comments must be rendered too."""

    reader: Format
    samples: list[Sample]

    @cached_property
    def inputs(self) -> list[Sample]:
        """The samples that get labels."""
        return [sample for sample in self.samples if sample.x is not None]

    @cached_property
    def X(self) -> Any:
        """The `inputs` as a model takes them."""
        reader, inputs = self.reader, self.inputs
        X = [sample.x if reader.kind == "spans" else composed_sample(sample.x) for sample in inputs]
        return reader.stack(X, [sample.at for sample in inputs]) if X else X

    def render(
        self,
        y: Sequence[Any],
        probabilities: Sequence[Sequence[float]] | None = None,
        confidence: Sequence[float] | None = None,
    ) -> bytes:
        """Give the samples' lines with their labels. The arguments are as in `Answers`."""
        unknown: list[Any] = [None] * len(y)
        answers = zip(y, probabilities or [()] * len(y), confidence or unknown, strict=True)
        written = [
            sample.lines if sample.x is None else self._written(sample, *next(answers))
            for sample in self.samples
        ]
        return self.encoded(written)

    def encoded(self, written: list[list[str]]) -> bytes:
        """Give the output, from each sample's new lines."""
        lines = [line for sample_lines in written for line in sample_lines]
        return self.reader.source.encode(lines, self.samples[0].start)

    def _written(
        self, sample: Sample, labels: Any, probabilities: Sequence[float], confidence: float | None
    ) -> list[str]:
        if confidence is not None:
            sample = sample._replace(confidence=round(confidence, 4))
        if labels is None:
            return self.reader.write_unanswered(sample)
        labels = [labels] if isinstance(labels, str) else labels
        return self.reader.write(sample, labels, [f"{p:.4f}" for p in probabilities])


class _Ending(FileBatch):
    """What is left to write once a binary table has all its rows."""

    def encoded(self, written: list[list[str]]) -> bytes:
        return self.reader.source.ending()


def read_batches(path: FilePath, request: Request) -> Generator[FileBatch, None, None]:
    """Yield the samples of a file or folder in batches of about `BATCH_CHARS` characters."""
    with ExitStack() as stack:
        reader = open_reader(path, request, stack)
        yield from batches_of(reader)
        if reader.source.binary:
            yield _Ending(reader, [])


def batches_of(reader: Format) -> Iterator[FileBatch]:
    """Yield all the samples of a reader."""
    samples, size = [], 0
    for sample in reader:
        samples.append(sample)
        n_items = max(len(sample.lines), len(sample.x) if isinstance(sample.x, list) else 0)
        size += max(sum(map(len, sample.lines)), _LEAST_CHARS * n_items)
        if size >= BATCH_CHARS:
            yield FileBatch(reader, samples)
            samples, size = [], 0
    if samples:
        yield FileBatch(reader, samples)
