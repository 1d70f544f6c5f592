"""20 Newsgroups: the structured SVM against DISTRO at three ranks, beside LinearSVC."""

import harness  # isort: skip

from functools import partial

import corpora
from protocol import System, compare, grid
from sklearn.svm import LinearSVC
from systems import warm_up

from pystruct_distro import DistroClassifier, DistroMultiClass, DistroSSVM, DualCoordinateSSVM

TF_IDF_C = (0.1, 0.3, 1.0, 3.0)


def systems(values_of_C: tuple[float, ...], penalties: tuple[float, ...]) -> list[System]:
    ours, C = partial(DistroClassifier, fit_intercept=False), grid("C", *values_of_C)
    penalty = grid("nuclear_penalty", *penalties)
    crammer_singer = partial(LinearSVC, multi_class="crammer_singer", tol=0.1, fit_intercept=False)
    return [
        System("LinearSVC, one against the rest", LinearSVC, [C]),
        System("LinearSVC, Crammer-Singer", crammer_singer, [C]),
        System("one-hot", ours, [C]),
        *(System(f"rank {d}", partial(ours, rank=d), [C, penalty]) for d in (19, 15, 10)),
        System(
            "from 20 dimensions",
            partial(ours, rank=20),
            [[{**c, **penalty[0]} for c in C], penalty[1:]],
        ),
    ]


def label_steps(task: corpora.Task) -> None:
    rows = []
    for form in ("dual", "fixed_w"):
        ssvm = DistroSSVM(DualCoordinateSSVM(DistroMultiClass(rank=10), C=0.3), label_step=form)
        _, seconds = harness.timed(partial(ssvm.fit, *task.train))
        score = 100 * ssvm.score(*task.test)
        rows.append([form, f"{ssvm.objective_curve_[-1]:.0f}", f"{score:.2f}", f"{seconds:.1f}"])
    harness.table(
        "tf-idf, rank 10, C=0.3", ["label_step", "Objective", "Accuracy", "Fit (s)"], rows
    )


if __name__ == "__main__":
    options = harness.arguments(__doc__, ["tf-idf", "binary", "same-C", "names", "label-step"])
    warm_up()
    for_tf_idf = systems(TF_IDF_C, (3.0, 10.0))
    if "tf-idf" in options.parts:
        compare("tf-idf", for_tf_idf, corpora.news(options.data), options.seeds, by_label=True)
    if "binary" in options.parts:
        found = systems((0.001, 0.003, 0.01, 0.03), (0.03, 0.1))
        task = corpora.news(options.data, binary=True)
        compare("binary", found, task, options.seeds, by_label=True)
    if "same-C" in options.parts:  # dev is flat in C and test is not, which blurs the comparison
        found = [s._replace(stages=[grid("C", 0.3)]) for s in for_tf_idf[1:-1]]
        compare("tf-idf, C=0.3", found, corpora.news(options.data), options.seeds, by_label=True)
    if "names" in options.parts:  # the classifier's default for labels such as comp.sys.mac
        stages = [grid("C", *TF_IDF_C)]
        found = [
            System("one-hot", partial(DistroClassifier, label_vectors="one-hot"), stages),
            System("from attributes", DistroClassifier, stages),
        ]
        task = corpora.news(options.data, named=True)
        compare("tf-idf, named groups", found, task, options.seeds, by_label=True)
    if "label-step" in options.parts:
        label_steps(corpora.news(options.data))
