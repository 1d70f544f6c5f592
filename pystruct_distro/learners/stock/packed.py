"""A whole corpus presented to ``OneSlackSSVM`` as a few samples.

The 1-slack problem sees only sums over samples, so it is the same problem. But the learner then
keeps a dense vector per block instead of per sample, and never asks a sparse matrix its length.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from pystruct.models import StructuredModel

from ...core.corpus import stack_labellings
from ...core.label_vectors import is_identity
from ...core.types import Array, Labellings
from ..problem import Problem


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


def _decoder(model: Any, w: Array) -> Any:
    structure = model.describe_structure()
    return structure.decoder(structure.layout.unpack(w, model.A))


def _most_violated(model: Any, problem: Problem, w: Array) -> Labellings:
    structure = model.describe_structure()  # not the problem's: the learner may switch inference
    weights = structure.layout.unpack(w, model.A)
    return replace(problem, structure=structure).most_violated(weights).labellings


class PackedModel(StructuredModel):
    """A model whose samples, and true labels, are ``blocks`` of a problem.

    Features and losses are scaled by blocks over samples. With ``C`` scaled the other way, the
    learner's planes, its ``tol`` and its QP are just what they would be without packing.
    Inference is split ``n_jobs`` ways here, so the result does not depend on ``n_jobs``.
    """

    def __init__(self, model: Any, problem: Problem, n_blocks: int, n_jobs: Any) -> None:
        self.model, self.problem, self.n_jobs = model, problem, n_jobs
        self.size_joint_feature = model.size_joint_feature
        self.inference_calls = 0
        self.blocks = _cut_evenly(problem, n_blocks)
        self.scale = len(self.blocks) / len(problem.corpus)
        n_pieces = min(effective_n_jobs(n_jobs), len(problem.corpus))
        client = getattr(get_active_backend()[0], "client", None) if n_pieces > 1 else None
        # A threaded decoder finishes a pass sooner than the corpus is copied to local processes.
        stays_here = n_pieces == 1 or (
            client is None and _decoder(model, np.zeros(self.size_joint_feature)).threaded
        )
        self.jobs = [problem] if stays_here else _cut_evenly(problem, n_pieces)
        # Dask would otherwise send the corpus to its workers again for every pass.
        self.sent = self.jobs if client is None else client.scatter(self.jobs, hash=False)

    @property
    def inference_method(self) -> Any:
        return self.model.inference_method

    @inference_method.setter
    def inference_method(self, method: Any) -> None:
        self.model.inference_method = method

    def join(self, Y: Sequence[Any]) -> Labellings:
        """Return the whole corpus's labellings from those of the blocks."""
        return _join(self.blocks, [_labellings(y) for y in Y])

    def joint_feature(self, x: Problem, y: Any) -> Array:
        A = self.model.A
        return self.scale * x.joint_feature(_labellings(y), None if is_identity(A) else A)

    def batch_joint_feature(self, X: Any, Y: Sequence[Any], Y_true: Any = None) -> Array:
        return self.joint_feature(self.problem, Guess(self.join(Y)))

    def loss(self, y: Problem, y_hat: Guess) -> float:
        return self.scale * y.loss(y_hat.labellings)

    def max_loss(self, y: Problem) -> float:
        return self.scale * float(y.node_weights @ y.structure.costs.max(axis=1)[y.labels])

    def inference(self, x: Problem, w: Array, relaxed: Any = None) -> Guess:
        return Guess(_decoder(self.model, w).decode(x.corpus).labellings)

    def loss_augmented_inference(self, x: Problem, y: Any, w: Array, relaxed: Any = None) -> Guess:
        return Guess(_most_violated(self.model, x, w))

    def batch_loss_augmented_inference(
        self, X: Any, Y: Any, w: Array, relaxed: Any = None
    ) -> list[Guess]:
        self.inference_calls += len(self.problem.corpus)
        if len(self.jobs) == 1:
            found = _most_violated(self.model, self.problem, w)
        else:
            tasks = (delayed(_most_violated)(self.model, job, w) for job in self.sent)
            found = _join(self.jobs, Parallel(self.n_jobs, batch_size=1)(tasks))
        sizes = [len(b.corpus) if isinstance(found, list) else len(b.labels) for b in self.blocks]
        ends = np.cumsum(sizes)
        return [Guess(found[end - size : end]) for size, end in zip(sizes, ends, strict=True)]


def _labellings(y: Problem | Guess) -> Labellings:
    return y.labels if isinstance(y, Problem) else y.labellings
