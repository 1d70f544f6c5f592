"""A trained tagger."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise, product
from typing import Any

import numpy as np

from ..checks import SampleError, check_count, check_probability, is_flag, is_sequence, require
from ..core.contraction import expand
from ..core.corpus import Corpus, chain_corpus, run_of
from ..core.types import Array
from ..features.featuriser import Featuriser
from ..features.raw.annotated import Span, as_spans, holds_spans, rereadable, tags_of
from ..features.raw.tokens import Splitter, Token, Written, for_each_text
from ..features.sentences import Tokens, chunks, words_of
from ..features.templates.engine import SHORT_TOKENS, Reader
from ..features.tokenizer import Tokenizer
from ..inference.chain import ChainDecoder
from ..inference.constraints import read_allowed, read_forbidden
from ..inference.lattice import Lattice, lattices
from ..inference.threads import check_jobs, map_in_threads, using_threads
from ..labels.edits import Edits
from ..labels.reading import as_sequences, read_sentences
from ..labels.spans import SpanReader, Spans, is_bio
from .model import Trained
from .tagger_input import KBest, TaggerInput, joined_k_best, joined_labels, joined_max_marginals

#: What an edit gains by making a known lemma, on each loss's scale. Chosen on UD dev sets.
KNOWN_LEMMA_BONUS = {"hinge": 0.4, "log": 3.0}
_WORTH_THREADS = 5000  # tokens


@dataclass(kw_only=True, eq=False)
class TrainedTagger(Trained):
    """Tags sentences and raw texts. `DistroTagger` hands its predictions to it.

    Attributes
    ----------
    featuriser : Featuriser
    bio : bool
        Whether it decodes valid spans only.
    edits : Edits or None
        If its labels are edits of words, what makes lemmas of them.
    splitter, n_jobs
        What `using` was given. Files leave them out.
    """

    kind = "tagger"

    featuriser: Featuriser
    bio: bool = False
    edits: Edits | None = None
    splitter: Splitter | None = None
    n_jobs: int | None = 1

    @property
    def feature_names(self) -> Sequence[str]:
        return self.featuriser.names

    @property
    def order(self) -> int:
        """1 if it scores pairs of labels, 2 if triples too."""
        return 2 if "triples" in self.weights.blocks else 1

    @cached_property
    def has_spans(self) -> bool:
        """Whether its labels are span tags."""
        return self.bio or is_bio(self.labels.label_names)

    @property
    def writes_lemmas(self) -> bool:
        """Whether `predict` gives lemmas, and `classes_` holds the edits that make them."""
        return self.edits is not None

    def using(
        self, *, tokenizer: Splitter | None = None, n_jobs: int | None = 1
    ) -> "TrainedTagger":
        """Return a tagger with the same weights, under `DistroTagger`'s settings of these names."""
        other = self.__dict__.get("_last_used")  # kept, so that its tables are built only once
        if other is None or other.splitter is not tokenizer or other.n_jobs is not n_jobs:
            other = self.__dict__["_last_used"] = replace(self, splitter=tokenizer, n_jobs=n_jobs)
        return other

    def predict(self, X: Any, *, allowed: Any = None, forbidden: Any = None) -> list[list[Any]]:
        """Return the best labels of each sentence.

        Parameters
        ----------
        X : list of sentences, of the kind that the tagger was trained on, or of raw texts
            A text gets a label for each word that `tokenize` lists. But a tagger that was trained
            on texts answers as `predict_spans` does.
        allowed : list, optional
            For each sentence None, or for each of its tokens None, a label, or a list or set of
            the labels to choose from. None allows any.
        forbidden : list of (from, to) pairs of labels, optional
            Transitions never to decode.

        Returns
        -------
        y : list of list of labels

        Raises
        ------
        ValueError
            Naming the sentence, if no labelling of it satisfies the constraints.
        """
        is_free = allowed is None and forbidden is None
        is_one = type(X) is list and len(X) == 1 and type(X[0]) in (list, Written)
        if is_one and is_free and (labels := self._tag_one(X[0])):
            return [labels]
        batch = self._batch(X)
        if batch.bounds and self.has_spans and (self.tokenizer.from_texts or self.splitter):
            return self._spans(batch, allowed, forbidden)
        return batch.by_sample(self._best(batch, allowed, forbidden), joined_labels)

    def predict_spans(
        self, X: Any, *, confidence: bool = False, min_confidence: float | None = None
    ) -> list[list[Any]]:
        """Find the spans in raw texts. Any tagger of words and span tags can.

        Parameters
        ----------
        X : list of str, or of spaCy's ``Doc``
        confidence : bool, default=False
            Give each span its probability too: that it is right in its type and in both its ends.
        min_confidence : float, optional
            Leave out the spans whose probability is lower.

        Returns
        -------
        list of list of (start, end, label), or of (start, end, label, probability)
            For each text, in order. A span is ``text[start:end]``, and comes before those in it.
        """
        return self._sure_spans(TaggerInput.of_texts(X, self.tokenizer), confidence, min_confidence)

    def predict_token_spans(
        self, X: Any, *, confidence: bool = False, min_confidence: float | None = None
    ) -> list[list[Any]]:
        """Find the spans in sentences that are split into tokens already.

        Parameters
        ----------
        X : list of sentences, as for `predict`
        confidence, min_confidence
            As for `predict_spans`.

        Returns
        -------
        list of list of (start, stop, label), or of (start, stop, label, probability)
            A span is ``sentence[start:stop]``. One that holds another comes before it.
        """
        return self._sure_spans(TaggerInput.of_sentences(X), confidence, min_confidence)

    def predict_confidence(self, X: Any) -> Array:
        """Return the chance that the whole answer of `predict` is right, for each sample.

        Parameters
        ----------
        X : list of sentences or of raw texts, as for `predict`

        Returns
        -------
        ndarray of shape (n_samples,)
            A long sample has more to get wrong, and an empty one has nothing.
        """
        return self.sequence_probability(X)

    def predict_k_best(
        self, X: Any, k: int, *, allowed: Any = None, forbidden: Any = None
    ) -> list[KBest]:
        """Return the ``k`` best labellings of each sentence, or all if there are fewer.

        The other arguments are those of `predict`.

        Returns
        -------
        list of list of (labels, score)
            For each sentence, best first.
        """
        batch = self._batch(X)
        k = check_count(k, "k")
        found = self._decode(batch, allowed, forbidden, partial(ChainDecoder.k_best, k=k))
        best = [
            list(zip(self._named(Y, sentence), scores.tolist(), strict=True))
            for (Y, scores), sentence in zip(found, batch.sentences, strict=True)
        ]
        return batch.by_sample(best, partial(joined_k_best, k=k))

    def predict_max_marginals(
        self, X: Any, *, allowed: Any = None, forbidden: Any = None
    ) -> list[Array]:
        """Return, for each token and label, the best score of a labelling that has it there.

        These are scores, not probabilities. The gap between a token's two highest says how sure
        the tagger is of it. The arguments are those of `predict`.

        Returns
        -------
        list of ndarray of shape (n_tokens, m)
            Columns are in the order of ``classes_``. A label that is ruled out has -inf.
        """
        batch = self._batch(X)
        found = self._decode(batch, allowed, forbidden, ChainDecoder.max_marginals)
        return batch.by_sample(found, joined_max_marginals)

    def predict_marginals(
        self, X: Any, *, allowed: Any = None, forbidden: Any = None
    ) -> list[Array]:
        """Return each label's probability at each token.

        The arguments are those of `predict`.

        Returns
        -------
        list of ndarray of shape (n_tokens, m)
            Columns are in the order of ``classes_``, and each row sums to 1.
        """

        def marginals(lattice: Lattice, best: Array) -> list[Array]:
            return np.split(lattice.marginals(), lattice.offsets[1:-1])

        batch = self._batch(X)
        return batch.by_sample(self._sum(batch, allowed, forbidden, marginals), np.concatenate)

    def sequence_probability(
        self,
        X: Any,
        y: Any = None,
        *,
        log: bool = False,
        allowed: Any = None,
        forbidden: Any = None,
    ) -> Array:
        """Return the probability of each sentence's whole labelling.

        Parameters
        ----------
        X, allowed, forbidden
            As for `predict`.
        y : list of sequences of labels, optional
            By default the predicted ones. An unknown label has probability 0. A tagger that was
            trained on texts with spans takes those here too.
        log : bool, default=False
            Return logarithms, which do not underflow on long sentences.

        Returns
        -------
        ndarray of shape (n_sentences,)
        """
        X, y = rereadable(X), rereadable(y)
        batch = self._batch(X)
        if batch.bounds and self.tokenizer.from_texts and holds_spans(X, y):
            y = for_each_text(tags_of, batch.texts, as_spans(X, y)[1])
        waiting = None if y is None else self._numbers(batch, y)

        def run(lattice: Lattice, labels: Array) -> Array:
            nonlocal waiting
            if waiting is not None:
                labels, waiting = np.split(waiting, [len(labels)])
            return lattice.log_probabilities(labels)

        found = self._sum(batch, allowed, forbidden, run, in_order=y is not None)
        logs = np.array(batch.by_sample(found, sum), dtype=float)
        return logs if log else np.exp(logs)

    def tokenize(self, text: Any) -> list[Token]:
        """Split a raw text as the training tokens were split.

        Parameters
        ----------
        text : str

        Returns
        -------
        list of (word, start, end)
            Named tuples, with the word at ``text[start:end]``. Words that are spelt otherwise in
            their multiword token all have its offsets.
        """
        return list(map(Token, *self.tokenizer(text)[:3]))

    def sentences(self, text: Any) -> list[list[Token]]:
        """Return the words of `tokenize`, in the sentences in which they are tagged."""
        words = self.tokenizer(text)
        bounds = self.tokenizer.find_sentences([text], [words])
        return bounds.split([list(map(Token, *words[:3]))]) if words.words else []

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """What splits raw text for it."""
        if self.featuriser.tokenizer is None:
            raise ValueError("only a tagger that was trained on words alone can read raw text")
        return self.featuriser.tokenizer.ready().using(self.splitter)

    def best_labels(self, corpus: Corpus, sentences: list[Any]) -> list[list[Any]]:
        """Do `predict` for sentences whose features are made already."""
        decoder = self._for_sentences(self._decoder, sentences, corpus.offsets)
        return list(map(self._named, _best_numbers(decoder, corpus), sentences))

    def is_known(self, word: str) -> bool:
        """Tell whether a word, in any case, stood in the training set of a tagger of words."""
        return self.featuriser.is_known(word)

    def transition_scores(self) -> dict[tuple[Any, Any], float]:
        """Return the score of each ``(from, to)`` pair of labels, without the triples' share."""
        table = expand(self.weights["pairs"].astype(np.float64), self.weights.basis, 2)
        pairs = product(self.labels.values, self.labels.values)
        return dict(zip(pairs, table.ravel().tolist(), strict=True))

    def _batch(self, X: Any) -> TaggerInput:
        """Read sentences, or raw texts if the first sample is a string."""
        X = rereadable(X)
        is_list = is_sequence(X) and getattr(X, "ndim", 1) == 1
        if not (is_list and self.featuriser.tokenizer and isinstance(next(iter(X), None), str)):
            return TaggerInput.of_sentences(X)
        batch = TaggerInput.of_texts(X, self.tokenizer)
        words = [text.words for text in batch.texts]
        if len(words) > 1 and words == [[text] for text in X] and not self.tokenizer.from_texts:
            # This refuses what is one sentence without its brackets.
            return TaggerInput.of_sentences(X)
        return batch

    def _numbers(self, batch: TaggerInput, y: Any) -> Array:
        """Return the labels ``y`` of a batch as stacked numbers, with -1 for an unknown one."""
        offsets = batch.sample_offsets
        if not offsets[-1]:
            return np.arange(0)
        y = as_sequences(y)
        targets = read_sentences(y, offsets, self.labels)
        if self.edits:
            words = batch.by_sample(list(map(words_of, batch.sentences)), joined_labels)
            targets = read_sentences(self.edits.labels(words, y), offsets, self.labels)
        numbers = targets.under(self.labels).numbers
        return np.where(numbers < len(self.labels), numbers, -1)

    def _spans(
        self, batch: TaggerInput, allowed: Any = None, forbidden: Any = None
    ) -> list[list[Span]]:
        reader = self.span_reader
        tags = joined_labels(self._best(batch, allowed, forbidden))
        return batch.spans(reader.read(self.labels.encode(tags), batch.offsets), reader.kinds)

    def _sure_spans(
        self, batch: TaggerInput, confidence: Any, min_confidence: Any
    ) -> list[list[Any]]:
        """Return each sample's spans, as the arguments of `predict_spans` ask."""
        require(is_flag(confidence), "confidence", confidence, "True or False")
        if min_confidence is None and not confidence:
            return self._spans(batch)
        least = 0 if min_confidence is None else check_probability(min_confidence, "min_confidence")
        reader = self.span_reader

        def run(lattice: Lattice, best: Array) -> list[tuple[Array, Array]]:
            spans = reader.read(best, lattice.offsets)
            return [(best, lattice.span_probabilities(spans, reader.roles))]

        if not (parts := self._sum(batch, None, None, run)):
            return self._spans(batch)
        best, chances = map(np.concatenate, zip(*parts, strict=True))
        is_kept = chances >= least
        kept = Spans(*(column[is_kept] for column in reader.read(best, batch.offsets)))
        return batch.spans(kept, reader.kinds, chances[is_kept] if confidence else None)

    @cached_property
    def span_reader(self) -> SpanReader:
        """What finds the spans in its labels' numbers."""
        values, names = self.labels.values, self.labels.label_names
        if not self.has_spans:
            raise ValueError(f"spans need tags such as B-PER, but the labels are {names!r:.60}")
        return SpanReader(values if is_bio(values) else names)

    @cached_property
    def _decoder(self) -> ChainDecoder:
        decoder = ChainDecoder(self.biased_weights, self.labels.label_names if self.bio else None)
        decoder.threaded = False  # `_decode` gives each thread its own chunks.
        return decoder

    @cached_property
    def _idle_readers(self) -> list[Reader]:
        """A thread takes one from here while it tags a sentence, and then puts it back."""
        return []

    def _tag_one(self, words: list[Any]) -> list[Any] | None:
        """Tag a short sentence of words quickly. None leaves it to `_decode` and its errors."""
        if self.edits or not (0 < len(words) <= SHORT_TOKENS and type(words[0]) is str):
            return None
        try:
            reader: Reader | None = self._idle_readers.pop()
        except IndexError:
            reader = self.featuriser.reader()
        try:
            if reader is None or (rows := reader(words)) is None:
                return None
        except TypeError:
            return None
        labels = self._decoder.best_of_one(rows)
        self._idle_readers.append(reader)
        return None if labels is None else self.labels.objects.take(labels).tolist()

    def _best(self, batch: TaggerInput, allowed: Any, forbidden: Any) -> list[list[Any]]:
        """Return the best labels of each sentence."""
        sentences = batch.sentences
        is_free = allowed is None and forbidden is None
        is_one = len(sentences) == 1 and type(sentences[0]) is list
        if batch.bounds and is_one and is_free and (labels := self._tag_one(sentences[0])):
            return [labels]
        if self.edits:
            found = self._decode(batch, allowed, forbidden, _best_numbers)
            return list(map(self._named, found, sentences))

        def run(decoder: ChainDecoder, corpus: Corpus) -> list[list[Any]]:
            flat = self.labels.objects[decoder.decode(corpus).labellings].tolist()
            return [flat[start:stop] for start, stop in pairwise(corpus.offsets.tolist())]

        return self._decode(batch, allowed, forbidden, run)

    def _named(self, numbers: Array, sentence: Any) -> list[Any]:
        """Return the labels, or the lemmas, of one labelling of a sentence or of each row."""
        labels: list[Any] = self.labels.objects[numbers].tolist()
        if self.edits is None:
            return labels
        if numbers.ndim == 2:
            return [self._named(row, sentence) for row in numbers]
        return list(map(self.edits.lemma, words_of(sentence), labels))

    def _for_sentences(
        self, decoder: ChainDecoder, sentences: list[Any], offsets: Array
    ) -> ChainDecoder:
        """Return the decoder, knowing which edits suit these sentences' words if it has any."""
        if self.edits is None:
            return decoder
        tokens, bonus = Tokens(sentences, offsets, [0]), KNOWN_LEMMA_BONUS[self.loss]
        table = self.edits.preferences(tokens.strings[0], self.labels.values, bonus)
        return decoder.preferring(table, tokens.types[0])

    def _sum(
        self,
        batch: TaggerInput,
        allowed: Any,
        forbidden: Any,
        run: Callable[[Lattice, Array], Iterable[Any]],
        in_order: bool = False,
    ) -> list[Any]:
        """Join what ``run`` makes of each chunk's lattice of log odds, and its predicted labels."""
        decision = self.decision
        temperature = decision.required_temperature()
        shifts = np.zeros(len(self.labels))
        if self.has_spans:
            shifts += decision.shift * self.span_reader.outside
        if decision.bias is not None:  # it buys recall, and would skew the odds
            shifts -= decision.bias / temperature

        def run_chunk(decoder: ChainDecoder, corpus: Corpus) -> Iterator[Any]:
            for lattice, best in lattices(decoder, corpus):
                yield from run(lattice.tempered(temperature).shifted(shifts), best)

        return self._decode(batch, allowed, forbidden, run_chunk, in_order)

    def _decode(
        self,
        batch: TaggerInput,
        allowed: Any,
        forbidden: Any,
        run: Callable[[ChainDecoder, Corpus], Iterable[Any]],
        in_order: bool = False,
    ) -> list[Any]:
        """Featurise one chunk at a time, and join what ``run`` makes of each."""
        sentences, offsets = batch.sentences, batch.offsets
        decoder = self._decoder
        if forbidden is not None:
            decoder = decoder.without(read_forbidden(forbidden, self.labels))
        if allowed is not None:
            allowed = batch.allowed_by_sentence(allowed)

        def run_chunk(chunk: tuple[int, int]) -> list[Any]:
            start, stop = chunk
            part, bounds = sentences[start:stop], run_of(offsets, start, stop)
            try:
                rows = self.featuriser.transform(part, bounds)
                # Decoders read the tokens only, so the corpus need not list pairs or triples.
                corpus = chain_corpus(rows, bounds, 0)
                if allowed is not None:
                    corpus = corpus.within(read_allowed(allowed[start:stop], self.labels, bounds))
                return list(run(self._for_sentences(decoder, part, bounds), corpus))
            except SampleError as error:  # `numbered_from` would show in the time of one sentence
                raise batch.error(start + error.index, error.rest) from None

        # An encoder has threads of its own.
        is_large = offsets.item(-1) >= _WORTH_THREADS and not self.featuriser.dense
        n_jobs = 1 if in_order else self.n_jobs
        if is_large and n_jobs != 1 and (n := check_jobs(n_jobs)) > 1:
            with using_threads(n):
                return list(chain.from_iterable(map_in_threads(run_chunk, chunks(offsets, n))))
        return list(chain.from_iterable(map(run_chunk, chunks(offsets))))


def _best_numbers(decoder: ChainDecoder, corpus: Corpus) -> list[Array]:
    numbers = np.asarray(decoder.decode(corpus).labellings)
    return [numbers[start:stop] for start, stop in pairwise(corpus.offsets.tolist())]
