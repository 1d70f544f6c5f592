"""Tokens with no label, or with a choice of labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pystruct.learners import FrankWolfeSSVM, OneSlackSSVM
from scipy.special import logsumexp

import oracles
from pystruct_distro import DistroTagger
from pystruct_distro.training.data.prepare import prepare
from pystruct_distro.training.options import Options
from pystruct_distro.training.partial_labels import labelled_part
from pystruct_distro.training.solvers.base import SolverOptions
from pystruct_distro.training.solvers.dual.solver import DualSolver
from pystruct_distro.training.solvers.primal.objective import Objective
from structures import each

SHARES = np.array([1.0, 0.5, 2.0, 1.5, 1.0])
Y = [[0, None, 2], [{0, 1}, 1, None, {1, 2}], [None], [2, {0}], []]
A = np.array([[1, 0, -0.6], [0, 1, 0.8]])


def small_problem(case):
    X = [*case.data(4)[0], np.empty((0, 5))]
    options = Options(task="tagger", C=1, order=case.arguments.get("order", 1))
    return X, prepare(X, Y, options, SHARES).problem()


def enumerated(case, A, X, w):
    """Yield each sentence's scores of all labellings, and their mistakes."""
    for x, y in zip(X[:4], Y, strict=False):
        every, scores = oracles.enumerate_scores(case, A, x, w)
        sets = [{0, 1, 2} if e is None else e if isinstance(e, set) else {e} for e in y]
        mistakes = [sum(q not in s for q, s in zip(z, sets, strict=True)) for z in every]
        yield scores, np.array(mistakes)


@each(["chain", "chain-order2"])
@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_the_losses_and_their_gradients_equal_enumeration(case, loss):
    X, problem = small_problem(case)
    objective, layout = Objective(problem, loss, 1.0, A, np.float64), problem.structure.layout

    def literal(v, A=A):
        pairs = enumerated(case, A, X, layout.flatten(objective.weights(v)))
        if loss == "log":
            return SHARES[:4] @ [logsumexp(s) - logsumexp(s[wrong == 0]) for s, wrong in pairs]
        return SHARES[:4] @ [(s + wrong).max() - s[wrong == 0].max() for s, wrong in pairs]

    rng = np.random.default_rng(0)
    v, along = rng.standard_normal((2, objective.size))
    turn = rng.standard_normal(A.shape)
    value, gradient = objective.exact(v)
    assert_allclose(value, literal(v))
    slope = oracles.finite_differences(lambda h: literal(v + h * along, A + h * turn), np.zeros(1))
    assert_allclose(gradient @ along + np.vdot(objective.A_slope, turn), slope, rtol=1e-5)


@each(["chain", "chain-order2"])
def test_the_dual_solver_minimises_the_hinge_of_the_completed_labels(case):
    X, problem = small_problem(case)
    first = DualSolver(labelled_part(problem), A, SolverOptions(1.0)).solve(A).weights
    problem, layout = problem.completed(first), problem.structure.layout
    solver = DualSolver(problem, A, SolverOptions(1.0, tol=1e-3))
    w = layout.flatten(solver.solve(A).weights)
    literal, before = w @ w / 2, enumerated(case, A, X, layout.flatten(first))
    for share, (s, wrong), (old, _) in zip(SHARES, enumerated(case, A, X, w), before, strict=False):
        literal += share * ((s + wrong).max() - s[np.where(wrong, -np.inf, old).argmax()])
    assert_allclose(solver.checks[-1][:2], literal, rtol=1.1e-3)


def hidden(y, mark):
    random = np.random.default_rng(0)
    return [[mark(tag) if random.random() < 0.5 else tag for tag in tags] for tags in y]


@pytest.mark.parametrize("loss", ["hinge", "log"])
@pytest.mark.parametrize("mark", [lambda tag: None, lambda tag: {tag, "O", "B-LOC"}])
def test_half_the_labels_are_enough(spans, loss, mark):
    X, y = spans
    partly = hidden(y, mark)
    fitted = DistroTagger(loss=loss, rank=4).fit(X, partly, X_dev=X, y_dev=partly)
    streamed = DistroTagger(loss=loss, class_weight="balanced")
    for _ in range(3):
        streamed.partial_fit(X, partly)
    for tagger in (fitted, streamed):
        assert list(tagger.classes_) == ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"]
        assert tagger.trained_.bio and tagger.score(X, y) > 0.98
    assert fitted.label_counts_.sum() == sum(isinstance(t, str) for tags in partly for t in tags)


def test_choices_alone_can_settle_the_labels():
    X, y = [["a"], ["a"], ["b"], ["b"]] * 5, [[{0, 1}], [{0, 2}], [{1, 3}], [{2, 3}]] * 5
    for loss in ("hinge", "log"):
        assert DistroTagger(loss=loss).fit(X, y).predict([["a"], ["b"]]) == [[0], [3]]


def test_a_class_weight_outvotes_under_the_log_loss():
    X, y = [["a", "b"]] * 50, [["x", None]] * 45 + [["y", None]] * 5
    tagger = DistroTagger(loss="log", class_weight={"y": 100}).fit(X, y)
    assert tagger.predict(X[:1])[0][0] == "y"


def test_every_mark_of_a_gap_gives_the_same_model_and_is_not_scored(chains):
    X, y = chains
    taggers = [DistroTagger().fit(X, hidden(y, lambda _, m=m: m)) for m in (None, -100, np.nan)]
    assert all(other.transition_scores() == taggers[0].transition_scores() for other in taggers)
    right = taggers[0].predict(X)
    assert taggers[0].score(X, hidden(right, lambda tag: {(tag + 1) % 3, 7})) == 1
    assert taggers[0].score(X, hidden(right, lambda tag: None)) == 1


@pytest.mark.parametrize("odd", [None, -100, -1, "", frozenset({0, 1})])
def test_labels_can_declare_anything_a_label(odd):
    X, y = [["a", "b", "c"]], [[0, 1, odd]]
    tagger = DistroTagger(C=1, labels=[odd]).fit(X, y)
    assert tagger.predict(X) == y and tagger.score(X, [[0, 0, odd]]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "last, message",
    [
        ("", "sentence 1 has the label ''. If that means no label, use None"),
        (-1, "sentence 1 has the label -1. If that means no label, use None"),
        (set(), "sentence 1 .* no choice of labels"),
        ({0, None}, "sentence 1 .* no choice of labels"),
        ([0, 1], "sentence 1 .* not hashable. For a choice of labels, use a set"),
    ],
)
def test_what_is_ambiguous_is_refused(last, message):
    with pytest.raises(ValueError, match=message):
        DistroTagger().fit([["a"], ["b", "c"]], [[0], [1, last]])


def test_some_token_must_have_a_label():
    for y in ([None, None], [{0, 1}, None]):
        with pytest.raises(ValueError, match="no token has a label"):
            DistroTagger().fit([["a", "b"]], [y])
    assert list(DistroTagger().fit([["a", "b"]], [[-1, 1]]).classes_) == [-1, 1]


def test_one_slack_takes_gaps_and_other_stock_learners_refuse(chains):
    X, y = chains
    partly = hidden(y, lambda _: None)
    assert DistroTagger(C=1, learner=OneSlackSSVM(None, tol=0.1)).fit(X, partly).score(X, y) > 0.9
    with pytest.raises(ValueError, match="without a label need one of our learners"):
        DistroTagger(learner=FrankWolfeSSVM(None)).fit(X, partly)
