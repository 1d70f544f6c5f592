"""Label Studio's exports, and the predictions that it imports."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .base import Sample
from .exports import LABEL_STUDIO, Export, are_bare, is_task, keys_of, scored
from .tables.cells import labels_of
from .tables.jsonl import (
    Object,
    object_span,
    with_keys,
)
from .tables.preview import Grid
from .tables.roles import Chooser


class LabelStudio(Export):
    """Tasks, with ``data`` and ``annotations``; or the flat records of JSON-MIN and CSV.

    A task's predictions go under ``predictions``, and bare texts in JSON become tasks. Tasks may
    hold choices or a taxonomy in place of spans. Each is the answer to a *control* of the project.
    """

    name = LABEL_STUDIO
    kinds = ("spans", "documents")
    key = "label"

    def choose_keys(self) -> tuple[list[str], list[str]]:
        self._tasks = any(map(is_task, self.head))
        bare = not self.request.labelled and are_bare(self.head, self.trained_labels())
        self._makes_tasks = bare and self._in_json and not (self._tasks or self.source.binary)
        if not self.writes_tasks:
            if self.request.expected.kind == "documents":
                raise self.source.error(
                    None, "these are not tasks; read them as --format csv or jsonl"
                )
            text_keys, label_keys = super().choose_keys()
            self.tool_settings.setdefault("to_name", "text")
            return text_keys, label_keys
        controls = self._choose_controls()
        data = list(map(self.data, self.head))
        return self.find_text(data) if self.kind == "spans" else self._find_texts(data), controls

    def _choose_controls(self) -> list[str]:
        """Give the controls whose answers are the labels, and set the `kind` by them."""
        results = [r for task in self.head for done in _done(task) for r in _results(done)]
        controls = {str(r.get("from_name")): r for r in results}
        kinds = {n: "spans" if r["type"] == "labels" else "documents" for n, r in controls.items()}
        expected, trained = self.request.expected.kind, self.trained_labels()
        if expected == "documents":
            self.kind = expected
        names = [name for name in controls if not expected or kinds[name] == self.kind]
        if self.request.label_column:
            names = self.asked_keys("label", [controls])
        elif trained and (not names or set(trained) & set(names)):
            names = trained
        elif names[1:]:
            raise self.choice_error(names, together="spans" not in kinds.values())
        found = {kinds[name] for name in names if name in kinds}
        if len(found | ({self.kind} if expected else set())) > 1:
            raise self.source.error(None, "spans and choices cannot be the labels of one model")
        self.kind = found.pop() if found else self.kind
        if answered := [controls[name] for name in names if name in controls]:
            taxonomies = [str(r.get("from_name")) for r in answered if r["type"] == "taxonomy"]
            self.tool_settings.update(to_name=answered[0].get("to_name"), taxonomies=taxonomies)
        return names or [self.key]

    def _find_texts(self, data: list[Object]) -> list[str]:
        """Choose the texts of documents among the tasks' data, as in any table."""
        keys = [key for key in keys_of(data) if any(isinstance(one.get(key), str) for one in data)]
        if not keys:
            raise self.source.error(None, "the tasks have no text")
        grid = Grid(keys, [[[str(one.get(key) or "") for key in keys] for one in data]])
        expected = replace(self.request.expected, tool=None, roles=self.trained)
        request = replace(self.request, label_column=(), labelled=False, expected=expected)
        return [keys[c] for c in Chooser(self.source, request, grid, True).choose().inputs]

    def is_accepted(self, record: Object) -> bool:
        if self._tasks:
            return bool(_done(record))
        return str(record.get("annotation_id", 0)).strip()[:1].isdecimal()

    def data(self, record: Object) -> Object:
        return record["data"] if self._tasks and is_task(record) else record

    def annotations(self, line: int, text: str, record: Object) -> list[Any]:
        if not self._tasks:
            return super().annotations(line, text, record)
        done = [one for one in _done(record) if one.get("ground_truth")] or _done(record)
        if self.kind == "spans":
            return [self.lists.read(line, text, _values(one, self.label_key)) for one in done]
        answers = [tuple(self._answer(one, name) for name in self.label_keys) for one in done]
        return [answer if answer[1:] else answer[0] for answer in answers]

    def _answer(self, annotation: Object, control: str) -> list[Any]:
        labels = [label for v in _values(annotation, control) for label in labels_of(v) or ()]
        if self.label_keys[1:]:
            controls = self.tool_settings.setdefault("controls", {})
            for label in labels:
                controls["|".join(label) if isinstance(label, tuple) else label] = control
        return labels

    @property
    def writes_tasks(self) -> bool:
        """Whether predictions are written as Label Studio imports them, and not in flat records."""
        return self._tasks or self._makes_tasks

    def spell(self, sample: Sample, spans: Sequence[Any], scores: list[float]) -> Object:
        if self.kind == "documents":
            predictions = self._suggestions(spans, scores, sample.confidence)
        else:
            pairs = zip(spans, self.lists.counted(sample.x, spans), strict=True)
            values = [
                {"start": start, "end": end, "text": sample.x[span[0] : span[1]], "labels": [label]}
                for span, (start, end, label) in pairs
            ]
            if not self.writes_tasks:
                return {self.label_key: scored(values, scores)}
            answers = [(self.label_key, "labels", value) for value in values]
            predictions = [self._prediction(answers, sample.confidence, scores)]
        # An export may list earlier predictions by their numbers alone, which cannot be imported.
        return {"predictions": [*_objects(sample.y.get("predictions")), *predictions]}

    def _suggestions(
        self, labels: Sequence[str], scores: list[float], confidence: float | None
    ) -> list[Object]:
        """Give a document's prediction; or one for each of its best labels, if those are rivals."""
        if not self.request.top or self.request.expected.multilabel:
            return [self._prediction(self._choices(labels), confidence, [])]
        predictions = [self._prediction(self._choices([label]), None, []) for label in labels]
        for rank, prediction in enumerate(predictions[1:], 2):
            prediction["model_version"] += f", choice {rank}"
        return scored(predictions, scores)

    def _prediction(
        self, answers: list[tuple[str, str, Object]], confidence: float | None, scores: list[float]
    ) -> Object:
        to_name = self.tool_settings.get("to_name") or "text"
        results = [
            {"id": f"distro{i}", "from_name": name, "to_name": to_name, "type": kind, "value": v}
            for i, (name, kind, v) in enumerate(answers)
        ]
        prediction = {"model_version": "pystruct-distro", "result": scored(results, scores)}
        return prediction if confidence is None else prediction | {"score": confidence}

    def write_unanswered(self, sample: Sample) -> list[str]:
        return self.write(sample, [], [])

    def _choices(self, labels: Sequence[str]) -> list[tuple[str, str, Object]]:
        """Hand predicted classes to their controls. Give each one's name, type and value."""
        expected, settings = self.request.expected, self.tool_settings
        taxonomies = settings.get("taxonomies", ())
        paths: dict[str, list[list[str]]] = {name: [] for name in self.label_keys}
        for label in labels:
            rest = list(expected.paths.get(label, [label]))
            if expected.multilabel or not self.label_keys[1:]:
                control = settings.get("controls", {}).get(label, self.label_key)
                paths.setdefault(control, []).append(rest)
                continue
            for i, name in enumerate(self.label_keys, 1):  # The path runs through the controls.
                depth = max(len(rest) - len(self.label_keys[i:]), 1) if name in taxonomies else 1
                paths[name] += [rest[:depth]] if any(rest[:depth]) else []
                del rest[:depth]
        return [
            (name, "taxonomy", {"taxonomy": found})
            if name in taxonomies
            else (name, "choices", {"choices": list(map("|".join, found))})
            for name, found in paths.items()
            if found
        ]

    def write(
        self, sample: Sample, labels: Sequence[Any], probabilities: Sequence[str]
    ) -> list[str]:
        if not self.writes_tasks:
            return super().write(sample, labels, probabilities)
        values = self.spell(sample, labels, list(map(float, probabilities)))
        text = sample.lines[0]
        if self._makes_tasks:
            start, end = object_span(text)
            text = f'{text[:start]}{{"data": {text[start:end]}}}{text[end:]}'
        return [with_keys(text, values)]


def _objects(value: Any) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _done(task: Object) -> list[Object]:
    """List a task's annotations that were not skipped. Early releases call them completions."""
    annotations = _objects(task.get("annotations", task.get("completions")))
    return [one for one in annotations if not one.get("was_cancelled")]


def _results(annotation: Object) -> list[Object]:
    results = _objects(annotation.get("result"))
    kept = (r for r in results if r.get("type") in ("labels", "choices", "taxonomy"))
    return [result for result in kept if isinstance(result.get("value"), dict)]


def _values(annotation: Object, control: str) -> list[Object]:
    return [r["value"] for r in _results(annotation) if str(r.get("from_name")) == control]
