"""From one of pystruct's learners, or of ours, to the solver that the rounds run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pystruct.learners import LatentSSVM, OneSlackSSVM, SubgradientLatentSSVM
from pystruct.learners.ssvm import BaseSSVM

from ..checks import check_count, require
from ..core.structure import Structure
from ..core.types import Array
from ..core.weights import is_identity
from ..models.base import DistroModel
from ..models.chain import DistroChainCRF
from ..models.latent import LatentModel
from ..models.multiclass import DistroMultiClass
from ..models.multilabel import DistroMultiLabel
from ..training.solvers.base import Solver
from ..training.solvers.problem import Problem
from .one_slack import OneSlackSolver
from .ours import Learner, LikelihoodLearner, PlainLearner, needs_latent_learner
from .stock import AlternatingSolver, ResumingSolver, StockSolver, SubgradientSolver, with_model


def is_latent(learner: Any) -> bool:
    """Tell whether a learner is for models with hidden states."""
    return isinstance(learner, LatentSSVM | SubgradientLatentSSVM)


def has_dual(learner: Any) -> bool:
    """Tell whether a learner's solver takes sample weights and gives the gradient in ``A``."""
    return isinstance(_innermost(learner), PlainLearner | OneSlackSSVM)


def loss_of(learner: Any) -> str:
    """Return the loss that a learner minimises."""
    return "log" if isinstance(learner, LikelihoodLearner) else "hinge"


def check_kind(learner: Any) -> None:
    """Refuse what is no learner of ``w`` alone."""
    base = _innermost(learner)
    if not isinstance(base, BaseSSVM):
        wanted = "a learner, such as OneSlackSSVM(model)"
        raise ValueError(f"base_ssvm must be {wanted}, got {base!r:.80}")
    if isinstance(base, Learner) and not isinstance(base, PlainLearner):
        name = type(base).__name__
        raise ValueError(f"{name} cannot be wrapped: give a plain learner such as OneSlackSSVM")
    if base is not learner and is_latent(base):
        raise ValueError("LatentSSVM needs a plain learner inside it, such as OneSlackSSVM")


def check_learner(learner: Any, weighted: bool) -> None:
    """Refuse at the start what a learner cannot do with its model."""
    base = _innermost(learner)
    model = learner.model
    name = type(learner).__name__
    if is_latent(learner) and not isinstance(model, LatentModel):
        raise ValueError(
            f"{type(model).__name__} has no latent variables: use a non-latent learner, not {name}"
        )
    if isinstance(model, LatentModel) and not is_latent(learner):
        raise needs_latent_learner(model, learner)
    if base is not learner:
        check_count(learner.latent_iter, "latent_iter")
    name = type(base).__name__
    if weighted and not has_dual(base):
        raise ValueError(f"sample_weight needs one of our learners or OneSlackSSVM, not {name}")


def make_solver(learner: Any, problem: Problem, A: Array, seed: int, saved: object) -> Solver:
    """Return a learner's solver, which may change the learner and its model: pass copies.

    ``seed`` is for a learner that has none of its own, and ``saved`` holds the ``variables`` of an
    earlier solver, or None.
    """
    if isinstance(learner, PlainLearner):
        return learner.make_solver(problem, A, saved)
    if isinstance(learner, OneSlackSSVM):
        return OneSlackSolver(learner, problem, seed)
    if isinstance(learner, SubgradientLatentSSVM):
        return SubgradientSolver(
            learner, problem, lambda states, _: ResumingSolver(learner, states, seed), saved
        )
    if isinstance(learner, LatentSSVM):
        base = learner.base_ssvm
        solver = AlternatingSolver(
            learner, problem, lambda states, A: make_solver(base, states, A, seed, None), saved
        )
        solver.has_gradient = has_dual(base)
        return solver
    return StockSolver(learner, problem, seed)


@dataclass(frozen=True)
class LearnerBackend:
    """An estimator's ``learner``, as the `Backend` that training takes."""

    learner: Any

    def __post_init__(self) -> None:
        learner, wanted = self.learner, "a pystruct learner, such as OneSlackSSVM(None)"
        require(isinstance(learner, BaseSSVM), "learner", learner, wanted)
        check_kind(learner)
        require(not is_latent(learner), "learner", learner, "one that needs no hidden states")

    @property
    def takes_weights(self) -> bool:
        """Whether a problem's samples may have weights."""
        return has_dual(self.learner)

    def __call__(self, problem: Problem, A: Array, C: float, seed: int, saved: object) -> Solver:
        """Return the solver of a copy of the learner, with this ``C`` and a model to match."""
        learner = with_model(self.learner, _model_of(problem.structure, A))
        learner.C = C
        scales = problem.structure.class_scales
        unweighted = 1 if scales is None else scales[problem.labels]
        check_learner(learner, weighted=bool((problem.weights != unweighted).any()))
        return make_solver(learner, problem, A, seed, saved)


def _innermost(learner: Any) -> Any:
    return learner.base_ssvm if isinstance(learner, LatentSSVM) else learner


def _model_of(structure: Structure, A: Array) -> DistroModel:
    """Return the model that stands for an estimator's structure in pystruct's interface."""
    m, n_features = A.shape[1], structure.layout["emission"].n_features
    shared: dict[str, Any] = {"n_features": n_features}
    shared["label_vectors"] = None if is_identity(A) else A
    if structure.kind == "label sets":
        return DistroMultiLabel(m, **shared)
    if not np.array_equal(structure.costs, 1 - np.eye(m)):
        shared["label_loss"] = structure.costs
    if structure.kind == "chains":
        return DistroChainCRF(m, order=structure.order, **shared)
    scales = structure.class_scales
    return DistroMultiClass(
        n_classes=m, class_weight=scales, rescale_C=scales is not None, **shared
    )
