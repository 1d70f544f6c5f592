"""What the plan needs to know of a training set, measured once."""

from dataclasses import dataclass

import numpy as np

from ..checks import is_word
from ..labels.attributes import attribute_table
from ..labels.spans import parse_layers
from .data.dataset import Dataset
from .data.samples import Samples
from .options import Options
from .unseen_labels import names_are_doubtful
from .vectors import likeness
from .vectors.starts import MAX_RANK, TELLING, attribute_sets
from .vectors.step import has_few_features

#: Attributes are few if there are at least this many labels for each of them.
LABELS_PER_ATTRIBUTE = 2
#: A classifier's attributes are measured for at most this many labels. It takes an m x m table.
MOST_LABELS_WITH_ATTRIBUTES = 2000


@dataclass(frozen=True, kw_only=True)
class Facts:
    """A training set in a few numbers.

    Attributes
    ----------
    kind : {"chains", "rows", "label sets"}
    inputs : {"words", "features", "matrices", "documents", "frames"}
        The `Featuriser.kind`, or ``"matrices"`` if a classifier has none.
    n_labels, n_nodes, n_features : int
        A node is a token, or a classifier's sample. A sample counts as often as its weight says.
    median_count : float
        How many examples the median label has.
    weight_unit : float
        The mean sample weight, but at most 1.
    nodes_per_sample : float
        How many tokens a sentence or a text has on average.
    row_length, scaled_row_length : float
        The length of a classifier's typical row, before and after its columns are scaled.
    has_spans, has_nested_spans : bool
        Whether the labels are span tags, and whether some of those are joined.
    has_dense_rows : bool
        Whether a classifier's rows are dense vectors.
    has_few_features : bool
        Whether there are many nodes for each feature, as with the pixels of small pictures.
    has_unseen_labels, has_only_named_labels : bool
        Whether some label has no example, and whether such a label's name stands in for one.
    has_named_examples, names_are_doubtful : bool
        Whether a name stands beside the examples of some label, and whether the examples fail to
        bear such names out.
    columns_differ : bool
        Whether scaling would change some of a classifier's columns.
    reads_tags : bool
        Whether a tagger has the default features, which include each word's known tags.
    shares_attributes, has_few_attributes, names_agree : bool
        Whether some labels' names have a part in common; whether the names are made of few parts;
        and whether labels that share those have like examples.
    is_batch, is_resumed : bool
        Whether the samples are a first batch for ``partial_fit``, and whether ``fit`` goes on from
        a model's label vectors.
    runtime : (str, str) or None
        What runs the encoder, and why. It was chosen when the encoder's files were found.
    """

    kind: str
    inputs: str
    n_labels: int
    n_nodes: float
    n_features: int
    median_count: float
    weight_unit: float = 1.0
    nodes_per_sample: float = 1.0
    row_length: float = 1.0
    scaled_row_length: float = 1.0
    has_spans: bool = False
    has_nested_spans: bool = False
    has_dense_rows: bool = False
    has_few_features: bool = False
    has_unseen_labels: bool = False
    has_only_named_labels: bool = False
    has_named_examples: bool = False
    names_are_doubtful: bool = False
    columns_differ: bool = False
    reads_tags: bool = False
    shares_attributes: bool = False
    has_few_attributes: bool = False
    names_agree: bool = False
    is_batch: bool = False
    is_resumed: bool = False
    runtime: tuple[str, str] | None = None

    @classmethod
    def of(cls, data: Dataset, options: Options) -> "Facts":
        """Measure a training set."""
        X, m, weights = data.features, len(data.labels), data.weights
        unit = 1.0 if weights is None else min(float(weights[weights > 0].mean()), 1.0)
        n_nodes = X.shape[0] if weights is None or data.kind == "chains" else weights.sum() / unit
        shared, few, agree = _attributes(data, options)
        return cls(
            kind=data.kind,
            inputs=data.featuriser.kind if data.featuriser else "matrices",
            n_labels=m,
            n_nodes=float(n_nodes),
            n_features=X.width,
            median_count=float(np.median(data.counts)),
            weight_unit=unit,
            nodes_per_sample=X.shape[0] / max(len(data.targets), 1),
            row_length=data.plain_scaling.length if data.plain_scaling else 1.0,
            scaled_row_length=data.column_scaling.length if data.column_scaling else 1.0,
            has_spans=data.has_spans,
            has_nested_spans=data.has_spans and len(parse_layers(data.labels.label_names)) > 1,
            has_dense_rows=data.has_dense_rows,
            has_few_features=has_few_features(data.corpus),
            has_unseen_labels=not data.shows_all_labels,
            has_only_named_labels=bool(len(data.only_named)),
            has_named_examples=isinstance(data, Samples) and len(data.named) > len(data.only_named),
            names_are_doubtful=isinstance(data, Samples) and names_are_doubtful(data),
            columns_differ=data.column_scaling is not data.plain_scaling,
            reads_tags=bool(data.featuriser and data.featuriser.reads_tags),
            shares_attributes=shared,
            has_few_attributes=few,
            names_agree=agree,
            runtime=_runtime(data),
        )


def _runtime(data: Dataset) -> tuple[str, str] | None:
    featuriser = data.featuriser
    encoder = getattr(featuriser and (featuriser.dense or featuriser), "encoder", None)
    return encoder and (encoder.source.runtime, encoder.reason)


def _attributes(data: Dataset, options: Options) -> tuple[bool, bool, bool]:
    """Return ``shares_attributes``, ``has_few_attributes`` and ``names_agree``."""
    are_too_many = data.kind != "chains" and len(data.labels) > MOST_LABELS_WITH_ATTRIBUTES
    if are_too_many or not is_word(options.label_vectors, "auto"):
        return False, False, False
    table = attribute_table(attribute_sets(data.labels, options.sep))
    m, n = table.shape
    are_few = 0 < n < MAX_RANK and m >= LABELS_PER_ATTRIBUTE * n
    if not are_few or data.has_spans:
        return table.nnz > n, are_few, False
    examples = data.scaled(options.scale is not False).likeness
    return table.nnz > n, True, likeness.agreement(likeness.of_names(table), examples) >= TELLING
