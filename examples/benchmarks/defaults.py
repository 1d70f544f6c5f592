"""The classifier with no setting: against tuned peers, and how sure it is."""

import harness  # isort: skip

import warnings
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
    rows, leads, seconds = [], [], np.zeros(3)
    tasks = list(suite.tasks(folder, seed=0))  # the defaults were tuned on the draws of seed 1
    for _, (train, _) in tasks:
        DistroClassifier().fit(*train)  # so that no timing includes compiling
    for name, (clean, test) in tasks:
        cells = []
        for share in NOISE:
            train = suite.with_wrong_labels(clean, share, seed=0)
            model, our_time = harness.timed(lambda train=train: DistroClassifier().fit(*train))
            ours = 100 * model.score(*test)
            peers, their_time = harness.timed(lambda pair=(train, test): tuned_peers(*pair))
            leads.append(ours - max(peers))
            seconds += our_time, their_time, our_time > their_time
            cells.append(f"{ours:.1f} ({leads[-1]:+.1f})")
        rows.append([name, *cells])
        harness.note(" ".join(rows[-1]))
    by_noise = np.reshape(leads, (-1, len(NOISE)))
    rows.append(["Mean lead", *(f"{lead:+.1f}" for lead in by_noise.mean(axis=0))])
    rows.append(["Over 1.5 behind", *(by_noise < -1.5).sum(axis=0)])
    header = ["", *(f"{share:.0%} wrong" for share in NOISE)]
    harness.table("Accuracy, and the lead over the better tuned peer", header, rows)
    print(f"\nOurs {seconds[0]:.0f} s, the searches {seconds[1]:.0f} s; slower on {seconds[2]:.0f}")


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
