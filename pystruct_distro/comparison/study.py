"""`compare`: one-hot, frozen and learned label vectors, and pystruct's model, on a user's data."""

import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from threadpoolctl import threadpool_limits

from ..checks import check_count, check_number, is_sequence, is_word, require
from ..estimators.classifier import DistroClassifier
from ..estimators.tagger import DistroTagger
from ..features.frames.records import is_frame
from ..features.raw.annotated import holds_spans, rereadable
from ..kernels.jit import when_compiling
from ..trained.history import History, Plan
from ..trained.model import Trained
from ..trained.tagger import TrainedTagger
from ..training.data.dataset import Dataset, ScoringSet
from ..training.data.prepare import prepare
from ..training.data.samples import Samples
from ..training.facts import Facts
from ..training.fit import fit
from ..training.held_out.samples import SampleFolds
from ..training.held_out.selection import select
from ..training.options import Options
from ..training.plan import ROUNDS, choose
from . import stock
from .outcome import Comparison, Run
from .statistics import Quality

Pair = tuple[Any, Any]
#: A fit to make: the system's name, its ``C`` and its seed.
Job = tuple[str, float, int]

# The search for C starts at the default, and takes at most this many steps.
_STEPS = 3
# A step's factor. A classifier's features are the user's, so their scale is the less certain.
_STEP = {"tagger": 2.0, "classifier": 4.0}
_STARTS = {
    "likeness": "how alike the labels' examples are",
    "attributes": "the labels' attributes",
    "pairs": "pairs of the labels' attributes",
}


def compare(
    train: Pair,
    test: Pair,
    dev: Pair | None = None,
    *,
    seeds: int = 3,
    time_limit: float = 60.0,
    n_jobs: int | None = None,
    verbose: int = 0,
    **settings: Any,
) -> Comparison:
    """Find out whether label vectors help on some data.

    Three systems are trained on the same features: one-hot vectors, which is the standard model;
    vectors frozen at their start; and learned ones. The start is the estimator's own, and the
    result says which system it would train. pystruct's model joins them where it can.

    Parameters
    ----------
    train, test : (X, y)
        As `DistroTagger` or `DistroClassifier` takes them, or as `read` gives them.
    dev : (X, y), optional
        Each system then gets the same search for ``C``, and keeps its best round.
    seeds : int, default=3
        The number of fits behind each figure.
    time_limit : float, default=60.0
        The seconds that pystruct's model may train for. 0 leaves it out.
    n_jobs : int, optional
        How many fits run at once, in threads. None is 1, and -1 is one for each core. It changes no
        score, and each fit needs its own memory.
    verbose : int, default=0
        Write a line to standard error after each fit.
    **settings
        Arguments of the estimator, for all three systems. ``rank``, ``label_vectors``,
        ``n_rounds`` and ``nuclear_penalty`` reach only the systems that they can describe. ``C``
        turns off the search. ``random_state`` is the first seed.

    Returns
    -------
    Comparison
        Print it, or read its ``scores``.
    """
    check_number(time_limit, "time_limit", zero=True)
    first = check_count(settings.pop("random_state", 0), "random_state", 0)
    numbers = [(first + i) % 2**32 for i in range(check_count(seeds, "seeds"))]
    pairs = {"train": train, "test": test, **({} if dev is None else {"dev": dev})}
    options, data, sets = _prepared(pairs, {**settings, "n_jobs": n_jobs})
    facts = Facts.of(data, options)
    plan = _default_plan(data, facts, replace(options, random_state=numbers[0]))
    systems, default = _systems(facts, options, plan)
    study = _Study(data, sets, systems, n_jobs, verbose)

    tuned = dev is not None and settings.get("C") is None
    # Held-out samples may have moved the default's C from the rules'. The others' move with it.
    ruled = {name: choose(facts, system).C for name, system in systems.items()}
    chosen = {name: plan.C * (C / ruled[default]) for name, C in ruled.items()}
    if tuned:
        chosen = study.search(chosen, numbers[0], _STEP[options.task])
    study.run([(name, C, seed) for name, C in chosen.items() for seed in numbers])
    start = systems["learned"].label_vectors
    fitted = {"one-hot": "one-hot", "frozen": "frozen", "learned": "learned"}
    if "frozen" not in systems:  # Without rounds, the same fits serve both rows.
        fitted["frozen"] = "one-hot" if is_word(start, "one-hot") else "learned"
    runs = {
        row: [study.runs[name, chosen[name], seed] for seed in numbers]
        for row, name in fitted.items()
        if name not in study.left_out
    }

    # pystruct's model has one-hot's objective under the hinge, so it takes that C.
    if plan.weights == "sparse":
        study.left_out[stock.NAMES[data.kind]] = "it has dense weights, and these labels are many"
    else:
        hinge = replace(systems["one-hot"], loss="hinge", l1=0.0, C=None)
        is_same = systems["one-hot"].loss == "hinge"
        C = chosen["one-hot"] if is_same else choose(facts, hinge).C
        runs |= study.stock_runs(C, choose(facts, hinge).scale, time_limit)
    return Comparison.of(
        runs,
        data.metric,
        data.counts,
        study.left_out,
        unit="word" if options.task == "tagger" else "sample",
        seeds=numbers,
        tuned=tuned,
        start=_STARTS.get(start, start) if isinstance(start, str) else "the given vectors",
        default=default,
    )


def _default_plan(data: Dataset, facts: Facts, options: Options) -> Plan:
    """Give the plan that training would follow, once held-out samples have had their say."""
    plan = choose(facts, options)
    if isinstance(data, Samples) and plan.weights == "dense":
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "interrupted")
            return select(plan, facts, options, SampleFolds(data, options))
    return plan


def _systems(facts: Facts, options: Options, plan: Plan) -> tuple[dict[str, Options], str]:
    """Give the options of each distinct system, the slowest first, and the default one's name."""
    default = "learned"
    start = options.label_vectors if plan.label_vectors == "given" else plan.label_vectors
    learned = replace(options, loss=plan.loss, scale=plan.scale, label_vectors=start)
    if plan.label_vectors == "one-hot" and not plan.n_rounds:
        # Show what sharing would give, or else rounds from the start that was asked for.
        default = "one-hot"
        if is_word(options.label_vectors, "auto"):
            start = choose(facts, options).label_vectors
            learned = replace(learned, label_vectors="likeness" if start == "one-hot" else start)
        else:
            learned = replace(learned, n_rounds=ROUNDS if plan.weights == "dense" else 1)
    frozen = replace(learned, n_rounds=0, nuclear_penalty=0.0)
    one_hot = replace(frozen, label_vectors="one-hot", rank=None)
    if is_word(learned.label_vectors, "one-hot") or not choose(facts, learned).n_rounds:
        return {"learned": learned, "one-hot": one_hot}, default
    return {"learned": learned, "frozen": frozen, "one-hot": one_hot}, default


class _Study:
    """Fits systems on one training set, and keeps what each fit scored.

    Attributes
    ----------
    runs : dict of Job to Run
    left_out : dict of str
        Why a system could not be trained.
    """

    def __init__(
        self,
        data: Dataset,
        sets: Mapping[str, ScoringSet],
        systems: dict[str, Options],
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        self.sets, self.systems, self.n_jobs, self.verbose = sets, systems, n_jobs, verbose
        self.data = data
        self.runs: dict[Job, Run] = {}
        self.left_out: dict[str, str] = {}

    def search(self, best: dict[str, float], seed: int, step: float) -> dict[str, float]:
        """Move each system's ``C`` by factors of ``step`` while dev improves; a tie stays put."""
        for _ in range(_STEPS):
            near = {name: (C, C / step, C * step) for name, C in best.items()}
            self.run([(name, C, seed) for name in near for C in near[name]])
            for name in near.keys() - self.left_out:
                scores = [self.runs[name, C, seed].dev_score or 0.0 for C in near[name]]
                best = best | {name: near[name][np.argmax(scores)]}
        return best

    def run(self, jobs: list[Job]) -> None:
        """Make those of the fits that have not been made, ``n_jobs`` at a time."""
        waiting = [job for job in jobs if job not in self.runs and job[0] not in self.left_out]
        # With one BLAS thread, rounding does not depend on how many fits are running.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "interrupted")
            in_threads = Parallel(self.n_jobs, require="sharedmem", batch_size=1)
            in_threads(map(delayed(self._fit), waiting))

    def stock_runs(self, C: float, scale: bool, seconds: float) -> dict[str, list[Run]]:
        """Fit pystruct's model, which has no seed, unless it must be left out."""
        name = stock.NAMES[self.data.kind]
        if seconds:
            stock.warm_up()
        start = time.perf_counter()
        try:
            weights = stock.fit_stock(self.data.scaled(scale), C, seconds)
        except ValueError as error:
            self.left_out[name] = str(error)
            return {}
        seconds = time.perf_counter() - start
        trained = self.data.trained(weights, "hinge", History())
        if isinstance(trained, TrainedTagger):
            trained.bio = False  # pystruct's decoder knows nothing of valid spans
        quality = self._quality(trained, "test")
        self._log(f"{name}, C={C:g}: test {quality.headline.value:.2%} ({seconds:.1f} s)")
        return {name: [Run(C, quality, None, seconds, weights.size, None)]}

    def _fit(self, job: Job) -> None:
        name, C, seed = job
        options = replace(self.systems[name], C=C, random_state=seed, n_jobs=1)
        try:
            trained, seconds = _timed_fit(self.data, options, self.sets.get("dev"))
        except ValueError as error:
            if name != "one-hot":
                raise
            # Any fault but its own lack of memory stops the other systems too.
            self.left_out[name] = str(error).partition(". ")[0]
            return
        quality, weights = self._quality(trained, "test"), trained.weights
        dev = self._quality(trained, "dev").headline.value if "dev" in self.sets else None
        self.runs[job] = Run(C, quality, dev, seconds, weights.size, trained.rank)
        score = f"test {quality.headline.value:.2%}" if dev is None else f"dev {dev:.2%}"
        self._log(f"{name}, C={C:g}, seed {seed}: {score} ({seconds:.1f} s)")

    def _quality(self, trained: Trained, name: str) -> Quality:
        with _in_set(name):
            match = self.data.match(trained, self.sets[name])
        return Quality.of(match, self.data.metric, self.data.counts)

    def _log(self, line: str) -> None:
        if self.verbose and sys.stderr:
            sys.stderr.write(f"{line}\n")  # In one piece, since threads share the stream.


def _timed_fit(data: Dataset, options: Options, dev: ScoringSet | None) -> tuple[Trained, float]:
    """Fit to the end. A fit that had to wait for the compiler is made again, for its true time."""
    compiled: list[bool] = []
    with when_compiling(lambda: compiled.append(True)):
        for _ in range(2):
            start = time.perf_counter()
            trained = fit(data, options, dev)
            if trained.history.interrupted:  # The best model so far would skew a row.
                raise KeyboardInterrupt
            if not compiled:
                break
    return trained, time.perf_counter() - start


def _prepared(
    pairs: dict[str, Pair], settings: dict[str, Any]
) -> tuple[Options, Dataset, dict[str, ScoringSet]]:
    """Check the settings, and featurise each set once."""
    for name, pair in pairs.items():
        paired = isinstance(pair, tuple | list) and len(pair) == 2
        require(paired, name, pair, "a pair (X, y), such as read(path) gives")
        pairs[name] = rereadable(pair[0]), rereadable(pair[1])
    X, y = pairs["train"]
    estimator = DistroTagger if _has_sentences(X, y) else DistroClassifier
    if unknown := settings.keys() - estimator().get_params():
        name = min(unknown)
        raise ValueError(f"{name} is not an argument of compare, nor of {estimator.__name__}")
    if settings.get("n_rounds") == 0:
        raise ValueError("with 0 rounds nothing is learned; the frozen system shows that case")
    options = estimator.checked_options(**settings)
    with _in_set("train"):
        data = prepare(*pairs.pop("train"), options)
    columns = [] if data.featuriser else list(getattr(X, "columns", ()))
    sets = {}
    for name, (samples, labels) in pairs.items():
        with _in_set(name):
            if columns and list(getattr(samples, "columns", columns)) != columns:
                raise ValueError("the columns must be those of the train set, in their order")
            sets[name] = data.like(samples, labels)
    return options, data, sets


def _has_sentences(X: Any, y: Any) -> bool:
    """Tell a tagger's data from a classifier's."""
    if sparse.issparse(X) or is_frame(X) or not is_sequence(X):
        return False
    samples = np.asarray(X) if getattr(X, "ndim", 1) == 2 else X  # A data frame lists its columns.
    if isinstance(next(iter(samples), None), str):
        # A classifier's rows of zeros and ones are sequences too.
        return holds_spans(X, y) and not isinstance(next(chain(*y), None), Real | np.bool_)
    first = next((item for sample in samples if np.iterable(sample) for item in sample), 0)
    return not isinstance(first, Real | np.bool_)  # It is a token, or else a feature's value.


@contextmanager
def _in_set(name: str) -> Iterator[None]:
    """Have errors say which set they are about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the {name} set, {error}") from None
