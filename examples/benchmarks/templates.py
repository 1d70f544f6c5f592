"""The default features against the basic ones: test accuracy, and the time of a fit from words."""

import harness  # isort: skip

from functools import partial
from statistics import median

import corpora

from pystruct_distro import DistroTagger, span_f1_scorer

TASKS = ("eu-morph", "el-morph", "got-morph", "en-xpos", "wnut")


def rows(name: str, folder: str | None, seeds: int) -> list[list[str]]:
    task = corpora.wnut(folder) if name == "wnut" else corpora.treebank(name, folder)
    score = span_f1_scorer if name == "wnut" else DistroTagger.score
    DistroTagger().fit(*task.train.sample(100))  # compiles
    found = []
    for features in ("basic", "default"):
        scores, times = [], []
        for seed in range(seeds):
            tagger = DistroTagger(features=features, random_state=seed)
            times.append(harness.timed(partial(tagger.fit, *task.train))[1])
            scores.append(100 * score(tagger, *task.test))
        each = ", ".join(f"{value:.2f}" for value in scores)
        found.append([name, features, each, f"{median(times):.1f}", f"{tagger.n_weights_:,}"])
        harness.note(" ".join(found[-1]))
    return found


if __name__ == "__main__":
    options = harness.arguments(__doc__, TASKS)
    harness.table(
        "DistroTagger with no other setting",
        ["Task", "Features", "Accuracy or span F1, by seed", "Fit (s)", "Weights"],
        [row for name in options.parts for row in rows(name, options.data, options.seeds)],
    )
