"""Compact taggers against full ones and CRFsuite's: the file, memory after loading, accuracy."""

import harness  # isort: skip

import tempfile
import tracemalloc
from pathlib import Path

import corpora
import pycrfsuite

from pystruct_distro import DistroTagger, load
from pystruct_distro.text.features import token_features

TASKS = ("eu-morph", "en-xpos")


def ours(tagger: DistroTagger, task: corpora.Task, path: Path) -> list[str]:
    tagger.save(path)
    tracemalloc.start()
    loaded = load(path)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    sizes = (f"{n_bytes / 1e6:.1f}" for n_bytes in (path.stat().st_size, held))
    return [*sizes, f"{100 * loaded.score(*task.test):.2f}"]


def crfsuite(task: corpora.Task, path: Path) -> list[str]:
    """Train CRFsuite with the settings that dev chooses for it on en-xpos."""
    trainer = pycrfsuite.Trainer("pa", {"max_iterations": 10, "c": 0.1}, verbose=False)
    trainer.set("feature.possible_transitions", True)
    for words, tags in zip(*task.train, strict=True):
        trainer.append(token_features(words), tags)
    trainer.train(str(path))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    right = [
        guess == tag
        for words, tags in zip(*task.test, strict=True)
        for guess, tag in zip(tagger.tag(token_features(words)), tags, strict=True)
    ]
    return [f"{path.stat().st_size / 1e6:.1f}", "", f"{100 * sum(right) / len(right):.2f}"]


def rows(name: str, folder: str | None, path: Path) -> list[list[str]]:
    task, found = corpora.treebank(name, folder), []
    for features in ("default", "basic"):
        tagger = DistroTagger(features=features).fit(*task.train)
        found.append([name, features, "Full", *ours(tagger, task, path)])
        found.append([name, features, "Compact", *ours(tagger.compact(), task, path)])
    if name == "en-xpos":  # with 845 tags it takes too long
        found.append([name, "basic", "CRFsuite", *crfsuite(task, path)])
    return found


if __name__ == "__main__":
    options = harness.arguments(__doc__, TASKS)
    with tempfile.TemporaryDirectory() as scratch:
        harness.table(
            "Saved taggers, with one seed",
            ["Task", "Features", "Model", "File (MB)", "Loaded (MB)", "Accuracy"],
            [row for name in options.parts for row in rows(name, options.data, Path(scratch, "m"))],
        )
