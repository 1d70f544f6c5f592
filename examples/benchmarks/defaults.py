"""The classifier with no setting: against tuned peers, and how sure it is."""

import harness  # isort: skip

import warnings
from functools import partial
from typing import Any

import corpora
import intents
import numpy as np
import suite
from corpora import Split
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import LinearSVC

from pystruct_distro import DistroClassifier, evaluate, read
from pystruct_distro.features.tfidf import DocumentFeaturiser

NOISE = (0.0, 0.2, 0.4)
#: Each peer's values of C, for rows of length 1.
PEERS = {LinearSVC: (0.03, 0.1, 0.3, 1, 3, 10), LogisticRegression: (0.3, 1, 3, 10, 30, 100)}


def percent_right(model: Any, train: Split, test: Split) -> float:
    return 100 * float(np.mean(model.fit(*train).predict(test.X) == test.y))


def tuned_peers(train: Split, test: Split) -> list[float]:
    """Return each peer's accuracy at the C that three folds choose. Texts get our features."""
    X, X_test = train.X, test.X
    if isinstance(X, list):
        featuriser = DocumentFeaturiser()
        X, X_test = featuriser.fit_transform(X).tocsr(), featuriser.transform(X_test).tocsr()
    if isinstance(X, np.ndarray):  # as we do, and without which they hardly converge
        X, X_test = X - X.mean(axis=0), X_test - X.mean(axis=0)
    squared_length = (X**2 if isinstance(X, np.ndarray) else X.power(2)).sum() / X.shape[0]
    folds, found = StratifiedKFold(3, shuffle=True, random_state=0), []
    for peer, values in PEERS.items():
        narrow = [10 * values[-1], 100 * values[-1]] if X.shape[1] < X.shape[0] / 2 else []
        search = GridSearchCV(peer(), {"C": np.r_[values, narrow] / squared_length}, cv=folds)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of limits of iterations, and of rare labels
            found.append(percent_right(search, Split(X, train.y), Split(X_test, test.y)))
    return found


def against_peers(folder: str | None) -> None:
    accuracies: dict[tuple[str, float], list[tuple[float, float]]] = {}
    seconds = []
    for name, (clean, test) in suite.tasks(folder, seed=0):  # seed 1 tuned the defaults
        DistroClassifier().fit(*clean)  # so that no timing includes compiling
        for share in NOISE:
            train = suite.with_wrong_labels(clean, share, seed=0)
            model, our_time = harness.timed(partial(DistroClassifier().fit, *train))
            peers, their_time = harness.timed(partial(tuned_peers, train, test))
            ours, kind = 100 * model.score(*test), "Texts" if type(train.X) is list else "Rows"
            accuracies.setdefault((kind, share), []).append((ours, max(peers)))
            seconds.append((our_time, their_time))
            harness.note(f"{name}, {share:.0%} wrong: {ours:.1f} against {max(peers):.1f}")
    rows = []
    for (kind, share), pairs in accuracies.items():
        ours, theirs = np.transpose(pairs)
        figures = ours.mean(), theirs.mean(), (ours - theirs).min()
        n_behind = np.sum(ours < theirs - 1.5)
        rows.append([kind, f"{share:.0%}", *(f"{figure:.1f}" for figure in figures), n_behind])
    header = ["", "Labels wrong", "Ours", "The better peer", "Worst gap", "Tasks over 1.5 behind"]
    harness.table("Mean accuracy", header, rows)
    ours, theirs = np.transpose(seconds)
    print(f"\nOurs {ours.sum():.0f} s, the peers {theirs.sum():.0f} s; slower {sum(ours > theirs)}")


def confidence(folder: str | None) -> None:
    pairs = {
        f"{name}: {shown}": [corpora.intents(name, split, folder) for split in (size, "test")]
        for name in ("banking77", "clinc150")
        for size, shown in intents.SIZES.items()
    }
    pairs["news"] = corpora.posts(folder)
    files = (corpora.given_file(folder, f"reuters-{split}.jsonl.gz") for split in ("train", "test"))
    pairs["Reuters"] = [Split(*read(file)) for file in files]
    strays = corpora.given_file(folder, "clinc150-oos-test.txt").read_text("utf-8").splitlines()
    rows = []
    for name, (train, test) in pairs.items():
        model = DistroClassifier().fit(*train)
        error = evaluate(model, *test).scores["calibration"]["error"]
        area = ""
        if name.startswith("clinc150"):
            fits = np.arange(len(test.X) + len(strays)) < len(test.X)
            area = f"{roc_auc_score(fits, model.predict_confidence(test.X + strays)):.3f}"
        rows.append([name, f"{100 * error:.1f}", area])
    harness.table("How sure it is", ["", "Calibration error", "Out of scope, AUROC"], rows)


if __name__ == "__main__":
    parts = {"peers": against_peers, "confidence": confidence}
    options = harness.arguments(__doc__, parts)
    for part in options.parts:
        parts[part](options.data)
