"""What is known before a training set is read: the options, and any model to go on from."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ...labels.names import MAX_LABELS, MAX_STATES, Labels, distinct
from ...labels.tree import checked_parents
from ...trained.model import Trained
from ..options import Options


@dataclass(frozen=True)
class Known:
    """The arguments of `prepare` that are not the samples."""

    options: Options
    previous: Trained | None
    is_batch: bool
    classes: Iterable[Hashable] | None

    @cached_property
    def declared(self) -> dict[Hashable, None]:
        """The labels that were learned before or declared, in that order."""
        labels = list(self.previous.labels.values) if self.previous else []
        for name, given in (("labels", self.options.labels), ("classes", self.classes)):
            labels += [] if given is None else distinct(list(given), f"in {name}, entry")
        return dict.fromkeys(labels)

    def sorted_labels(self, seen: list[Hashable], learns_declared: bool = False) -> Labels:
        """Return the labels of the samples together with the `declared` ones.

        ``learns_declared`` says that those can be learned without examples, from their names.
        """
        declared = self.declared
        self.check_number_of_labels(len(declared) + sum(label not in declared for label in seen))
        learned = list({*seen, *declared}) if self.is_batch or learns_declared else seen
        if len(learned) == 1:
            cure = "; name the others in classes" if self.is_batch else ""
            raise ValueError(
                f"every label is {learned[0]!r}: one class is too few to learn from{cure}"
            )
        if declared and set(map(type, seen)) == {int} and set(map(type, declared)) == {str}:
            raise ValueError(
                "y holds numbers, but the known labels are strings such as "
                f"{next(iter(declared))!r}. Where labels get numbered, as by VotingClassifier, "
                "give the strings as label_names"
            )
        return Labels.of(seen, declared)

    def check_number_of_labels(self, m: int) -> None:
        """Refuse more labels than the task takes."""
        most = MAX_STATES if self.options.task == "tagger" else MAX_LABELS
        if m > most:
            raise ValueError(f"at most {most:,} labels are supported, got {m:,}")

    def with_label_names(self, labels: Labels) -> Labels:
        """Return the labels with the names and parents of the options, or of the earlier model."""
        options, earlier = self.options, self.previous.labels if self.previous else None
        labels = labels.with_label_names(options.label_names, earlier, options.labels)
        parents = earlier.parents if earlier else {}
        if options.label_parents is not None:
            named = options.label_names if isinstance(options.label_names, Mapping) else ()
            parents = parents | checked_parents(options.label_parents, labels, named)
        labels.parents = parents
        return labels
