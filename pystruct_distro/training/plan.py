"""The home of the defaults: from `Facts` about the data and the user's `Options` to a `Plan`.

Each function below makes one choice. Its rules stand in order, and the first that applies gives the
value and the reason that users see. Every number was chosen on dev data. docs/defaults.md lists the
rules, and tests/training/test_plan.py has a row for each.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..checks import is_word
from ..labels.names import MAX_STATES
from ..trained.history import Plan
from ..trained.model import Trained
from .data.dataset import Dataset
from .facts import Facts
from .options import Options
from .vectors.starts import FEW_LABELS, MAX_RANK, STARTS

#: A value, and why it was chosen.
Choice = tuple[Any, str]

#: From this many labels, sparse weights are the more accurate for sets of labels,
SPARSE_FOR_SETS = 50
#: and from this many for one label a sample.
SPARSE_FOR_ANY = 500
#: The dense solvers take minutes for dense rows with more pairs of a sample and a label than this.
MOST_DENSE_PAIRS = 10**8
#: With more labels than this, a classifier starts from the hinge.
MANY_LABELS = 30
#: Labels gain nothing by sharing if the median one has this many examples.
ENOUGH_EXAMPLES = 400
#: A classifier has far fewer nodes than a tagger, so its vectors from likeness may be longer.
MAX_CLASSIFIER_RANK = 256
#: Rounds of learning the label vectors. Dev accuracy is flat after these.
ROUNDS = 10
#: Vectors from pairs of attributes start near their best, and more rounds would undo their gain.
PAIRED_ROUNDS = 3
#: A classifier's ``C`` under each loss, for rows of length 1.
UNIT_C = {"squared_hinge": 1.2, "hinge": 1.5, "log": 20.0}
#: Texts are nearly separable, and do best with this many times the `UNIT_C`.
TEXTS_C = 2.5
#: With more samples than this for each label and column there is little to overfit, so C grows.
SAMPLES_PER_WEIGHT = 4
#: The most that it grows by. The hinge's epochs grow with it, so that gets less.
MOST_GROWTH = {"squared_hinge": 50, "hinge": 10, "log": 50}
#: A text of this many tokens is long. LitBank's have 2,000, and its sentences 25.
LONG_TEXT = 200

_GIVEN = "as given"


def choose(facts: Facts, options: Options) -> Plan:
    """Make every choice that the options leave open."""
    choices = {} if facts.kind == "chains" else {"weights": _weights(facts, options)}
    is_sparse = facts.kind != "chains" and choices["weights"][0] == "sparse"
    choices |= _sparse_choices(facts, options) if is_sparse else _dense_choices(facts, options)
    if facts.runtime:
        choices["runtime"] = facts.runtime
    values = {name: value for name, (value, _) in choices.items()}
    return Plan(**values, reasons={name: reason for name, (_, reason) in choices.items()})


def continued(data: Dataset, options: Options, previous: Trained) -> Plan:
    """Return the plan for a further batch: the model's, but for a loss or ``C`` that is given."""
    loss = previous.loss if options.loss == "auto" else options.loss
    C = options.C or (previous.history.C if loss == previous.loss else None)
    earlier = previous.history.plan
    if earlier is not None and (earlier.loss, earlier.C) == (loss, C):
        return earlier
    fixed = replace(options, loss=loss, C=C, label_vectors="one-hot")
    plan = choose(replace(Facts.of(data, fixed), is_batch=True), fixed)
    use_names = earlier is None or earlier.use_names
    return plan.changed("those of the model so far", label_vectors="given", use_names=use_names)


def candidates(facts: Facts, options: Options, plan: Plan) -> list[dict[str, Any]]:
    """List the choices that the rules are unsure of, for held-out samples to judge beside ``C``."""
    is_narrow = facts.has_dense_rows or facts.n_features < facts.n_nodes
    may_be_log = options.loss == "auto" and not options.l1 and facts.inputs != "documents"
    may_be_one_hot = is_word(options.label_vectors, "auto") and not (
        options.limits_rank or facts.has_unseen_labels or facts.is_resumed
    )
    offers: list[tuple[bool, dict[str, Any]]] = [
        # Small columns may be small because they matter little.
        (options.scale == "auto" and plan.scale and facts.columns_differ, {"scale": False}),
        # Names may help or mislead.
        (facts.has_named_examples, {"use_names": not plan.use_names}),
        # With few columns, no line may part a label from all the rest.
        (may_be_log and is_narrow and plan.loss != "log", {"loss": "log"}),
        # The labels may be less alike than their examples suggest.
        (may_be_one_hot and plan.label_vectors != "one-hot", {"label_vectors": "one-hot"}),
    ]
    return [settings for applies, settings in offers if applies]


def _dense_choices(facts: Facts, options: Options) -> dict[str, Choice]:
    choices = {"loss": _loss(facts, options)}
    loss = choices["loss"][0]
    choices["label_vectors"] = _start(facts, options, loss)
    start = choices["label_vectors"][0]
    choices["rank"] = _rank(facts, options, start)
    choices["n_rounds"] = _n_rounds(facts, options, start)
    choices["scale"] = _scale(facts, options)
    choices["C"] = _C(facts, options, loss, start, choices["scale"][0])
    choices["calibrate"] = _calibrate(facts, options)
    if facts.has_named_examples:
        choices["use_names"] = _use_names(facts)
    return choices


def _sparse_choices(facts: Facts, options: Options) -> dict[str, Choice]:
    choices: dict[str, Choice] = {
        "loss": ("log", "a softmax, whose cost does not grow with the labels"),
        "C": (1.0, "it multiplies the steps, which suit rows of any length"),
        "label_vectors": ("likeness", "related labels share as much as held-out samples bear"),
        "rank": (facts.n_labels, "a dimension for each label"),
        "n_rounds": (1, "held-out samples set the shares in one round"),
        "scale": _scale(facts, options),
        "calibrate": _calibrate(replace(facts, is_batch=False), options),
    }
    if options.C is not None:
        choices["C"] = float(options.C), _GIVEN
    if is_word(options.label_vectors, "one-hot"):
        choices["label_vectors"] = "one-hot", _GIVEN
        choices["n_rounds"] = 0, "one-hot vectors stay as they are"
    elif options.n_rounds == 0:
        choices["n_rounds"] = 0, _GIVEN
    return choices


def _weights(facts: Facts, options: Options) -> Choice:
    m, setting = facts.n_labels, setting_for_dense_weights(options)
    if setting and m > MAX_STATES:
        raise ValueError(
            f"this {setting} needs dense weights, which take at most {MAX_STATES:,} labels, but "
            f"there are {m:,}. Leave {setting} at its default"
        )
    if setting:
        return "dense", f"this {setting} needs them"
    if m > MAX_STATES or m * facts.n_nodes > MOST_DENSE_PAIRS:
        return "sparse", "dense ones would be too large for so many labels"
    if facts.has_dense_rows and facts.inputs == "matrices":
        return "dense", "the rows are dense"
    if facts.kind == "rows" and facts.has_few_attributes and facts.names_agree:
        return "dense", "the names are made of few parts, which few dimensions can stand for"
    has_sparse_columns = facts.inputs == "documents" or not facts.has_dense_rows
    is_for_sets = facts.kind == "label sets" and has_sparse_columns
    least = SPARSE_FOR_SETS if is_for_sets else SPARSE_FOR_ANY
    if m >= least:
        return "sparse", f"from {least} labels, a feature does best with weights for only some"
    return "dense", f"fewer than {least} labels"


def setting_for_dense_weights(options: Options) -> str | None:
    """Name a setting that sparse weights cannot honour, if there is one."""
    needs_dense = {
        "learner": options.backend is not None,
        "loss": options.loss not in ("auto", "log"),
        "rank": options.rank is not None,
        "l1": options.l1,
        "nuclear_penalty": options.nuclear_penalty,
        "label_vectors": not is_word(options.label_vectors, "auto", "one-hot", "likeness"),
        "sep": options.sep != "auto",
        "n_rounds": options.n_rounds not in ("auto", 0, 1),
        "fit_intercept": not options.fit_intercept,
    }
    return next((name for name, is_set in needs_dense.items() if is_set), None)


def _loss(facts: Facts, options: Options) -> Choice:
    if options.loss != "auto":
        return options.loss, "the learner's own" if options.backend else _GIVEN
    if options.l1:
        return "log" if facts.kind == "chains" else "squared_hinge", "the hinge takes no l1"
    if facts.kind == "chains":
        return "hinge", "as accurate as the log loss on sentences, and faster"
    if options.limits_rank or not is_word(options.label_vectors, "auto", "one-hot", "likeness"):
        return "hinge", "these label vectors cannot set each label against the rest"
    if facts.n_labels <= MANY_LABELS:
        return "squared_hinge", f"at most {MANY_LABELS} labels, each set against the rest"
    if facts.n_labels <= MAX_CLASSIFIER_RANK:
        if facts.has_dense_rows and facts.inputs == "matrices":
            return "squared_hinge", "dense rows do best with each label against the rest"
        if facts.has_only_named_labels:
            return "squared_hinge", "it is the best at finding labels that have only a name"
    return "hinge", "many labels, of which it does not force related ones far apart"


def _start(facts: Facts, options: Options, loss: str) -> Choice:
    if is_word(options.label_vectors, *STARTS):
        return options.label_vectors, _GIVEN
    if not is_word(options.label_vectors, "auto"):
        return "given", "your own vectors"
    tags_share = facts.has_spans and facts.shares_attributes
    # Under the log loss, one-hot span tags take ten times as long to train.
    if not options.limits_rank and options.sep == "auto" and not (tags_share and loss == "log"):
        if facts.kind == "label sets":
            return "one-hot", "with several labels a sample, sharing lowers the recall of each"
        if not facts.has_unseen_labels and facts.n_labels <= FEW_LABELS:
            return "one-hot", f"at most {FEW_LABELS} labels gain nothing by sharing"
        are_learned = facts.median_count >= ENOUGH_EXAMPLES and not facts.has_few_features
        if not facts.has_unseen_labels and are_learned:
            return (
                "one-hot",
                f"most labels have {ENOUGH_EXAMPLES} examples, and gain nothing by sharing",
            )
    if tags_share:
        start = "attributes" if options.limits_rank else "pairs"
        return start, "span tags share their roles and types"
    if facts.has_few_attributes and facts.names_agree:
        start = "attributes" if options.limits_rank else "pairs"
        return start, "the names are made of few parts, which agree with the examples"
    if facts.is_batch and options.rank is None:
        return "one-hot", "one batch shows too little of how alike the labels are"
    return "likeness", "labels with like examples share weights"


def _rank(facts: Facts, options: Options, start: str) -> Choice:
    """Choose the most dimensions. A start that needs fewer takes fewer."""
    if options.rank is not None:
        return options.rank, _GIVEN
    if start == "given":
        return facts.n_labels, "that of your vectors"
    if start == "one-hot":
        return facts.n_labels, "a dimension for each label"
    most = MAX_CLASSIFIER_RANK if start == "likeness" and facts.kind != "chains" else MAX_RANK
    unit = "attribute" if start == "attributes" else "label"
    return min(facts.n_labels, most), f"a dimension for each {unit}, but at most {most}"


def _n_rounds(facts: Facts, options: Options, start: str) -> Choice:
    if not isinstance(options.n_rounds, str):
        return options.n_rounds, _GIVEN
    if options.nuclear_penalty:
        return ROUNDS, "the nuclear penalty lowers the rank round by round"
    if start == "one-hot":
        return 0, "one-hot vectors stay as they are"
    if start == "pairs":
        return PAIRED_ROUNDS, "these vectors start near their best"
    if start == "likeness" and options.rank is None and not facts.has_few_features:
        return 0, "moving these vectors would overfit"
    if start == "likeness" and options.rank is None and facts.n_features < facts.n_labels:
        return 0, "with fewer features than labels, moving these vectors gains nothing"
    return ROUNDS, "these vectors gain by being learned"


def _use_names(facts: Facts) -> Choice:
    if facts.names_are_doubtful and not facts.is_batch:
        return False, "the labels' names are no nearer to their own texts than to others"
    return True, "each label's name counts as one more text"


def _scale(facts: Facts, options: Options) -> Choice:
    if options.scale != "auto":
        return bool(options.scale), _GIVEN
    if facts.inputs in ("words", "documents", "frames"):
        return False, "the built-in features are on one footing already"
    if facts.is_batch:
        return False, "one batch shows too little of the columns' sizes"
    return True, "columns may be in very different units"


def _calibrate(facts: Facts, options: Options) -> Choice:
    if not options.calibrate:
        return False, _GIVEN
    if facts.is_batch:
        return False, "no samples are held out: each batch is scored before it is learned"
    if facts.kind != "chains" and options.backend and not options.backend.takes_weights:
        return False, "this learner is too slow to run on folds"
    return True, "held-out samples set the probabilities and thresholds"


def _C(facts: Facts, options: Options, loss: str, start: str, scale: bool) -> Choice:
    if options.C is not None:
        return float(options.C), _GIVEN
    if facts.kind == "chains":
        C, reason = _tagger_C(facts, loss, start, options.encoder is not None)
    else:
        C, reason = _classifier_C(facts, loss, scale)
    if facts.weight_unit < 1:  # such weights are shares, as boosting gives
        return float(C / facts.weight_unit), f"{reason}, over the mean sample weight"
    return float(C), reason


def _classifier_C(facts: Facts, loss: str, scale: bool) -> Choice:
    """What ``C`` does depends on its product with a row's squared length."""
    if facts.inputs == "documents":
        return TEXTS_C * UNIT_C[loss], "it suits texts"
    samples_per_weight = facts.n_nodes / facts.n_labels / facts.n_features
    growth = np.clip((samples_per_weight / SAMPLES_PER_WEIGHT) ** 2, 1, MOST_GROWTH[loss])
    length = facts.scaled_row_length if scale else facts.row_length
    C = float(f"{UNIT_C[loss] * growth / length**2:.2g}")
    return C, "it suits the rows' length, and the samples for each label and column"


def _tagger_C(facts: Facts, loss: str, start: str, has_encoder: bool) -> Choice:
    if loss == "log" and has_encoder:
        return 0.03 if facts.has_spans else 1.0, "an encoder's features overfit soon"
    if loss == "log":
        return 2.0, "under the log loss, accuracy is flat around it"
    if has_encoder:
        return 0.01 if facts.has_spans else 0.04, "an encoder's features overfit soon"
    if facts.reads_tags and facts.has_nested_spans and facts.nodes_per_sample >= LONG_TEXT:
        return 0.03, "long texts with nested spans overfit soon"
    if facts.reads_tags and facts.has_spans and start == "pairs":
        return 0.1, "vectors that overlap need larger weights for the same margin"
    if facts.reads_tags:
        return 0.07, "it suits the default features"
    if start in ("likeness", "attributes", "pairs"):
        return 0.2, "vectors that overlap need larger weights for the same margin"
    return 0.1, "it suits a few features a token"
