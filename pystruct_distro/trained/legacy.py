"""All that knows of earlier formats of model files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..checks import require
from ..core.types import Array
from ..features.featuriser import DictFeaturiser, Featuriser, WordFeaturiser
from ..features.interners import encoded
from ..features.raw.binary import BinaryTagger
from ..features.raw.tokens import characters
from ..features.raw.words import LONGEST, WordModel, affix_variants
from ..features.templates.engine import Engine
from ..features.templates.lexicon import Lexicon
from ..features.templates.setting import FeatureSet
from ..features.templates.vocabulary import EDGES, Vocabulary
from ..features.tfidf import DocumentFeaturiser
from ..features.tokenizer import Tokenizer
from .decision import Decision

# What a file of format 1 means by the fields that it lacks.
_IMPLIED: dict[str, Any] = {
    "loss": "hinge",
    "multilabel": False,
    "bias": False,
    "compact": False,
    "featuriser": None,
    "dev_metric": "accuracy",
    "first_vectors": False,
    "batch_state": {},
}
# The present names of what formats 2 and 3 kept for partial_fit.
_BATCH_NAMES = {
    "nodes": "n_nodes",
    "fitted_nodes": "n_fitted_nodes",
    "fitted": "fitted_counts",
    "fitted_labels": "fitted_label_counts",
    "chain": "chain_squares",
    "step": "label_step",
    "costs": "overlap_costs",
}


def completed_header(header: dict[str, Any]) -> dict[str, Any]:
    """Return a header of any version with the fields of the present one."""
    version, settings = header["version"], header.get("settings")
    given = settings if isinstance(settings, dict) else {}
    if version < 2:  # its C is known only if the user gave it
        C = given.get("C")
        header = header | _IMPLIED | {"C": C if type(C) in (int, float) else None}
    if version < 4:
        # Any calibration is in the weights. A learner of the log loss overruled loss="hinge".
        loss = header.get("loss", "")
        temperature = Decision.of_loss(loss, bool(header.get("multilabel"))).temperature
        header = (
            {"listed": False} | header | {"decision": {"temperature": temperature}, "plan": None}
        )
        if loss == "log" and given.get("loss") == "hinge" and given.get("learner"):
            header["settings"] = given | {"loss": "auto"}
        header["featuriser"] = _with_runtime(header.get("featuriser"))
        header |= {"edits": None, "sparse": None, "parents": [], "column_means": False}
        if isinstance(data := header.get("featuriser"), dict):
            header["featuriser"] = data = dict(data)
            header["affixes"] = data.pop("tokenizer", None)
    return header


def completed_batch_arrays(
    arrays: dict[str, Array], header: dict[str, Any], label_counts: Array
) -> dict[str, Array]:
    """Return the ``batch_*`` members of any version as `BatchState.of_arrays` takes them."""
    if header["version"] >= 4:
        return arrays
    n_nodes = arrays.get("nodes", np.array([label_counts.sum()], float))
    has_had_batches = "peaks" in arrays
    implied = {
        "n_nodes": n_nodes,
        "total_weight": n_nodes,
        "n_fitted_nodes": np.zeros(1) if has_had_batches else n_nodes,
        "height": np.array([header["intercept"]], float),
    }
    return implied | {_BATCH_NAMES.get(name, name): array for name, array in arrays.items()}


def _with_runtime(featuriser: Any) -> Any:
    """Complete the record of an encoder from before format 4, when torch ran them all.

    Format 2 read words one by one, and no encoder of texts heeded more than the basic modules.
    """
    match featuriser:
        case {"encoder": dict(encoder)}:
            implied = {"runtime": "torch", "declared": {}, "basic_modules": True}
            return featuriser | {"encoder": implied | encoder}
        case {"dense": {"encoder": dict(encoder)} as dense}:
            encoder = {"runtime": "torch", "running_text": False} | encoder
            return featuriser | {"dense": dense | {"encoder": encoder}}
    return featuriser


def featuriser_in_info(info: dict[str, Any], n_features: int) -> Featuriser | None:
    """Return the tf-idf that ``train`` kept in a classifier's info before format 3, if it did."""
    record = info.get("command_line")
    if not (isinstance(record, dict) and record.get("kind") == "documents"):
        return None
    words, idf = record.get("vocabulary", ()), record.get("idf", ())
    for name, values, kind in (("vocabulary", words, str), ("idf", idf, float)):
        is_sound = isinstance(values, list) and set(map(type, values)) == {kind}
        require(is_sound, f"its {name}", values, f"a list of {kind.__name__}")
    # The rarest word is taken to have stood in one text: idf = 1 + log((1 + n_texts) / 2).
    largest = np.clip(np.nanmax([1, *idf]), 1, 30)
    n_texts = round(2 * np.exp(largest - 1) - 1)
    featuriser = DocumentFeaturiser(encoded(words), np.array(idf), "plain", n_texts)
    if featuriser.width != n_features:
        raise ValueError("its vocabulary and weights differ")
    return featuriser


def featuriser_of(kind: str, names: Sequence[str]) -> Featuriser:
    """Return the featuriser of format 1, which names its columns. Words have the basic features."""
    if kind == "features":
        named = DictFeaturiser()
        _fill(named.vocabulary, names, [0] * len(names), names)
        return named
    words = WordFeaturiser(FeatureSet("basic"))
    kinds = {f"{name}=": k for k, name in enumerate(words.vocabulary.kinds) if k}
    edges = {f"{name[:-1]}{edge}": k for name, k in kinds.items() for edge in EDGES.values()}
    kinds["bias"] = kinds.pop("bias=")
    parts = [name.partition("=") for name in names]
    numbers = [kinds.get(start + equals) or edges.get(start + equals) for start, equals, _ in parts]
    if None in numbers:
        j = numbers.index(None)
        raise ValueError(f"feature name {j}, {names[j]!r:.60}, is not a token feature")
    sides = {
        j: side
        for j, name in enumerate(names)
        if name in edges
        for side, edge in EDGES.items()
        if name.endswith(edge)
    }
    _fill(words.vocabulary, names, numbers, [string for _, _, string in parts], sides)
    words.lexicon = Lexicon([name[2:] for name in names if name.startswith("w=")])
    return words


def complete_tokenizer(featuriser: Featuriser, header: dict[str, Any]) -> None:
    """Give a tagger of words from before format 4 the tokenizer that it had then."""
    if header["version"] < 4 and isinstance(featuriser, WordFeaturiser) and featuriser.tokenizer:
        featuriser.tokenizer = _tokenizer_of(header.get("affixes"), featuriser.lexicon.words)


def _tokenizer_of(affixes: Any, words: Sequence[str]) -> Tokenizer:
    """Return a tokenizer that splits as formats 1 to 3 did: at each longest prefix and suffix.

    ``affixes`` is the file's tokenizer. Without one, the tagger's ``words`` showed its clitics.
    """
    from_texts = affixes is not None
    match affixes if from_texts else _affixes_among(words):
        case {"needs_function": bool(needs_function), "cuts": dict(cuts), **rest} if all(
            isinstance(offsets, list) for offsets in cuts.values()
        ):
            vocabulary = Vocabulary((engine := Engine(FeatureSet(["form"]))).kinds)
            _fill(vocabulary, [LONGEST], [1], [LONGEST])  # a gap's first column is its kind
            departs = BinaryTagger(engine, vocabulary, np.ones(1, np.float32))
            listed = {word: [[at, False] for at in offsets] for word, offsets in cuts.items()}
            model = WordModel.restore(rest | {"cuts": listed, "expansions": {}}, departs, None)
            function = characters if rest.get("characters") else None
            return Tokenizer(function, needs_function, from_texts, model, examples=None)
    raise ValueError(f"its tokenizer is incomplete: {affixes!r:.60}")


def _affixes_among(words: Sequence[str]) -> dict[str, Any]:
    short = [word.replace("’", "'") for word in words if len(word) < 4]
    suffixes = [x for x in short if x == "n't" or (x[:1] == "'" and x[1:].isalpha())]
    return {
        "needs_function": False,
        "cuts": {},
        "prefixes": [*affix_variants(x for x in short if x[-1:] == "'" and x[:-1].isalpha())],
        "suffixes": [*affix_variants(suffixes)],
        "characters": max(map(len, words), default=0) == 1,
    }


def _fill(
    vocabulary: Vocabulary,
    names: Sequence[str],
    kinds: Sequence[int | None],
    strings: Sequence[str],
    sides: dict[int, int] | None = None,
) -> None:
    """Give each name a column: of its kind and its string, or else its side of the sentence."""
    parts = vocabulary.strings.number(*encoded(strings), add=True)
    for j, side in (sides or {}).items():
        parts[j] = side
    columns = vocabulary.number(np.array(kinds, np.int64), parts, add=True)
    if (is_repeated := columns != np.arange(len(names))).any():
        raise ValueError(f"feature name {names[is_repeated.argmax()]!r:.60} is repeated")
