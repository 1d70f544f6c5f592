"""Finds an encoder's files by name, in a folder or at one commit on the Hugging Face Hub."""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

#: Names a folder in which to look for an encoder's folder that has moved.
SEARCH_VARIABLE = "PYSTRUCT_DISTRO_ENCODERS"
#: Starts a folder's revision. A name's revision is a commit.
DIGEST = "sha256:"

# A download shows its progress once it has taken this many seconds.
_QUIET_SECONDS = 3
_NOT_FOUND = 404


class Checkpoint(ABC):
    """The files of one version of a model.

    Attributes
    ----------
    name : str
        What finds it again: a name on the Hub, or a folder's absolute path.
    folder : Path
        Where the files are, once `find` has found them.
    """

    name: str
    folder: Path

    @staticmethod
    def of(name: str, revision: str | None) -> "Checkpoint":
        """Tell a folder from a name on the Hub, which is ``model`` or ``owner/model``."""
        is_path = os.path.isabs(name) or name.startswith((".", "~")) or name.count("/") > 1
        if revision is None:
            return _Folder(name, None) if is_path or os.path.exists(name) else _Hub(name, None)
        if revision.startswith(DIGEST):
            return _Folder(name, revision)
        if is_path:
            raise ValueError(f"a folder has no revision {revision}")
        return _Hub(name, revision)

    @abstractmethod
    def find(self, file: str) -> Path | None:
        """Return a file's path, downloading it if need be, or None if it is not to be had."""

    @abstractmethod
    def revision(self, patterns: Iterable[str]) -> str:
        """Return what identifies the files that match these patterns.

        Raises
        ------
        ValueError
            If they are not those of the revision that was asked for.
        """

    def has(self, file: str) -> bool:
        """Tell whether `find` would give a file, without downloading it."""
        return self.find(file) is not None

    def doubt(self, file: str) -> str | None:
        """Say why a file that `find` did not give may exist all the same, if it may."""
        return None

    def require(self, file: str) -> Path:
        """Return the path of a file that must be there."""
        if path := self.find(file):
            return path
        raise ValueError(self.doubt(file) or f"it has no {file}")

    def json(self, file: str) -> Any:
        """Return a JSON file's contents, or an empty dict if there is no such file."""
        path = self.find(file)
        return json.loads(path.read_bytes()) if path else {}


def is_inside(file: str) -> bool:
    """Tell whether a file's name, as a model gives it, stays inside the model's folder."""
    return all(re.fullmatch(r"[^.:\\][^:\\]*", step) for step in file.split("/"))


class _Folder(Checkpoint):
    def __init__(self, name: str, digest: str | None) -> None:
        folder = Path(name).expanduser()
        if digest and os.environ.get(SEARCH_VARIABLE):
            moved = Path(os.environ[SEARCH_VARIABLE], folder.name)
            folder = moved if moved.is_dir() else folder
        if folder.is_file():
            raise ValueError("it is a file: give the folder that holds its config.json")
        if not folder.is_dir():
            advice = f". If it has moved, set {SEARCH_VARIABLE} to the folder that now holds it"
            raise ValueError(f"there is no such folder{advice if digest else ''}")
        self.name, self.folder, self._digest = os.path.abspath(folder), folder, digest

    def find(self, file: str) -> Path | None:
        path = self.folder / file
        return path if is_inside(file) and path.is_file() else None

    def revision(self, patterns: Iterable[str]) -> str:
        matches = [list(self.folder.glob(pattern)) for pattern in patterns]
        found = _digest(map(sorted, matches))
        if self._digest in (None, found):
            return found
        # Saved models also hold digests that take files of one name in the disk's own order.
        if self._digest == _digest(sorted(paths, key=lambda path: path.name) for paths in matches):
            return self._digest
        raise ValueError(
            f"the files in {self.folder} are not those that the model was trained with"
        )


def _digest(groups: Iterable[list[Path]]) -> str:
    digest = hashlib.sha256()
    for path in chain.from_iterable(groups):
        digest.update(f"{path.name} {path.stat().st_size}\n".encode())
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return DIGEST + digest.hexdigest()


class _Hub(Checkpoint):
    """Asks for files one by one. A mirror may list none, and the cache may hold only some."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        self._failures: dict[str, Exception] = {}
        self._is_reachable = True
        try:
            self.folder = self._download("config.json", revision).parent
        except Exception as error:  # The library's errors share no narrower base.
            wanted = f"revision {revision} of it" if revision else "a model of that name"
            raise ValueError(
                f"it is not a folder, and the Hugging Face Hub did not give {wanted} ({error})"
            ) from error
        self._commit = self.folder.name

    def find(self, file: str) -> Path | None:
        from huggingface_hub.errors import EntryNotFoundError

        if not is_inside(file):
            return None
        if (self.folder / file).is_file():
            return self.folder / file
        # The cache's own record of a file that a commit lacks.
        absence = self.folder.parents[1] / ".no_exist" / self._commit / file
        if absence.exists() or file in self._failures:
            return None
        try:
            return self._download(file, self._commit)
        except EntryNotFoundError as error:
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            if response is not None and response.status_code == _NOT_FOUND:
                with suppress(OSError):  # The library keeps no record of a mirror's plain 404.
                    absence.parent.mkdir(parents=True, exist_ok=True)
                    absence.touch()
            else:
                self._failures[file] = error.__cause__ or error  # type: ignore[assignment]
                self._is_reachable = response is not None
            return None

    def has(self, file: str) -> bool:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        if not (self.folder / file).is_file():
            try:
                get_hf_file_metadata(hf_hub_url(self.name, file, revision=self._commit))
            except Exception:  # It is absent, or out of reach.
                return False
        return True

    def revision(self, patterns: Iterable[str]) -> str:
        return self._commit

    def doubt(self, file: str) -> str | None:
        if file not in self._failures:
            return None
        return (
            f"its {file} is not in Hugging Face's cache, and the Hub did not say whether there is "
            f"one. Connect to the Hub once, or give the model's folder ({self._failures[file]})"
        )

    def _download(self, file: str, revision: str | None) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import tqdm

        class LateBar(tqdm):
            """Shows nothing for a small file."""

            monitor_interval = 0

            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **{**options, "delay": _QUIET_SECONDS})

        options = {"local_files_only": not self._is_reachable, "tqdm_class": LateBar}
        return Path(hf_hub_download(self.name, file, revision=revision, **options))
