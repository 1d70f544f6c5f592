"""The spaCy component ``"distro"``, which sets a model's predictions on a ``Doc``'s own tokens.

spaCy imports this module through an entry point whenever it makes a pipeline, whether or not that
has the component. So the rest of the package is imported only with a model.
"""

import inspect
import io
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, Span, Token
from spacy.util import minibatch

from .trained.predictor import load_predictor

#: ``doc.cats`` holds at most this many labels, the best ones.
MAX_CATEGORIES = 1000
_FILE = "model.npz"
# CoNLL-U's mark for a word that has no features.
_NONE = "_"
_FEATURES = re.compile(r"_|[^|=]+=[^|=]+(\|[^|=]+=[^|=]+)*")

#: Sets a tag on a token.
Setter = Callable[[Token, str], None]


@Language.factory("distro", default_config={"model": None, "spans_key": "sc"})
def make_component(nlp: Language, name: str, model: str | None, spans_key: str) -> "Component":
    """Make the component. ``model`` is the path of a model file."""
    component = Component(name, model, spans_key)
    if not _is_being_restored():  # Then its model comes next, and the first path may be long gone.
        component.predictor()
    return component


def _is_being_restored() -> bool:
    """Tell whether a saved pipeline is calling the factory. spaCy passes it no sign of that."""
    restoring = inspect.unwrap(Language.from_config).__code__
    return any(frame.f_code is restoring for frame, _ in traceback.walk_stack(None))


class Component:
    """Sets entities and spans, tags and morphology, lemmas, or categories, as the model has them.

    Parameters
    ----------
    name : str
        Its name in the pipeline.
    path : str or None
        The model file, unless `from_disk` or `from_bytes` gives one.
    spans_key : str
        All spans, the nested ones too, go into ``doc.spans[spans_key]``.
    """

    def __init__(self, name: str, path: str | None, spans_key: str) -> None:
        self.name, self.path, self.spans_key = name, path, spans_key
        self._predictor: Any = None

    def predictor(self) -> Any:
        """Return the trained model, as `load_predictor` gives it."""
        if self._predictor is None:
            if self.path is None:
                raise ValueError(f'the component {self.name!r} needs config={{"model": path}}')
            self._load(self.path)
        return self._predictor

    def __call__(self, doc: Doc) -> Doc:
        """Annotate one text."""
        self._annotate([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        """Annotate texts, with one call of the model for each batch."""
        for batch in minibatch(docs, batch_size):
            self._annotate(batch)
            yield from batch

    def to_bytes(self, *, exclude: Any = ()) -> bytes:
        """Return the model file."""
        from .trained.model_file import write_model

        file = io.BytesIO()
        write_model(file, self.predictor())
        return file.getvalue()

    def from_bytes(self, data: bytes, *, exclude: Any = ()) -> "Component":
        """Take the model that `to_bytes` gave."""
        self._load(io.BytesIO(data))
        return self

    def to_disk(self, path: str | Path, *, exclude: Any = ()) -> None:
        """Write the model file into a folder."""
        from .trained.model_file import write_model

        Path(path).mkdir(parents=True, exist_ok=True)
        write_model(Path(path, _FILE), self.predictor())

    def from_disk(self, path: str | Path, *, exclude: Any = ()) -> "Component":
        """Take the model that `to_disk` wrote."""
        self._load(Path(path, _FILE))
        return self

    def _load(self, file: Any) -> None:
        try:
            predictor = load_predictor(file)
        except OSError as error:
            cause = f"the component {self.name!r} cannot open its model ({error.strerror})"
            raise OSError(error.errno, cause, error.filename) from None
        featuriser = predictor.featuriser
        if (
            not (featuriser and featuriser.kind in ("words", "documents"))
            or featuriser.n_columns > 1
        ):
            raise ValueError(
                f"the component {self.name!r} needs a model that was trained on texts or on words "
                "alone, but this one reads features or columns of your own"
            )
        self._predictor, self._annotator = predictor, _annotator(predictor, self.spans_key)

    def _annotate(self, docs: list[Doc]) -> None:
        predictor = self.predictor()
        self._annotator(predictor, docs)


def _annotator(predictor: Any, spans_key: str) -> Callable[[Any, list[Doc]], None]:
    """Return the function that sets what this kind of model predicts."""
    if predictor.kind == "classifier":
        return partial(_set_categories, _names(predictor))
    if predictor.has_spans:
        return partial(_set_spans, spans_key)
    if predictor.writes_lemmas:
        return _set_lemmas
    parts = {label: _parts(name) for label, name in _names(predictor).items()}
    setters = [_setter(set(column)) for column in zip(*parts.values(), strict=False)]
    return partial(_set_tags, parts, setters)


def _names(predictor: Any) -> dict[Any, Any]:
    """Map each label to its name. A string is its own, whatever description it was given."""
    pairs = zip(predictor.labels.values, predictor.labels.label_names, strict=True)
    return {label: label if isinstance(label, str | tuple) else name for label, name in pairs}


def _set_categories(names: dict[Any, Any], predictor: Any, docs: list[Doc]) -> None:
    texts = [doc.text for doc in docs]
    if predictor.decision.temperature is not None:
        found = predictor.predict_k_best(texts, MAX_CATEGORIES)
    else:  # A model without probabilities gives its answers 1.
        others = [(label, 0.0) for label in names] if len(names) <= MAX_CATEGORIES else []
        answers = predictor.chosen(predictor.rows(texts)).samples()
        found = [others + [(label, 1.0) for label in labels] for labels in answers]
    for doc, pairs in zip(docs, found, strict=True):
        doc.cats.update((str(names[label]), probability) for label, probability in pairs)


def _sentences(tagger: Any, docs: list[Doc]) -> Iterator[list[Token]]:
    """Yield the words of each sentence: of those that a text has, or else that the tagger finds."""
    from .features.raw.tokens import Tokenized

    unsplit = []
    for doc in docs:
        is_split = doc.has_annotation("SENT_START") and not tagger.tokenizer.from_texts
        for part in doc.sents if is_split and len(doc) else [doc]:
            words = [token for token in part if not token.is_space]
            if words and is_split:
                yield words
            elif words:
                unsplit.append(words)
    texts = [
        Tokenized([t.text for t in words], [t.idx for t in words], [t.idx + len(t) for t in words])
        for words in unsplit
    ]
    if unsplit:
        bounds = tagger.tokenizer.find_sentences([words[0].doc for words in unsplit], texts)
        yield from bounds.split(unsplit)


def _predicted(tagger: Any, method: Any, docs: list[Doc]) -> Iterator[tuple[list[Token], Any]]:
    """Yield each sentence of some texts, with what a method of the tagger gives for it."""
    sentences = list(_sentences(tagger, docs))
    found = method([[token.text for token in words] for words in sentences]) if sentences else []
    return zip(sentences, found, strict=True)


def _set_spans(key: str, predictor: Any, docs: list[Doc]) -> None:
    found: dict[int, list[Span]] = {id(doc): [] for doc in docs}
    for words, spans in _predicted(predictor, predictor.predict_token_spans, docs):
        doc = words[0].doc
        for start, stop, label in spans:
            found[id(doc)].append(Span(doc, words[start].i, words[stop - 1].i + 1, str(label)))
    for doc in docs:
        spans = found[id(doc)]
        group = doc.spans.setdefault(key, [])
        known = {(span.start, span.end, span.label) for span in group}
        group.extend([span for span in spans if (span.start, span.end, span.label) not in known])
        # Entities cannot overlap. Those of earlier components stay, and then the outermost.
        entities = list(doc.ents)
        taken = {i for span in entities for i in range(span.start, span.end)}
        for span in spans:
            if taken.isdisjoint(range(span.start, span.end)):
                taken.update(range(span.start, span.end))
                entities.append(span)
        doc.set_ents(entities)


def _set_lemmas(predictor: Any, docs: list[Doc]) -> None:
    for words, lemmas in _predicted(predictor, predictor.predict, docs):
        for token, lemma in zip(words, lemmas, strict=True):
            token.lemma_ = lemma


def _set_tags(
    parts: dict[Any, tuple[str, ...]], setters: list[Setter], predictor: Any, docs: list[Doc]
) -> None:
    """Set each of the ``parts`` of each predicted label, by the setter of its place."""
    for words, labels in _predicted(predictor, predictor.predict, docs):
        for token, label in zip(words, labels, strict=True):
            for setter, part in zip(setters, parts[label], strict=False):
                setter(token, part)


def _parts(name: Any) -> tuple[str, ...]:
    return tuple(map(str, name)) if isinstance(name, tuple) else (str(name),)


def _setter(tags: set[str]) -> Setter:
    """Tell from all of a model's tags what they are, and return what sets one on a token."""
    halves = [tag.partition("|") for tag in tags - {_NONE}]
    features = {rest for _, _, rest in halves if rest}
    if all(first in UNIVERSAL_TAGS for first, _, _ in halves) and _are_features(features):
        return partial(_set_universal, with_features=bool(features))
    return _set_features if _are_features(tags) else _set_tag


def _are_features(tags: set[str]) -> bool:
    return all(map(_FEATURES.fullmatch, tags))


def _set_universal(token: Token, tag: str, with_features: bool) -> None:
    part_of_speech, _, features = tag.partition("|")
    if part_of_speech != _NONE:
        token.pos_, token.tag_ = part_of_speech, token.tag_ or part_of_speech
    if with_features:
        _set_features(token, features)


def _set_features(token: Token, features: str) -> None:
    token.set_morph(features or _NONE)


def _set_tag(token: Token, tag: str) -> None:
    token.tag_ = tag
