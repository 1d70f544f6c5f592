"""Raw texts with spans, as doccano exports and imports them."""

from collections.abc import Sequence

from .base import Request, Sample
from .exports import DOCCANO, Export, keys_of
from .source import Source
from .spans import Span
from .tables.jsonl import (
    Object,
)

# doccano's spans have no score, but it keeps a record's other keys as its metadata.
_DOCCANO_SCORES = ("span_probabilities", "prediction_confidence")


class Doccano(Export):
    """``[start, end, label]``, or objects with ``start_offset`` in a project with relations."""

    name = DOCCANO
    key = "label"

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        lists = [record.get(self.label_key) for record in self.head]
        items = [item for spans in lists if isinstance(spans, list) for item in spans]
        keys, settings = keys_of(self.head), self.tool_settings
        related = "relations" in keys or bool(settings.get("objects"))
        self._objects = isinstance(items[0], dict) if items else related
        # Triples under "entities" are spaCy's training data, unless doccano's other keys are there.
        intents = "Comments" in keys or any(isinstance(r.get("cats"), list) for r in self.head)
        of_doccano = self._objects or intents or self.label_key != "entities"
        self.lists.counts_utf16 = of_doccano or (not items and bool(settings.get("utf16")))
        settings.update(objects=self._objects, utf16=self.lists.counts_utf16)

    def written_keys(self) -> list[str]:
        return [self.label_key, *(_DOCCANO_SCORES if self.request.probabilities else ())]

    def spell(self, sample: Sample, spans: Sequence[Span], scores: list[float]) -> Object:
        values = self._spans(sample.y, spans)
        if self.request.probabilities:
            values.update(zip(_DOCCANO_SCORES, (scores, sample.confidence), strict=True))
        return values

    def _spans(self, record: Object, spans: Sequence[Span]) -> Object:
        triples = self.lists.counted(record[self.text_key], spans)
        if not self._objects:
            return {self.label_key: triples}
        objects = [
            {"id": i, "label": label, "start_offset": start, "end_offset": end}
            for i, (start, end, label) in enumerate(triples)
        ]
        # Relations would point to spans that are gone.
        return {self.label_key: objects} | ({"relations": []} if "relations" in record else {})
