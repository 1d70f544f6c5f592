"""Serving a saved model: its first answer, one text a call, and encoders with and without torch.

The parts "start", "one" and "encoders" are timed. "one" needs fastText, and "encoders" and
"accuracy" need the extras `onnx` and `encoder`.
"""

import harness  # isort: skip

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import corpora
import numpy as np

from pystruct_distro import DistroClassifier, DistroTagger, Encoder, load_predictor
from pystruct_distro.features.terms import split_words

ONNX, TORCH = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
PREFIX = "__label__"
ENCODERS = {
    "ONNX, int8": Encoder(ONNX),
    "torch": Encoder(TORCH, runtime="torch"),
    "torch, float32": Encoder(TORCH, runtime="torch", precision="float32"),
}
# Linux's record of the peak. getrusage would count the parent's memory too.
FIRST_ANSWER = """
import pystruct_distro
pystruct_distro.{loader}({path!r}).predict([{sample!r}])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def first_answer(loader: str, path: Path, sample: Any, runs: int, **settings: str) -> str:
    """Start processes that load a model and predict once; give their seconds and peak memory."""
    code = FIRST_ANSWER.format(loader=loader, path=str(path), sample=sample)
    command, environment = [sys.executable, "-c", code], os.environ | settings
    ((peak, seconds),) = harness.race(
        runs, partial(subprocess.check_output, command, env=environment)
    )
    return f"{seconds:.2f} s, {int(peak) * 1024 / 1e6:.0f} MB"


def start(data: str | None, folder: Path) -> None:
    texts, sentences = corpora.intents("banking77", "train10", data), corpora.wnut(data).train
    models = {"banking77": (DistroClassifier(), texts), "wnut": (DistroTagger(), sentences)}
    rows = []
    for name, (model, train) in models.items():
        model.fit(*train).save(path := folder / f"{name}.npz")
        answer = partial(first_answer, path=path, sample=train.X[0])
        cache = {"NUMBA_CACHE_DIR": str(folder / name)}
        empty = answer("load_predictor", runs=1, **cache)
        command = [sys.executable, "-m", "pystruct_distro", "compile", str(path)]
        subprocess.check_output(command, env=os.environ | cache)
        filled = [answer(loader, runs=5, **cache) for loader in ("load", "load_predictor")]
        rows.append([name, *filled, empty])
    header = ["Model", "`load`", "`load_predictor`", "The same before `compile`"]
    harness.table("From starting Python to the first answer", header, rows)


def one_at_a_time(predict: Callable[[list[str]], Any], texts: list[str]) -> list[Any]:
    return [predict([text]) for text in texts]


def fasttext_model(train: Any, folder: Path, **settings: Any) -> Callable[[list[str]], Any]:
    """Train fastText on our words. Both sides start from raw texts, and split them alike."""
    import fasttext

    order = np.random.default_rng(0).permutation(len(train.X))
    lines = (f"{PREFIX}{train.y[i]} {' '.join(split_words(train.X[i]))}\n" for i in order)
    (folder / "train.txt").write_text("".join(lines), "utf-8")
    options = {"epoch": 100, "lr": 1.0, "bucket": 500_000, "thread": 1, "verbose": 0}
    model = fasttext.train_supervised(str(folder / "train.txt"), **options, **settings)
    return lambda texts: model.predict([" ".join(split_words(texts[0]))])[0][0]


def one(data: str | None, folder: Path) -> None:
    rows = []
    for task in ("banking77", "clinc150"):
        train, test = (corpora.intents(task, part, data) for part in ("train", "test"))
        estimator = DistroClassifier().fit(*train)
        estimator.save(folder / "model.npz")
        systems = [
            load_predictor(folder / "model.npz").predict,
            estimator.predict,
            fasttext_model(train, folder, wordNgrams=2, minn=2, maxn=5),
            fasttext_model(train, folder),
        ]
        cells = []
        for found, seconds in harness.race(
            9, *(partial(one_at_a_time, f, test.X) for f in systems)
        ):
            right = np.array([labels[0].removeprefix(PREFIX) for labels in found]) == test.y
            cells.append(f"{1e6 * seconds / len(found):.1f} ({100 * right.mean():.1f})")
        rows.append([task, *cells])
    header = [
        "Task",
        "`load_predictor`",
        "The estimator",
        "fastText, pairs and parts",
        "Words only",
    ]
    harness.table("Microseconds for one text a call (accuracy)", header, rows)


def encoders(data: str | None, folder: Path) -> None:
    train, test = (corpora.intents("banking77", part, data) for part in ("train5", "test"))
    rows = []
    for name, encoder in ENCODERS.items():
        DistroClassifier(encoder=encoder).fit(*train).save(folder / "model.npz")
        predict = load_predictor(folder / "model.npz").predict
        predict(["warm up"])
        together, in_batch = harness.timed(partial(predict, test.X))
        alone, singly = harness.timed(partial(one_at_a_time, predict, test.X[::5]))
        n_changed = np.count_nonzero(np.ravel(alone) != together[::5])
        first = first_answer("load_predictor", folder / "model.npz", test.X[0], runs=1)
        speeds = f"{len(together) / in_batch:,.0f}", f"{1e3 * singly / len(alone):.1f}"
        rows.append([name, *speeds, first, f"{n_changed} of {len(alone)}"])
    header = ["Runtime", "Texts a second", "One text (ms)", "First answer", "Other label alone"]
    harness.table("all-MiniLM-L6-v2 on banking77", header, rows)


def accuracy(data: str | None, folder: Path) -> None:
    rows = []
    for name in ("ONNX, int8", "torch"):
        scores = []
        for task in ("banking77", "clinc150"):
            test = corpora.intents(task, "test", data)
            for part in ("train5", "train10"):
                model = DistroClassifier(encoder=ENCODERS[name])
                scores.append(100 * model.fit(*corpora.intents(task, part, data)).score(*test))
        rows.append([name, *(f"{score:.1f}" for score in (*scores, statistics.mean(scores)))])
    header = ["Runtime", "banking77, 5 a label", "10", "clinc150, 5", "10", "Mean"]
    harness.table("Test accuracy with all-MiniLM-L6-v2", header, rows)


PARTS = {part.__name__: part for part in (start, one, encoders, accuracy)}

if __name__ == "__main__":
    options = harness.arguments(__doc__, PARTS)
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            PARTS[part](options.data, Path(scratch))
