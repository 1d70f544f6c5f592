"""Folders of documents, with one folder for each class or without labels."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing

from .errors import error_at, quote, warn_about
from .source import count_line_ends
from .streams import BINARY, choose_encoding, read_chunks, undecodable

MAX_DOCUMENT_BYTES = 1 << 26

_CLUTTER = {"Thumbs.db", "desktop.ini", "__MACOSX", "Icon\r"}
_BREAKS = re.compile(r"[\t\r\n]")
# Windows-1252 as browsers read it: its five unassigned bytes are as in Latin-1.
_CP1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 160)}


class DocumentReader:
    """Decodes the documents of one folder, each on its own evidence.

    Collections of mail and news mix encodings, and a stray byte hardly changes a document's
    class. So by default a file that is not UTF-8 is read as Windows-1252, with one warning.
    """

    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self._warned = False

    def read(self, path: str) -> str:
        """Return the text of a file, with LF line ends."""
        data = bytearray()
        with closing(read_chunks(path)) as chunks:
            for chunk in chunks:
                data += chunk
                if len(data) > MAX_DOCUMENT_BYTES:
                    cause = f"the document has more than {MAX_DOCUMENT_BYTES:,} bytes"
                    raise error_at(path, None, cause)
        text = self._decode(path, bytes(data))
        if "\0" in text:
            raise error_at(path, None, BINARY)
        return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")

    def _decode(self, path: str, data: bytes) -> str:
        codec, mark = choose_encoding(path, data, self._encoding)
        try:
            return data[len(mark) :].decode(codec or "utf-8")
        except UnicodeError as error:
            if codec is not None:
                before, cause = undecodable(error, codec)
                raise error_at(path, 1 + count_line_ends(before), cause) from None
        if not self._warned and b"\0" not in data:
            self._warned = True
            warn_about(
                path,
                "not UTF-8; this file and others like it are read as Windows-1252 (Latin-1) "
                "unless you give --encoding",
            )
        return data.decode("latin-1").translate(_CP1252)


def _children(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise error_at(folder, None, f"cannot read it: {error.strerror}") from None
    visible = (name for name in names if not name.startswith(".") and name not in _CLUTTER)
    return [os.path.join(folder, name) for name in visible]


def documents(folder: str) -> Iterator[str]:
    """Yield the paths of the files at any depth of `folder`, in order of name."""
    stack = [(os.path.realpath(folder), iter(_children(folder)))]
    while stack:
        path = next(stack[-1][1], None)
        if path is None:
            stack.pop()
        elif os.path.isdir(path):
            real = os.path.realpath(path)
            if any(real == ancestor for ancestor, _ in stack):
                raise error_at(path, None, "this link leads back to a folder that contains it")
            stack.append((real, iter(_children(path))))
        elif os.path.isfile(path):
            yield path
        else:
            raise error_at(path, None, "this is a broken link, a pipe or a device, not a document")


def read_classes(folder: str, encoding: str | None, forced: bool) -> tuple[list[str], list[str]]:
    """Return the texts under the folders in `folder`, and for each the name of its folder.

    `forced` says that the user named the format, and so vouches for an unusual layout.
    """
    children = _children(folder)
    classes = {path: list(documents(path)) for path in children if os.path.isdir(path)}
    filled = {path: files for path, files in classes.items() if files}
    if not filled:
        raise error_at(folder, None, "no labelled documents; put them in one folder for each class")
    nested = all(os.path.dirname(file) != path for path in filled for file in filled[path])
    if nested and not forced:
        raise error_at(
            folder,
            None,
            f"its folders hold only folders; name one, such as {next(iter(filled))}, "
            "or give --format folder if they are the classes",
        )
    if skipped := [path for path in children if path not in filled]:
        warn_about(
            folder,
            f"skipped {len(skipped)} empty folder(s) or file(s) outside the class folders, "
            f"such as {quote(os.path.basename(skipped[0]))}",
        )
    reader = DocumentReader(encoding)
    texts, labels = [], []
    for path, files in filled.items():
        label = os.path.basename(path)
        if _BREAKS.search(label) or re.search("[\ud800-\udfff]", label):
            raise error_at(path, None, "a class name must be valid text without tabs or line ends")
        texts += [reader.read(file) for file in files]
        labels += [label] * len(files)
    return texts, labels


def write(paths: list[str], labels: Sequence[str]) -> bytes:
    """Return one line of path, tab and label for each document."""
    lines = []
    for path, label in zip(paths, labels, strict=True):
        if _BREAKS.search(path + label):
            cause = f"the path or its label {quote(label)} has a tab or a line end in it"
            raise error_at(path, None, f"{cause}, so it cannot be listed")
        lines.append(os.fsencode(path) + f"\t{label}\n".encode("utf-8", "surrogateescape"))
    return b"".join(lines)
