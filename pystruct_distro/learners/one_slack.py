"""A whole corpus presented to ``OneSlackSSVM`` as a few samples.

The 1-slack problem sees only sums over samples, so it is the same problem. But the learner then
keeps a dense vector per block instead of per sample, and never asks a sparse matrix its length.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from pystruct.models import StructuredModel

from ..core.corpus import stack_labellings
from ..core.structure import Structure
from ..core.types import Array, Labellings, Matrix
from ..core.weights import is_identity
from ..training.solvers.base import Solution
from ..training.solvers.problem import Problem, tally_gradient
from .stock import StockSolver, Watch

# With inference_cache, the learner keeps that many dense vectors for each block.
_CACHE_BYTES = 1 << 28


@dataclass(frozen=True, eq=False)
class Guess:
    """A block's labellings, as one object that the learner can compare."""

    labellings: Labellings

    def __eq__(self, other: object) -> bool:
        ours, theirs = self.labellings, getattr(other, "labellings", [])
        return not any(isinstance(y, list) for y in (ours, theirs)) and np.array_equal(ours, theirs)


def _cut_evenly(problem: Problem, n_pieces: int) -> list[Problem]:
    cuts = np.unique(np.linspace(0, len(problem.corpus), n_pieces + 1).astype(int)).tolist()
    return [problem.cut(start, stop) for start, stop in zip(cuts, cuts[1:], strict=False)]


def _join(problems: Sequence[Problem], pieces: Sequence[Labellings]) -> Labellings:
    if any(isinstance(piece, list) for piece in pieces):
        return [y for p, ys in zip(problems, pieces, strict=True) for y in p.corpus.split(ys)]
    return stack_labellings(pieces)  # type: ignore[arg-type]


def _most_violated(structure: Structure, problem: Problem, A: Array, w: Array) -> Labellings:
    weights = structure.layout.unpack(w, A)
    return replace(problem, structure=structure).most_violated(weights).labellings


class PackedModel(StructuredModel):
    """A model whose samples, and true labels, are ``blocks`` of a problem.

    Features and losses are scaled by blocks over samples. With ``C`` scaled the other way, the
    learner's planes, its ``tol`` and its QP are just what they would be without packing.
    Inference is split ``n_jobs`` ways here, so the result does not depend on ``n_jobs``.

    Once a learner assigns its ``switch_to`` to ``inference_method``, ``switched`` decodes.
    """

    inference_method: Any = None

    def __init__(
        self, problem: Problem, A: Array, n_blocks: int, n_jobs: Any, switched: Structure | None
    ) -> None:
        self.problem, self.A, self.n_jobs, self.switched = problem, A, n_jobs, switched
        self.size_joint_feature = problem.structure.layout.size(len(A))
        self.inference_calls = 0
        self.blocks = _cut_evenly(problem, n_blocks)
        self.scale = len(self.blocks) / len(problem.corpus)
        n_pieces = min(effective_n_jobs(n_jobs), len(problem.corpus))
        client = getattr(get_active_backend()[0], "client", None) if n_pieces > 1 else None
        # A threaded decoder finishes a pass sooner than the corpus is copied to local processes.
        stays_here = n_pieces == 1 or (
            client is None and self._decoder(np.zeros(self.size_joint_feature)).threaded
        )
        self.jobs = [problem] if stays_here else _cut_evenly(problem, n_pieces)
        # Dask would otherwise send the corpus to its workers again for every pass.
        self.sent = self.jobs if client is None else client.scatter(self.jobs, hash=False)

    @property
    def structure(self) -> Structure:
        """The structure that decodes."""
        return self.switched if self.switched and self.inference_method else self.problem.structure

    def _decoder(self, w: Array) -> Any:
        return self.structure.decoder(self.structure.layout.unpack(w, self.A))

    def join(self, Y: Sequence[Any]) -> Labellings:
        """Return the whole corpus's labellings from those of the blocks."""
        return _join(self.blocks, [_labellings(y) for y in Y])

    def joint_feature(self, x: Problem, y: Any) -> Array:
        return self.scale * x.joint_feature(_labellings(y), None if is_identity(self.A) else self.A)

    def batch_joint_feature(self, X: Any, Y: Sequence[Any], Y_true: Any = None) -> Array:
        return self.joint_feature(self.problem, Guess(self.join(Y)))

    def loss(self, y: Problem, y_hat: Guess) -> float:
        return self.scale * y.loss(y_hat.labellings)

    def max_loss(self, y: Problem) -> float:
        return self.scale * float(y.node_weights @ y.truth.costs.max(axis=1)[y.truth.rows])

    def inference(self, x: Problem, w: Array, relaxed: Any = None) -> Guess:
        return Guess(self._decoder(w).decode(x.corpus).labellings)

    def loss_augmented_inference(self, x: Problem, y: Any, w: Array, relaxed: Any = None) -> Guess:
        return Guess(_most_violated(self.structure, x, self.A, w))

    def batch_loss_augmented_inference(
        self, X: Any, Y: Any, w: Array, relaxed: Any = None
    ) -> list[Guess]:
        self.inference_calls += len(self.problem.corpus)
        if len(self.jobs) == 1:
            found = _most_violated(self.structure, self.problem, self.A, w)
        else:
            tasks = (delayed(_most_violated)(self.structure, job, self.A, w) for job in self.sent)
            found = _join(self.jobs, Parallel(self.n_jobs, batch_size=1)(tasks))
        sizes = [len(b.corpus) if isinstance(found, list) else len(b.labels) for b in self.blocks]
        ends = np.cumsum(sizes)
        return [Guess(found[end - size : end]) for size, end in zip(sizes, ends, strict=True)]


def _labellings(y: Problem | Guess) -> Labellings:
    return y.labels if isinstance(y, Problem) else y.labellings


class OneSlackSolver(StockSolver):
    """Keeps the labelling behind each cutting plane, since a plane is valid for one ``A`` only."""

    has_gradient = True

    def __init__(self, learner: Any, problem: Problem, seed: int) -> None:
        super().__init__(learner, problem, seed)
        # By the id of the plane, which is held here so that the id cannot be reused.
        self.labellings: dict[int, tuple[Array, Labellings]] = {}

    def gradient(self, last: Solution) -> Array:
        return tally_gradient(last.weights, self.problem.combine(*self._active_planes()))

    def node_duals(self) -> Matrix | None:
        problem = self.problem
        labellings, alphas = self._active_planes()
        if problem.structure.n_labels or any(isinstance(y, list) for y in labellings):
            return None
        guesses = np.array(labellings)
        planes, nodes = np.nonzero(guesses != problem.labels)
        amounts = np.take(alphas, planes) * problem.node_weights[nodes]
        return problem.node_duals(nodes, guesses[planes, nodes], amounts)

    def _active_planes(self) -> tuple[list[Labellings], list[float]]:
        """Return the labellings of the planes that have weight, and their weights a sample."""
        alphas = np.array([history[-1] for history in self.fitted.alphas])
        active = np.flatnonzero(alphas > 1e-7 * alphas.sum())
        labellings = [self._labelling(self.fitted.constraints_[k][0]) for k in active]
        return labellings, list(alphas[active] / len(self.problem.corpus))

    def _fit(self, model: Any, watch: Watch) -> None:
        warm = self.fitted is not None
        if warm:
            self.fitted.model.A = model.A
            self._rebuild_planes()
        else:
            self._start(model)
        learner, blocks = self.fitted, self.fitted.model.blocks
        self.has_solved = False
        learner._find_new_constraint = partial(watch.call, self._find)
        learner._constraint_from_cache = partial(watch.call, self._from_cache)
        if self.learner.logger is not None:
            learner.logger = lambda _, iteration: watch.call(self._log, model, iteration)
        learner.fit(blocks, blocks, warm_start=warm, initialize=False)

    def _start(self, model: Any) -> None:
        cached = self.learner.inference_cache
        most_blocks = _CACHE_BYTES // (8 * model.size_joint_feature * (cached + 1))
        n_blocks = int(np.clip(most_blocks, 1, len(self.problem.corpus))) if cached else 1
        packed = PackedModel(self.problem, model.A, n_blocks, self.learner.n_jobs, self.switched)
        if model.inference_method == self.learner.switch_to:
            packed.inference_method = model.inference_method
        self.fitted = self._clone(packed)
        self.fitted.C, self.fitted.n_jobs = self.C / packed.scale, 1

    def _rebuild_planes(self) -> None:
        learner, packed = self.fitted, self.fitted.model
        truth = packed.joint_feature(self.problem, self.problem)
        for plane, _ in learner.constraints_:
            guess = packed.joint_feature(self.problem, Guess(self._labelling(plane)))
            plane[:] = (truth - guess) / len(packed.blocks)
        learner.inference_cache_ = None
        learner.alphas.pop()  # the QP expects its last plane to be new
        if len(learner.constraints_) > 1:
            learner._solve_1_slack_qp(learner.constraints_, len(packed.blocks))
        else:
            learner.alphas.append([learner.C])

    def _labelling(self, plane: Array) -> Labellings:
        """Return the labelling behind a plane; the learner's own first plane is the truth's."""
        return self.labellings.get(id(plane), (plane, self.problem.labels))[1]

    def _find(self, X: Any, Y: Any, truth: Array, planes: list[Any]) -> Any:
        # The learner fails if it stops before its first QP, so its first plane is always taken.
        find = type(self.fitted)._find_new_constraint
        found = find(self.fitted, X, Y, truth, planes, check=self.has_solved)
        self.has_solved = True
        return self._keep(found, planes)

    def _from_cache(self, X: Any, Y: Any, truth: Array, planes: list[Any]) -> Any:
        found = type(self.fitted)._constraint_from_cache(self.fitted, X, Y, truth, planes)
        return self._keep(found, planes)

    def _keep(self, found: Any, planes: list[Any]) -> Any:
        guesses, plane, _ = found
        alive = {id(old) for old, _ in planes}
        self.labellings = {key: kept for key, kept in self.labellings.items() if key in alive}
        labellings = self.fitted.model.join(guesses)
        if not isinstance(labellings, list):
            labellings = labellings.astype(np.int16)
        self.labellings[id(plane)] = plane, labellings
        return found
