"""An annotation queue: a few samples of a file, in a new order, as a file of their own."""

import json
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import takewhile

from .base import Format, Request, Sample, contents, is_blank
from .batches import FileBatch, batches_of
from .exports import Export
from .folders import Slots
from .label_studio import LabelStudio
from .prodigy import Prodigy
from .reading import FilePath, open_reader
from .registry import FORMATS
from .source import PADDING
from .tables.jsonl import is_array, is_json
from .text import Raw, Text

_BOM = "\ufeff"
_COLUMNS_LINE = re.compile(r"\A# global\.columns.*\n")  # It heads a CoNLL-U Plus file.


@dataclass(frozen=True)
class Queue(FileBatch):
    """The chosen samples.

    Attributes
    ----------
    heading, ending : str
        What the file has before its first sample, and after its last.
    line_ends : str
        Those after the file's first sample. Its last one may lack them.
    """

    heading: str = ""
    ending: str = ""
    line_ends: str = ""

    def encoded(self, written: list[list[str]]) -> bytes:
        reader, source = self.reader, self.reader.source
        texts = ["".join(lines).removeprefix(_BOM) for lines in written]
        if is_array(source) and is_json(source):
            # NER Annotator's array stands in an object, and may have a null for a skipped text.
            opening = re.sub(r"\[\s*null[\s,nul]*$", "", self.heading)
            closing = self.ending[self.ending.index("]") :]
            text = opening + _array([item.lstrip(PADDING)[1:] for item in texts]) + closing[1:]
        elif isinstance(reader, LabelStudio) and reader.writes_tasks:  # It imports no JSON Lines.
            text = _array(texts) + "\n"
        elif source.is_folder:
            text = "".join(texts)
        else:
            declared = _COLUMNS_LINE.match(source.head[0].removeprefix(_BOM))
            heading = declared[0] if declared else self.heading
            samples = (_COLUMNS_LINE.sub("", sample).rstrip("\r\n") for sample in texts)
            text = heading + "".join(sample + self.line_ends for sample in samples)
        if source.head and source.head[0].startswith(_BOM):
            text = _BOM + text.removeprefix(_BOM)
        return source.encode([text], 1)


def read_queue(
    path: FilePath, request: Request, n: int, priorities: Callable[[FileBatch], Sequence[float]]
) -> Generator[FileBatch, None, None]:
    """Yield one batch, of the `n` samples with the highest priorities, the highest first.

    Blank samples and repeats are passed over. Memory holds only those `n`, and one batch.
    """
    with ExitStack() as stack:
        reader = _for_the_tool(open_reader(path, request, stack))
        _check_can_be_cut(reader)
        best: dict[str, tuple[float, Sample]] = {}
        first, heading, ending = None, "", ""
        for batch in batches_of(reader):
            if first is None:
                leading = takewhile(lambda sample: sample.x is None, batch.samples)
                heading += "".join(line for sample in leading for line in sample.lines)
                first = next(iter(batch.inputs), None)
            ending = "".join(batch.samples[-1].lines)
            ranked = priorities(batch) if batch.inputs else ()
            for priority, sample in zip(ranked, batch.inputs, strict=True):
                if sample.x and not (isinstance(sample.x, str) and is_blank(sample.x)):
                    best.setdefault(repr(sample.x), (priority, sample))
            best = dict(sorted(best.items(), key=lambda item: -item[1][0])[:n])
        if first is None or not best:
            raise reader.source.error(None, "there is no text to choose from")
        whole = "".join(first.lines)
        line_ends = whole[len(whole.rstrip("\r\n")) :]
        yield Queue(reader, [sample for _, sample in best.values()], heading, ending, line_ends)


def _array(items: list[str]) -> str:
    return "[\n" + ",\n".join(item.strip(PADDING) for item in items) + "\n]"


def _for_the_tool(reader: Format) -> Format:
    """Have plain text read as the bare records of the annotation tool that the model came from."""
    source, expected = reader.source, reader.request.expected
    if type(reader) not in (Text, Raw) or not expected.tool or not any(contents(source)):
        return reader
    tool = FORMATS.get(expected.tool, Prodigy)
    key = expected.roles.names[0] if expected.roles and issubclass(tool, Export) else "text"

    def record(line: str) -> str:
        text = line.strip(PADDING)
        return json.dumps({key: text}, ensure_ascii=False) + "\n" if text else "\n"

    source.convert(record)
    request = replace(reader.request, format=None)
    return tool(source, request) if issubclass(tool, Export) else Prodigy(source, request)


def _check_can_be_cut(reader: Format) -> None:
    if reader.source.binary or isinstance(reader, Slots):
        form = reader.source.binary.format if reader.source.binary else reader.name
        cause = f"--least-sure cannot write part of the data as {form}"
        raise reader.source.error(None, f"{cause}; give it as CSV, JSON Lines or plain text")
