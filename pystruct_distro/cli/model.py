"""A saved model, with what the command line must know to feed it files."""

from dataclasses import replace
from typing import Any

from ..core.input import error_at, warn_about
from ..formats.base import ColumnRoles, Expected
from ..formats.labels import label_text

# Our key in a model's `info`; the rest is the user's.
INFO_KEY = "command_line"


class Model:
    """A model file, from ``train`` or from Python.

    Attributes
    ----------
    trained : Trained
    expected : Expected
    reads_data : bool
        False for a tagger whose features are the user's own.
    names : list of str
        The labels as files spell them, in the model's order.
    """

    def __init__(self, path: str) -> None:
        from ..trained.model_file import read_model

        self.path = path
        trained: Any = read_model(path)
        self.trained, labels, info = trained, trained.labels.values, trained.info
        self.sequences = self.trained.kind == "tagger"
        self.names = list(map(label_text, labels))
        self.expected = inferred = self._tagger() if self.sequences else self._classifier()
        try:
            self.expected = inferred.restored(info[INFO_KEY]) if INFO_KEY in info else inferred
        except ValueError as error:
            raise error_at(path, None, f"the model file is damaged: {error}") from None
        inputs = "features" if self.expected.kind == "features" else "words"
        self.reads_data = not self.sequences or self.trained.featuriser.kind == inputs
        self._check_indices = inferred.kind == "rows" and INFO_KEY not in info
        written = (
            [tuple(map(label_text, x)) for x in labels] if inferred.n_parts > 1 else self.names
        )
        self._written: dict[Any, Any] = dict(zip(labels, written, strict=True))

    @classmethod
    def for_data(cls, path: str) -> "Model":
        """Open a model that is to read files."""
        if not (model := cls(path)).reads_data:
            cause = "this tagger was trained on feature dicts or matrices, not on words, so it"
            remedy = "use it from Python with pystruct_distro.load"
            raise error_at(path, None, f"{cause} cannot read files; {remedy}")
        return model

    def check_indices(self, X: Any) -> None:
        """Warn, once, if svmlight rows may count their columns otherwise than training did."""
        if self._check_indices and X.nnz and X.indices.min() > 0:
            warn_about(
                self.path,
                "saved from Python, so index i of a row is taken as column i, counting from "
                "0; load_svmlight_file agrees only if it was given zero_based=True",
            )
        self._check_indices = False

    def written(self, labels: list[Any]) -> list[Any]:
        """Spell a sentence's labels as readers give them. Lemmas and ``_`` stay as they are."""
        n_parts = self.expected.n_parts
        if n_parts > 1:
            return [self._written.get(label, (label,) * n_parts) for label in labels]
        return labels if self.expected.are_lemmas else list(map(self._written.get, labels, labels))

    def _classifier(self) -> Expected:
        trained = self.trained
        paths = [label for label in trained.labels.values if isinstance(label, tuple)]
        expected = Expected(
            "documents" if trained.featuriser else "rows",
            set(self.names),
            n_features=trained.n_features,
            multilabel=trained.multilabel,
            paths={label_text(x): tuple(map(label_text, x)) for x in paths},
            n_extra=0,
        )
        if not (trained.featuriser and trained.featuriser.kind == "frames"):
            return expected
        fields = {name: x.kind == "numbers" for name, x in trained.featuriser.columns.items()}
        roles = ColumnRoles(list(fields), list(range(len(fields))), [], named_by_user=True)
        return replace(expected, fields=fields, roles=roles, n_extra=None)

    def _tagger(self) -> Expected:
        from ..features.raw.tokens import characters

        trained, featuriser = self.trained, self.trained.featuriser
        sizes = {len(x) if isinstance(x, tuple) else 1 for x in trained.labels.values}
        n_parts = 1 if len(sizes) > 1 else min(sizes)
        expected = Expected("sentences", set(self.names), n_extra=0, n_parts=n_parts)
        if featuriser.kind != "words":
            return expected
        if trained.edits:
            expected = replace(expected, labels=trained.edits.lemmas, are_lemmas=True)
        expected = replace(expected, is_known=trained.is_known, n_extra=featuriser.n_columns - 1)
        if expected.n_extra:
            return expected
        tokenizer, from_texts = trained.tokenizer, trained.tokenizer.from_texts
        return replace(
            expected,
            tool="prodigy" if from_texts else None,
            tokenizer=tokenizer,
            raw=(from_texts and not tokenizer.needs_function) or tokenizer.function is characters,
        )
