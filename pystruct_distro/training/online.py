"""Going on from a trained model with one stochastic pass over a batch, for ``partial_fit``.

The objective is that of ``fit`` on all the samples so far. So a feature's steps are as short as if
AdaGrad had seen all its earlier occurrences, and a batch applies the share of a feature's penalty
that it has of those. Only the batch's own features are read and written, so its cost does not
follow the size of the model.

A model's ``batch_state`` holds the arrays of `Past`, as a solver sees the features, and those of
its `Scaling` that change anything. ``fit`` leaves only counts and sizes, from which the rest is
guessed.
"""

import math
from dataclasses import replace

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from ..core.weights import Weights, is_identity
from ..trained.history import History, Plan
from ..trained.model import Trained
from .data.dataset import Dataset
from .data.scaling import Scaling
from .facts import Facts
from .limits import check_training_fits
from .options import Options
from .plan import choose
from .solve import start_settings
from .solvers.primal.adagrad import AdaGrad, Past
from .solvers.primal.objective import Objective
from .vectors.starts import make_start, overlap_costs, resumed
from .vectors.step import INFORMED, LabelStep

#: The pace of the steps. They cannot slow down towards an end, so they are slower throughout.
PACE = 0.6
#: What each occurrence of a feature in ``fit`` counts for, as a share of a full gradient squared.
EXPERIENCE = 3.0
#: ``fit`` balances many samples at the margin, and one pass over new ones cannot. So after it, a
#: feature's rate is the share of its occurrences that came later, to this power. Rare features then
#: take in a batch, and common ones follow only once the batches weigh as much as ``fit``'s data.
CAUTION = 3
#: After ``fit`` the hinge asks for this share of its margin. New samples mostly lie inside the
#: whole margin, and pushing them out would trade the rare labels for the commonest. Several labels
#: a sample get the second share: with less, labels that are off creep up to their threshold.
MARGIN, MARGIN_OF_SETS = 0.25, 0.6
#: The label vectors move as far as in one round of ``fit`` for each this many nodes a label.
NODES_PER_ROUND = 50

State = dict[str, Array]
_BY_FEATURE = ("squares", "peaks", "sizes", "counts", "fitted")


class _Room(dict[str, Array]):
    """A model's arrays by feature, with spare rows. They are its own, so batches write to them."""

    def extended(self, name: str, array: Array, n: int, fill: float = 0) -> Array:
        """Return ``array`` with rows of ``fill`` added up to n, copying only if it has no room."""
        buffer = self.get(name)
        if buffer is None or array.base is not buffer or len(buffer) < n:
            buffer = self[name] = np.zeros((n + n // 4, *array.shape[1:]), array.dtype)
            buffer[: len(array)] = array
        buffer[len(array) : n] = fill
        return buffer[:n]


def state_after_fit(data: Dataset) -> State:
    """Return the ``batch_state`` of a model that was fitted on a training set."""
    X, scaling = data.features, data.scaling
    sizes, counts = X.column_sums()
    state = {"sizes": sizes, "counts": counts, "nodes": np.array([X.shape[0]], float)}
    if scaling is not None:
        state["height"] = np.array([scaling.height])
        state |= {"means": scaling.means} if scaling.means.any() else {}
        state |= {"scales": scaling.scales} if (scaling.scales != 1).any() else {}
    return state


def fit_batch(data: Dataset, options: Options, previous: Trained | None) -> Trained:
    """Go on from the ``previous`` model, if any, with one pass over a batch from `prepare`.

    If an earlier batch made ``previous``, the result takes over its arrays, and it is used up. A
    call that fails changes nothing.
    """
    if options.backend is not None:
        raise ValueError("partial_fit has its own way to learn: leave learner as None")
    options = options.seeded()
    plan, model = _grown(data, options, previous)
    state, weights = model.batch_state, model.weights
    columns, scaling, features = _narrowed(data, state)
    rows = np.r_[0, columns + 1] if scaling.height else columns

    costs = overlap_costs(weights.A) if state.get("costs", not weights.one_hot) else None
    class_weights = data.class_weights(options.class_weight, model.counts)
    problem = replace(data, features=features).problem(costs, class_weights, plan.loss == "hinge")
    objective = Objective(problem, plan.loss, plan.C, weights.A, np.float32)
    if state["fitted_nodes"][0]:
        objective.costs *= MARGIN_OF_SETS if data.kind == "label sets" else MARGIN
    step = 0.0 if options.n_rounds == 0 else float(state["step"][0])
    objective.use(weights.A, differentiate_one_hot=step > 0)
    w = objective.vector(scaling.applied(weights.replaced(emission=weights["emission"][columns])))
    before = _past(state, rows, objective, w, plan.C)
    earlier = before.counts.copy()
    fitted = np.where(state["peaks"][rows] == 0, earlier, state["fitted"][rows])
    adagrad = AdaGrad(objective, before)
    past, n = adagrad.past, len(objective.node_weights)
    # A label that `fit` never saw has to be learned from the start, on common features too.
    least = max(data.counts[state["fitted_labels"] == 0].sum() / n, 1e-9)
    later = 1 - fitted / past.counts.clip(1), 1 - state["fitted_nodes"][0] / past.nodes
    adagrad.slow_down(*(np.clip(share**CAUTION, min(least, 1), 1) for share in later))
    shares = 1 - earlier / past.counts.clip(1), n / past.nodes
    random = np.random.default_rng([options.seed, int(past.nodes)])
    loss, _ = adagrad.epoch(w, random, PACE, options.l1, shares)

    A = weights.A
    if step:
        rounds = [nodes / NODES_PER_ROUND / A.shape[1] for nodes in (before.nodes, past.nodes)]
        length = 2 * step * (math.sqrt(1 + rounds[1]) - math.sqrt(1 + rounds[0]))
        mover = LabelStep(problem, plan.C, options.nuclear_penalty * shares[1])
        A = mover.along(A, objective.A_slope, length)
    learned = scaling.undone(objective.weights(w))
    blocks = {name: np.array(block) for name, block in learned.blocks.items() if name != "emission"}
    weights["emission"][columns] = learned["emission"]
    for name, part in zip(_BY_FEATURE, (*past[:4], fitted), strict=True):
        state[name][rows] = part
    state |= {"chain": past.chain, "nodes": np.array([past.nodes], float)}
    model.weights, model.counts = Weights(A, weights.blocks | blocks), model.counts + data.counts
    model.history.objective_curve = [loss / plan.C / n]
    return model


def _grown(data: Dataset, options: Options, previous: Trained | None) -> tuple[Plan, Trained]:
    """Return the plan, and the model with zeros for new features and labels."""
    X, m, has_intercept = data.features, len(data.labels), data.kind != "chains"
    has_intercept &= bool(options.fit_intercept)
    counts, fitted = np.zeros(m, dtype=np.int64), np.zeros(m)
    if previous is None:
        plan, vectors, state = _first(data, options)
    else:
        if has_intercept != ("intercept" in previous.weights.blocks):
            raise ValueError("partial_fit cannot change fit_intercept")
        plan, state = _continued(data, options, previous), _checked(previous)
        settings = start_settings(options, plan)
        settings = settings._replace(start=options.label_vectors, rank=options.rank or m)
        vectors = resumed(previous.weights.A, previous.labels, data.labels, settings)
        places = data.labels.encode(previous.labels.names)
        counts[places], fitted[places] = (
            previous.counts,
            state.get("fitted_labels", previous.counts),
        )
    check_training_fits(X, len(vectors), m, data.order)
    A = vectors if is_identity(vectors) else np.ascontiguousarray(vectors)

    room = _Room(previous.saved if previous and isinstance(previous.saved, _Room) else {})
    blocks = _blocks(data, A, previous, has_intercept)
    blocks["emission"] = room.extended("emission", blocks["emission"], X.width)
    state = {"step": np.zeros(1), "height": np.array([float(has_intercept)])} | state
    state["fitted_labels"] = fitted
    state.setdefault("nodes", np.array([counts.sum()], float))
    state.setdefault("fitted_nodes", state["nodes"] * ("peaks" not in state))
    for name in _BY_FEATURE:
        state[name] = room.extended(name, state.get(name, np.zeros(0)), X.width + has_intercept)
    for name, fill in ("means", 0), ("scales", 1):
        state |= {name: room.extended(name, state[name], X.width, fill)} if name in state else {}
    history = History(C=plan.C, dev_metric=data.metric, plan=replace(plan, rank=len(A)))
    model = data.trained(Weights(A, blocks), plan.loss, history)
    if previous and previous.loss == plan.loss:
        model.decision = previous.decision.with_labels(places, m)
    return plan, replace(model, counts=counts, batch_state=state, saved=room)


def _batch_facts(data: Dataset, options: Options) -> Facts:
    return replace(Facts.of(data, options), is_batch=True)


def _continued(data: Dataset, options: Options, previous: Trained) -> Plan:
    """Return the plan of a model that goes on: its own, but for a loss or ``C`` that is given."""
    loss = previous.loss if options.loss == "auto" else options.loss
    C = options.C or (previous.history.C if loss == previous.loss else None)
    earlier = previous.history.plan
    if earlier is not None and (earlier.loss, earlier.C) == (loss, C):
        return earlier
    fixed = replace(options, loss=loss, C=C, label_vectors="one-hot")
    plan = choose(_batch_facts(data, fixed), fixed)
    return plan.changed("those of the model so far", label_vectors="given")


def _first(data: Dataset, options: Options) -> tuple[Plan, Array, State]:
    """Return the plan, label vectors and state with which a first batch starts."""
    plan = choose(_batch_facts(data, options), options)
    start = make_start(data, start_settings(options, plan))
    step = start.rule.length
    if plan.loss == "hinge":  # whose subgradients, from one pass, are too rough for long steps
        step = min(step, INFORMED.length)
    state = {"step": step * bool(plan.n_rounds), "costs": start.costs is not None}
    return plan, start.vectors, {name: np.array([state[name]], float) for name in state}


def _checked(previous: Trained) -> State:
    """Return a model's state, unless no training could have left it, as in a damaged file."""
    state, F = previous.batch_state, previous.n_features
    lengths = dict.fromkeys(_BY_FEATURE, F + ("intercept" in previous.weights.blocks))
    lengths |= {"means": F, "scales": F, "fitted_labels": len(previous.labels)}
    lengths |= dict.fromkeys(("height", "nodes", "fitted_nodes", "step", "costs"), 1)
    for name, part in state.items() if not isinstance(previous.saved, _Room) else ():
        least = -np.inf if name == "means" else 1e-35 if name == "scales" else 0
        is_sound = len(part) == lengths.get(name, len(part) if name == "chain" else None)
        if not (is_sound and ((part >= least) & np.isfinite(part)).all()):
            raise ValueError("what the model remembers of its training is damaged; call fit")
    if state.get("height", [1])[0] == 0 and "intercept" in previous.weights.blocks:
        raise ValueError("what the model remembers of its training is damaged; call fit")
    return state


def _blocks(data: Dataset, A: Array, previous: Trained | None, intercept: bool) -> dict[str, Array]:
    """Return the previous weights in the dimensions of ``A``. One-hot labels may have moved."""
    d, names = len(A), ("pairs", "triples")[: data.order]
    blocks: dict[str, Array] = {"emission": np.zeros((0, d), np.float32)}
    blocks |= {name: np.zeros((d,) * (k + 2), np.float32) for k, name in enumerate(names)}
    blocks |= {"intercept": np.zeros(d)} if intercept else {}
    if previous is None:
        return blocks
    old, places = previous.weights, data.labels.encode(previous.labels.names)
    kept = places if old.one_hot and is_identity(A) else np.arange(len(old.A))
    for name in blocks.keys() & old.blocks.keys() - {"emission"}:
        blocks[name][np.ix_(*[kept] * old[name].ndim)] = old[name]
    blocks["emission"] = np.asarray(old["emission"], np.float32)
    if d > len(old.A):
        blocks["emission"] = np.zeros((previous.n_features, d), np.float32)
        blocks["emission"][:, kept] = np.asarray(old["emission"])
    return blocks


def _narrowed(data: Dataset, state: State) -> tuple[Array, Scaling, Rows]:
    """Return the columns that a batch uses, their scaling, and its rows as a solver sees them."""
    X = data.features
    used = state["means"] != 0 if "means" in state else np.zeros(X.width, dtype=bool)
    used[X.indices] = used[: 1 if X.dense is None else X.dense.shape[1]] = True
    columns, places = np.flatnonzero(used), np.empty(X.width, np.uint32)
    places[columns] = np.arange(len(columns))
    X = Rows(X.indptr, places.take(X.indices), X.values, X.dense, len(columns))
    means, scales = (
        state[name][columns] if name in state else np.full(len(columns), neutral)
        for name, neutral in (("means", 0), ("scales", 1))
    )
    scaling = Scaling(
        means.astype(np.float32), scales.astype(np.float32), float(state["height"][0])
    )
    return columns, scaling, scaling.rows(X)


def _past(state: State, rows: Array, objective: Objective, w: Array, C: float) -> Past:
    """Return a copy of what is remembered of these features, and guess what is not."""
    squares, peaks, sizes, counts = (state[name][rows] for name in _BY_FEATURE[:4])
    (emission, chain), nodes = objective.split(w), float(state["nodes"][0])
    # The file of an early release has no counts: its features count as they would in the batch.
    if (unrecorded := (counts == 0) & emission.any(axis=1)).any():
        own = np.array(objective.X.column_sums()) * max(nodes / len(objective.node_weights), 1)
        sizes[unrecorded], counts[unrecorded] = own[:, unrecorded]
    fitted = peaks == 0
    squares[fitted] = EXPERIENCE * C**2 * sizes[fitted]
    peaks[fitted] = np.sqrt(sizes[fitted] / counts[fitted].clip(1))
    chain_squares = state.get("chain", np.zeros(0))
    if len(chain_squares) != len(chain):
        chain_squares = np.full(len(chain), EXPERIENCE * C**2 * nodes / emission.shape[1])
    return Past(squares, peaks, sizes, counts, chain_squares, nodes)
