"""A plan with sparse weights, carried out for ``fit`` or for ``partial_fit``.

``fit`` alternates between the weights and the label vectors, as DISTRO does:

1. Each fold is trained under one-hot vectors, and its held-out samples show how much labels should
   share with their relatives.
2. Each fold is trained under those vectors, which are kept unless its held-out samples do worse.
   The better models give the `Factors` and the `Decision`.
3. All the samples are trained on.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import progress
from ...core.types import Array
from ...inference.sparse import Factors, SparseWeights
from ...labels.tree import Tree
from ...trained.decision import Decision
from ...trained.history import History, Plan
from ...trained.sparse import SparseClassifier
from ..data.samples import Samples
from ..held_out.folds import make_folds
from ..limits import check_sparse_training_fits
from ..options import Options
from ..plan import setting_for_dense_weights
from .decision import all_have_labels, first_decision, fitted_decision
from .factors import (
    HeldSamples,
    Shortlists,
    first_factors,
    first_shares,
    learned_factors,
    learned_shares,
    mean_loss,
    shortlist_length,
    shortlists,
)
from .learning import Learned, SparseBatch
from .relatives import Relatives
from .solver import EpochSettings, SquaredSums

#: Folds are this many, so that their labels have nearly as many examples as in the end.
FOLDS = 5
#: They are held out until so many samples have been scored. There are few factors to learn.
ENOUGH_HELD_OUT = 1000
#: With fewer samples than this, none are held out.
TOO_FEW = 10
#: With fewer samples than this, there is time to try one-hot vectors in full, and to give the final
#: weights one more epoch than the folds'.
MANY_SAMPLES = 50_000
#: Shares that take less than this part off the loss of one-hot weights are not worth a trial.
LEAST_PROMISE = 0.0005
#: Shares that do not pay are kept at this part of their size, which only orders the nearest labels.
TRACE = 0.003
#: ``fit`` rounds weights to multiples of this, and drops zeros. A score moves by about 0.04.
PRECISION = 1 / 8


class _Fold(NamedTuple):
    batch: SparseBatch
    held: HeldSamples
    k: int

    def shortlists(self, model: SparseWeights, relatives: Relatives | None = None) -> Shortlists:
        return shortlists(model, self.held, self.k, relatives)


class _Trial(NamedTuple):
    """The folds' models under some shares, and the factors and loss of their held-out samples."""

    shares: Array
    models: list[SparseWeights]
    factors: Factors
    loss: float

    @classmethod
    def of(
        cls, shares: Array, models: list[SparseWeights], lists: list[Shortlists], of_sets: bool
    ) -> "_Trial":
        factors = learned_factors(lists, of_sets)
        models = [replace(model, factors=factors) for model in models]
        return cls(shares, models, factors, mean_loss(lists, factors.flat()[:-1]))  # no rivalry


def fit_sparse(data: Samples, options: Options, plan: Plan) -> SparseClassifier:
    """Train on all the samples there are, or on a first batch."""
    splits = _splits(data, options.seed)
    check_sparse_training_fits(data.features, len(data.labels), data.n_dense, n_folds=len(splits))
    of_sets = data.targets.kind == "sets"
    schedule = EpochSettings(plan.C, options.seed)
    weights = data.weights[: data.n_examples] if data.weights is not None else np.ones(0)
    trainer = _Trainer(data, options, float(np.median(weights)) if len(weights) else 1.0)
    nothing = trainer.nothing(plan.scale)
    shares = np.zeros(3) if plan.label_vectors == "one-hot" else first_shares()
    factors, decision = nothing.weights.factors, first_decision(data)

    folds = [trainer.fold(nothing, kept, held) for kept, held in splits]
    is_large = data.n_examples >= MANY_SAMPLES
    with progress.Progress("Stages", 2, options.verbose) as bar:
        if folds:
            if plan.n_rounds:
                shares, models, factors, _ = _best_trial(folds, schedule, of_sets, is_large)
            else:
                shares, models, factors, _ = _trial(folds, shares, schedule, of_sets)
            if plan.calibrate:
                decision = fitted_decision(data, models, [fold.held for fold in folds])
            else:  # the first decision is that of a plain softmax
                factors = factors._replace(rivalry=float(of_sets))
            del models
        del folds  # before the largest arrays are made
        bar.show(n=1)
        epochs = schedule.epochs + (not is_large)
        learned = trainer.batch(nothing).learned(shares, schedule._replace(epochs=epochs))
        bar.show(n=2)
    rounded = _rounded(replace(learned.weights, factors=factors))
    return trainer.classifier(learned._replace(weights=rounded), shares, plan, decision)


def fit_sparse_batch(
    data: Samples, options: Options, previous: SparseClassifier
) -> SparseClassifier:
    """Go on from a model with a batch. Its factors, shares and decision stay as they are."""
    if setting := setting_for_dense_weights(options):
        raise ValueError(f"a model with sparse weights cannot go on with this {setting}; call fit")
    plan, m = previous.history.plan, len(data.labels)
    earlier, shares, unit = _remembered(previous)
    check_sparse_training_fits(data.features, m, len(earlier.weights.centre), earlier.weights.size)
    assert plan is not None
    if options.C not in (None, plan.C):
        plan = plan.changed("as given", C=options.C)
    places = data.labels.encode(previous.labels.values)
    counts = data.counts.copy()
    counts[places] += previous.counts
    trainer = _Trainer(data, options, unit, counts - data.counts)
    batch = trainer.batch(earlier.grown(data.features.width, places, m))
    learned = batch.learned(shares, EpochSettings(plan.C, options.seed + int(counts.sum())))
    decision = previous.decision
    if decision.bias is not None:  # it is one threshold for all labels
        gives_best = decision.gives_best and all_have_labels(data)
        decision = replace(decision, bias=np.resize(decision.bias, m), gives_best=gives_best)
    return replace(trainer.classifier(learned, shares, plan, decision), counts=counts)


class _Trainer:
    """Turns a training set into batches, and what was learned into a classifier.

    ``unit`` is the weight of an ordinary sample, and ``earlier`` counts earlier batches' labels.
    """

    def __init__(
        self, data: Samples, options: Options, unit: float, earlier: Array | int = 0
    ) -> None:
        self.data, self.unit, self.tree = data, unit, Tree.of(data.labels)
        self.Y, n = data.targets.matrix().astype(np.float32), data.n_examples
        self.weights, self.class_weights = np.ones((2, len(data.targets)))
        if data.weights is not None:
            self.weights[:n] = data.weights[:n] / unit
        if (by_label := data.class_weights(options.class_weight, earlier)) is not None:
            self.class_weights[:n] = self.Y[:n] @ by_label

    def nothing(self, scale: bool) -> Learned:
        """Return a model that has learned nothing, but for the centre and scales of the columns."""
        data, scales = self.data, np.zeros(0, np.float32)
        if scale and data.column_scaling and (data.column_scaling.scales != 1).any():
            scales = data.column_scaling.scales
        dense = data.features.cut(0, data.n_examples or len(data.targets))
        nothing = Learned.nothing(dense, data.n_dense, scales, first_factors(self._of_sets))
        return nothing.grown(data.features.width, np.arange(0), len(data.labels))

    def batch(self, earlier: Learned) -> SparseBatch:
        """Return all the samples, to be added to a model."""
        weights = self.weights * self.class_weights
        return SparseBatch(
            earlier, self.data.features, self.Y, weights, self.data.n_examples, self.tree
        )

    def fold(self, earlier: Learned, kept: Array, held: Array) -> _Fold:
        """Return some samples to add to a model, and others to score it on."""
        part = self.data.part(kept)
        rows = np.r_[kept, self.data.n_examples : len(self.weights)]
        weights = (self.weights * self.class_weights)[rows]
        batch = SparseBatch(earlier, part.features, self.Y[rows], weights, len(kept), self.tree)
        samples, known_shares = self.data.as_new_samples(held, part)
        # Copies of a sample are held out together, and show no more of new samples than one does.
        held_weights = np.minimum(self.weights[held], 1) * self.class_weights[held]
        scored = HeldSamples(samples.features, self.Y[held], held_weights, known_shares)
        return _Fold(batch, scored, shortlist_length(self.Y[: self.data.n_examples]))

    def classifier(
        self, learned: Learned, shares: Array, plan: Plan, decision: Decision
    ) -> SparseClassifier:
        """Return the model with this set's labels and features."""
        data = self.data
        state = {
            "feature_squares": learned.progress.features,
            "label_squares": learned.progress.labels,
            "prototype_lengths": learned.lengths,
            "shares": shares,
            "unit": np.array([self.unit]),
        }
        return SparseClassifier(
            **data.model_fields(),
            weights=learned.weights,
            decision=decision,
            loss=plan.loss,
            history=History(C=plan.C, dev_metric=data.metric, plan=plan),
            batch_state=state,
        )

    @property
    def _of_sets(self) -> bool:
        return self.data.targets.kind == "sets"


def _splits(data: Samples, seed: int) -> list[tuple[Array, Array]]:
    """Return the samples kept and held out, for as many folds as hold out `ENOUGH_HELD_OUT`.

    A label's only sample is held out too, which shows how often a new label turns up.
    """
    if data.n_examples < TOO_FEW:
        return []
    folds = make_folds(data.strata, seed, FOLDS, holds_out_singles=True)
    needed = -(-ENOUGH_HELD_OUT // len(folds[0].held_out))
    return [(np.sort(kept), held) for kept, held in folds[:needed]]


def _best_trial(
    folds: list[_Fold], schedule: EpochSettings, of_sets: bool, is_large: bool
) -> _Trial:
    """Learn how much labels are to share, and keep that unless one-hot vectors do better."""
    if is_large:  # one epoch is enough to measure the shares, but is no fair rival to them
        lists = _unshared(folds, schedule._replace(epochs=1))[1]
        return _trial(folds, learned_shares(lists)[0], schedule, of_sets)
    models, lists = _unshared(folds, schedule)
    shares, promised_loss = learned_shares(lists)
    unshared = _Trial.of(TRACE * shares, models, lists, of_sets)
    if promised_loss > (1 - LEAST_PROMISE) * unshared.loss:
        return unshared
    shared = _trial(folds, shares, schedule, of_sets)
    return shared if shared.loss <= unshared.loss else unshared


def _unshared(
    folds: list[_Fold], schedule: EpochSettings
) -> tuple[list[SparseWeights], list[Shortlists]]:
    """Return each fold's model under one-hot vectors, and shortlists with the relatives' terms."""
    models = [fold.batch.learned(np.zeros(3), schedule).weights for fold in folds]
    relatives = [fold.batch.relatives for fold in folds]
    return models, list(map(_Fold.shortlists, folds, models, relatives))


def _trial(folds: list[_Fold], shares: Array, schedule: EpochSettings, of_sets: bool) -> _Trial:
    models = [fold.batch.learned(shares, schedule).weights for fold in folds]
    return _Trial.of(shares, models, list(map(_Fold.shortlists, folds, models)), of_sets)


def _rounded(weights: SparseWeights) -> SparseWeights:
    """Return weights that make a small file, and score faster."""
    emission = weights.emission.copy()
    emission.data = np.rint(emission.data / PRECISION) * np.float32(PRECISION)
    emission.eliminate_zeros()
    return replace(weights, emission=emission)


def _remembered(model: SparseClassifier) -> tuple[Learned, Array, float]:
    """Return what a model learned, its shares and its unit of weight, unless a file is damaged."""
    F, m, state = model.n_features, len(model.labels), model.batch_state
    lengths = {"feature_squares": F, "label_squares": m, "prototype_lengths": m}
    found = {name: len(part) for name, part in state.items() if (part >= 0).all()}
    is_sound = found == lengths | {"shares": 3, "unit": 1} and state["unit"][0] > 0
    if not (is_sound and model.history.plan):
        raise ValueError("what the model remembers of its training is damaged; call fit")
    features, labels, prototypes = (state[name].astype(np.float32) for name in lengths)
    learned = Learned(model.weights, SquaredSums(features, labels), prototypes)
    return learned, state["shares"], float(state["unit"][0])
