"""The benchmark tasks. Corpora come from a given folder, else from their public homes.

A folder holds files such as ``eu_bdt-train.conllu`` and ``wnut17-train.conll``, their ``dev`` and
``test`` files, ``banking77-train5.csv`` and its kin, and ``20news-bydate.tar.gz``.
"""

import csv
import os
import shutil
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.datasets import fetch_20newsgroups
from sklearn.feature_extraction.text import TfidfVectorizer

from pystruct_distro.comparison import demo
from pystruct_distro.core.output import atomic_write
from pystruct_distro.formats.reading import read

UD_HOME = "https://raw.githubusercontent.com/UniversalDependencies"
UD_FILES = {
    "en_ewt": "UD_English-EWT/r2.16/en_ewt-ud-{split}.conllu",
    "eu_bdt": "UD_Basque-BDT/r1.4/eu-ud-{split}.conllu",
    "el_gdt": "UD_Greek-GDT/r2.5/el_gdt-ud-{split}.conllu",
    "got_proiel": "UD_Gothic-PROIEL/r2.5/got_proiel-ud-{split}.conllu",
}
WNUT_HOME = "https://raw.githubusercontent.com/leondz/emerging_entities_17/master"
WNUT_FILES = {
    "train": "wnut17train.conll",
    "test": "emerging.test.annotated",
    "dev": "emerging.dev.conll",
}
INTENTS_HOME = "https://raw.githubusercontent.com/jianguoz/Few-Shot-Intent-Detection/main/Datasets"
INTENT_SPLITS = {"train5": "train_5", "train10": "train_10", "train": "train"}
INTENT_SPLITS |= {"dev": "valid", "test": "test"}
TREEBANK_TASKS = {
    "en-xpos": ("en_ewt", "xpos"),
    "eu-case": ("eu_bdt", "morph"),
    "eu-morph": ("eu_bdt", "morph"),
    "el-morph": ("el_gdt", "morph"),
    "got-morph": ("got_proiel", "morph"),
}


class Split(NamedTuple):
    """Samples and their labels."""

    X: Any
    y: Any

    def take(self, rows: Any) -> "Split":
        """Return the samples with these numbers."""
        matrix = [sparse.issparse(part) or isinstance(part, np.ndarray) for part in self]
        parts = zip(self, matrix, strict=True)
        return Split(*(part[rows] if whole else [part[i] for i in rows] for part, whole in parts))

    def sample(self, n: int | None, seed: int = 0) -> "Split":
        """Return ``n`` random samples, or all of them shuffled."""
        total = self.y.shape[0] if sparse.issparse(self.y) else len(self.y)
        return self.take(np.random.RandomState(seed).permutation(total)[:n])


class Task(NamedTuple):
    """Settings are chosen on ``dev``, and figures come from ``test``."""

    train: Split
    test: Split
    dev: Split | None = None


def _given(folder: str | None, name: str) -> Path | None:
    folder = folder or os.environ.get("PYSTRUCT_DISTRO_DATA")
    if folder and not Path(folder, name).is_file():
        raise SystemExit(f"{name} is not in {folder}")
    return Path(folder, name) if folder else None


def given_file(folder: str | None, name: str) -> Path:
    """Return a file that has no public home in this form, and so must be in the folder."""
    if (path := _given(folder, name)) is None:
        raise SystemExit(f"name the folder that holds {name} with --data")
    return path


def _offline(what: str, error: Exception) -> SystemExit:
    return SystemExit(
        f"Could not download {what} ({error}). If you are offline, put the corpora in a folder "
        "and name it with --data; docs/benchmarks.md lists the files."
    )


def treebank_file(folder: str | None, treebank: str, split: str) -> Path:
    """Return a CoNLL-U file, downloading it once if no folder is given."""
    url = f"{UD_HOME}/{UD_FILES[treebank].format(split=split)}"
    return _file(folder, f"{treebank}-{split}.conllu", url)


def wnut_file(folder: str | None, split: str) -> Path:
    """Return a column file of WNUT-17, downloading it once if no folder is given."""
    return _file(folder, f"wnut17-{split}.conll", f"{WNUT_HOME}/{WNUT_FILES[split]}")


def cache_folder() -> Path:
    """Return where downloads are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pystruct_distro")


def litbank(folder: str | None) -> Task:
    """Return passages of fiction with nested entities, which must be in the folder."""
    paths = [_given(folder, f"litbank-{split}.jsonl.gz") for split in ("train", "test")]
    if None in paths:
        raise SystemExit("LitBank is not downloaded: name its folder with --data")
    return Task(*(Split(*read(path)) for path in paths))


def _file(folder: str | None, name: str, url: str) -> Path:
    cache = cache_folder()
    path = _given(folder, name) or cache / name
    if not path.exists():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with urllib.request.urlopen(url, timeout=60) as reply, atomic_write(path) as file:
                shutil.copyfileobj(reply, file)
                if reply.length:
                    raise OSError("the transfer was cut short")
        except (OSError, HTTPException) as error:
            raise _offline(url, error) from None
    return path


def treebank(name: str, folder: str | None, n_sentences: int | None = None) -> Task:
    """Return a tagging task as lists of words, with all training sentences or a random few."""
    source, label = TREEBANK_TASKS[name]
    splits = []
    for split in ("train", "test", "dev"):
        X, y = read(treebank_file(folder, source, split), label=label)
        splits.append(
            Split(X, [list(map(_case_only, tags)) for tags in y] if name == "eu-case" else y)
        )
    train = splits[0] if n_sentences is None else splits[0].sample(n_sentences)
    return Task(train, *splits[1:])


def wnut(folder: str | None) -> Task:
    """Return WNUT-17: entities of six types in noisy English, as BIO tags."""
    train, test, dev = (Split(*read(wnut_file(folder, split))) for split in WNUT_FILES)
    return Task(train, test, dev)


def _case_only(tag: str) -> str:
    upos, *features = tag.split("|")
    return "|".join([upos, *(feature for feature in features if feature.startswith("Case="))])


def letters() -> Task:
    """Return pystruct's OCR words: fold 1 trains, and the other nine test."""
    return Task(*(Split(*pair) for pair in demo.letters()))


def intents(name: str, split: str, folder: str | None) -> Split:
    """Return the texts of banking77 or clinc150: a split of `INTENT_SPLITS`."""
    if path := _given(folder, f"{name}-{split}.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        return Split([row["text"] for row in rows], [row["label"] for row in rows])
    home = f"{INTENTS_HOME}/{name.upper()}/{INTENT_SPLITS[split]}"
    files = (
        _file(None, f"{name}-{split}.{part}", f"{home}/{part}") for part in ("seq.in", "label")
    )
    return Split(*(file.read_text("utf-8").strip().split("\n") for file in files))


def posts(folder: str | None) -> list[Split]:
    """Return the training and test posts of 20 Newsgroups, as they were written."""
    path = _given(folder, "20news-bydate.tar.gz")
    if path is None:
        try:
            bunches = [fetch_20newsgroups(subset=subset) for subset in ("train", "test")]
        except (OSError, HTTPException) as error:
            raise _offline("20 Newsgroups", error) from None
        found = [
            (*Path(name).parts[-3:], text)
            for b in bunches
            for name, text in zip(b.filenames, b.data, strict=True)
        ]
    else:
        with tarfile.open(path) as archive:
            files = ((member.name, archive.extractfile(member)) for member in archive)
            found = [(*Path(name).parts[-3:], f.read().decode("latin-1")) for name, f in files if f]
    found.sort(key=lambda post: (post[1], int(post[2])))  # by group, then by article number
    chosen = ([p for p in found if p[0].endswith(subset)] for subset in ("train", "test"))
    return [Split([p[3] for p in ps], [p[1] for p in ps]) for ps in chosen]


def news(folder: str | None) -> Task:
    """Return 20 Newsgroups, whole posts, as tf-idf with numbered groups."""
    train, test = posts(folder)
    groups, words = np.unique(train.y), TfidfVectorizer(sublinear_tf=True).fit(train.X)
    return Task(*(Split(words.transform(X), groups.searchsorted(y)) for X, y in (train, test)))
