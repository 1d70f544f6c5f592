"""Four languages: one-hot against learned label vectors for each kind of feature, by udeval.

The part "targets" scores the encoder by exact match and on WNUT-17; "encoding" times it.
udpipe.py gives the peer's row.
"""

import harness  # isort: skip

from itertools import chain

import corpora
import numpy as np
from udpipe import MEASURES, udeval

from pystruct_distro import DistroTagger
from pystruct_distro.features.encoder import Encoder

ENCODER = "FacebookAI/xlm-roberta-base"
UPOS, XPOS, FEATS = 3, 4, 5


class Remembering(Encoder):
    """Encodes a corpus once for all the taggers that read it."""

    seen: dict[tuple, np.ndarray] = {}

    def embed(self, sentences, verbose=0):
        key = tuple(map(tuple, sentences))
        if key not in self.seen:
            self.seen[key] = super().embed(sentences, verbose=1)
        return self.seen[key].copy()


FEATURES = {
    "Basic": {"features": "basic"},
    "Default": {},
    "Default and encoder": {"encoder": Remembering(ENCODER)},
}


def read(folder: str | None, treebank: str, split: str) -> list[list[list[str]]]:
    """Return each sentence's lines, as lists of fields."""
    text = corpora.treebank_file(folder, treebank, split).read_text("utf-8")
    return [[line.split("\t") for line in at.split("\n")] for at in text.strip().split("\n\n")]


def words(sentence: list[list[str]]) -> list[list[str]]:
    return [fields for fields in sentence if fields[0].isdigit()]


def to_label(fields: list[str], measure: str) -> str:
    """Join all that the measure counts. An XPOS that repeats UPOS is left out."""
    if measure == "XPOS":
        return fields[XPOS]
    xpos = "_" if fields[XPOS] in ("_", fields[UPOS]) else f"XPOS={fields[XPOS]}"
    return "|".join(part for part in (fields[UPOS], xpos, fields[FEATS]) if part != "_")


def from_label(label: str, measure: str, has_xpos: bool) -> list[str]:
    """Return the fields UPOS, XPOS and FEATS."""
    if measure == "XPOS":
        return ["_", label, "_"]
    upos, *features = label.split("|")
    xpos = upos if has_xpos else "_"
    if features and features[0].startswith("XPOS="):
        xpos = features.pop(0).removeprefix("XPOS=")
    return [upos, xpos, "|".join(features) or "_"]


def accuracy(tagger: DistroTagger, folder: str | None, treebank: str) -> float:
    """Fit on the training set's words, and score on test."""
    measure, train = MEASURES[treebank], list(map(words, read(folder, treebank, "train")))
    X = [[fields[1] for fields in sentence] for sentence in train]
    tagger.fit(X, [[to_label(fields, measure) for fields in sentence] for sentence in train])
    test, has_xpos = read(folder, treebank, "test"), train[0][0][XPOS] != "_"
    found = tagger.predict([[fields[1] for fields in words(sentence)] for sentence in test])
    for fields, label in zip(chain(*map(words, test)), chain(*found), strict=True):
        fields[UPOS : FEATS + 1] = from_label(label, measure, has_xpos)
    return udeval(folder, treebank, "".join("\n".join(map("\t".join, s)) + "\n\n" for s in test))


def taggers(treebank: str, seed: int = 0, **features) -> dict[str, DistroTagger]:
    """Penn tags have no attributes, so their vectors are learned from one-hot ones."""
    learned = {"n_rounds": 10} if MEASURES[treebank] == "XPOS" else {}
    return {
        "one-hot": DistroTagger(label_vectors="one-hot", random_state=seed, **features),
        "learned": DistroTagger(random_state=seed, **learned, **features),
    }


def languages(folder: str | None, treebanks: list[str], seeds: int) -> None:
    cells: dict[tuple[str, str], list[str]] = {}
    for treebank in treebanks:
        for name, features in FEATURES.items():
            made = [taggers(treebank, seed, **features) for seed in range(seeds)]
            for vectors in ("one-hot", "learned"):
                mean = np.mean([accuracy(own.pop(vectors), folder, treebank) for own in made])
                cells.setdefault((name, vectors), []).append(f"{mean:.2f}")
                harness.note(f"{treebank}, {name}, {vectors}: {mean:.2f}")
        Remembering.seen.clear()
    rows = [[*names, *row] for names, row in cells.items()]
    harness.table("Test accuracy by udeval", ["Features", "Label vectors", *treebanks], rows)


def targets(folder: str | None) -> None:
    from seqeval.metrics import f1_score

    rows = []
    for name in ("eu-morph", "el-morph", "en-xpos"):
        task = corpora.treebank(name, folder)
        tagger = DistroTagger(encoder=ENCODER).fit(*task.train)
        rows.append([name, f"{100 * tagger.score(*task.test):.2f}"])
    task = corpora.wnut(folder)
    tagger = DistroTagger(encoder=ENCODER).fit(*task.train, X_dev=task.dev.X, y_dev=task.dev.y)
    rows.append(["wnut", f"{100 * f1_score(task.test.y, tagger.predict(task.test.X)):.2f}"])
    harness.table("With the encoder and no other setting", ["Task", "Accuracy or span F1"], rows)


def encoding(folder: str | None) -> None:
    rows = []
    for name in ("en-xpos", "eu-morph"):
        X = corpora.treebank(name, folder).dev.sample(200).X
        rows.append([name])
        for precision in ("auto", "float32"):
            encoder = Encoder(ENCODER, precision=precision)
            encoder.embed(X[:10])  # opens it
            _, seconds = harness.timed(lambda: encoder.embed(X))  # noqa: B023
            rows[-1].append(f"{sum(map(len, X)) / seconds:,.0f}")
    harness.table("Words encoded a second", ["Task", "Default precision", "float32"], rows)


if __name__ == "__main__":
    options = harness.arguments(__doc__, [*MEASURES, "targets", "encoding"])
    if chosen := [part for part in options.parts if part in MEASURES]:
        languages(options.data, chosen, options.seeds)
    for part in (targets, encoding):
        if part.__name__ in options.parts:
            part(options.data)
