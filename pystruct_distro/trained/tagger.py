"""A trained tagger."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, product
from typing import Any

import numpy as np

from ..checks import SampleError, check_count, is_sequence
from ..core.contraction import expand
from ..core.corpus import Corpus, chain_corpus, run_of
from ..core.types import Array
from ..core.weights import Weights
from ..features.featuriser import Featuriser, WordFeaturiser
from ..features.sentences import as_sentences, chunks
from ..features.templates.engine import SHORT_TOKENS, Reader
from ..features.tokenizer import Span, Splitter, Token, Tokenizer, as_texts, listed
from ..inference.chain import ChainDecoder, log_probabilities, marginals
from ..inference.constraints import per_sentence, read_allowed, read_forbidden
from ..inference.threads import check_jobs, map_in_threads, using_threads
from ..labels.reading import read_sentences
from ..labels.spans import SpanReader, is_bio
from .model import Trained

_WORTH_THREADS = 5000  # tokens


@dataclass(kw_only=True, eq=False)
class TrainedTagger(Trained):
    """Tags sentences and raw texts. `DistroTagger` hands its predictions to it.

    Attributes
    ----------
    featuriser : Featuriser
    bio : bool
        Whether it decodes valid spans only.
    splitter, n_jobs
        What `using` was given. Files leave them out.
    """

    kind = "tagger"

    featuriser: Featuriser
    bio: bool = False
    splitter: Splitter | None = None
    n_jobs: int | None = 1

    @property
    def feature_names(self) -> Sequence[str]:
        return self.featuriser.names

    @property
    def order(self) -> int:
        """1 if it scores pairs of labels, 2 if triples too."""
        return 2 if "triples" in self.weights.blocks else 1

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

        A tagger that was trained on texts answers strings as `predict_spans` does.

        Parameters
        ----------
        X : list of sentences, of the kind that the tagger was trained on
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
        is_one = type(X) is list and len(X) == 1 and type(X[0]) is list
        if is_one and is_free and (labels := self._tag_one(X[0])):
            return [labels]
        if self.featuriser.tokenizer and is_free:
            X = listed(X)
            if is_sequence(X) and isinstance(next(iter(X), None), str):
                return self.predict_spans(X)
        return self._decode(X, allowed, forbidden, self._best)

    def predict_spans(self, X: Any) -> list[list[Span]]:
        """Find the spans in raw texts. Any tagger of words and span tags can.

        Parameters
        ----------
        X : list of str, or of spaCy's ``Doc``

        Returns
        -------
        list of list of (start, end, label)
            For each text, in order. A span is ``text[start:end]``.
        """
        texts = self.tokenizer.tokenize(as_texts(X))
        found = self.predict_token_spans([text.words for text in texts])
        return [
            [(text.starts[start], text.ends[stop - 1], label) for start, stop, label in spans]
            for text, spans in zip(texts, found, strict=True)
        ]

    def predict_token_spans(self, X: Any) -> list[list[Span]]:
        """Find the spans in sentences that are split into tokens already.

        Parameters
        ----------
        X : list of sentences, as for `predict`

        Returns
        -------
        list of list of (start, stop, label)
            A span is ``sentence[start:stop]``. One that holds another comes before it.
        """
        reader = self._span_reader
        sentences, offsets = as_sentences(X)
        tags = chain.from_iterable(self.predict(sentences))
        found = reader.read(self.labels.encode(list(tags)), offsets)
        owners = offsets.searchsorted(found.first, side="right") - 1
        places = owners, found.first - offsets[owners], found.last - offsets[owners], found.kind
        spans: list[list[Span]] = [[] for _ in sentences]
        for i, first, last, kind in zip(*(array.tolist() for array in places), strict=True):
            spans[i].append((first, last + 1, reader.kinds[kind]))
        return spans

    def predict_k_best(
        self, X: Any, k: int, *, allowed: Any = None, forbidden: Any = None
    ) -> list[list[tuple[list[Any], float]]]:
        """Return the ``k`` best labellings of each sentence, or all if there are fewer.

        The other arguments are those of `predict`.

        Returns
        -------
        list of list of (labels, score)
            For each sentence, best first.
        """
        names, k = self.labels.objects, check_count(k, "k")
        found = self._decode(X, allowed, forbidden, lambda decoder, chunk: decoder.k_best(chunk, k))
        return [list(zip(names[Y].tolist(), scores.tolist(), strict=True)) for Y, scores in found]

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
        return self._decode(X, allowed, forbidden, ChainDecoder.max_marginals)

    def predict_marginals(
        self, X: Any, *, allowed: Any = None, forbidden: Any = None
    ) -> list[Array]:
        """Return each label's probability at each token. It needs ``loss="log"``.

        The arguments are those of `predict`.

        Returns
        -------
        list of ndarray of shape (n_tokens, m)
            Columns are in the order of ``classes_``, and each row sums to 1.
        """
        return self._decode(X, allowed, forbidden, marginals, self._unbiased)

    def sequence_probability(
        self,
        X: Any,
        y: Any = None,
        *,
        log: bool = False,
        allowed: Any = None,
        forbidden: Any = None,
    ) -> Array:
        """Return the probability of each sentence's whole labelling. It needs ``loss="log"``.

        Parameters
        ----------
        X, allowed, forbidden
            As for `predict`.
        y : list of sequences of labels, optional
            By default the predicted ones. An unknown label has probability 0.
        log : bool, default=False
            Return logarithms, which do not underflow on long sentences.

        Returns
        -------
        ndarray of shape (n_sentences,)
        """
        sentences, offsets = as_sentences(X)
        if y is None:
            y = self.predict(sentences, allowed=allowed, forbidden=forbidden)
        if not offsets[-1]:
            return np.zeros(len(sentences)) if log else np.ones(len(sentences))
        numbers = read_sentences(y, offsets, self.labels).under(self.labels).numbers
        waiting = np.where(numbers < len(self.labels), numbers, -1)

        def run(decoder: ChainDecoder, corpus: Corpus) -> Array:
            nonlocal waiting
            in_chunk, waiting = np.split(waiting, [corpus.offsets[-1]])
            return log_probabilities(decoder, corpus, in_chunk)

        found = self._decode(sentences, allowed, forbidden, run, self._unbiased, in_order=True)
        return np.array(found) if log else np.exp(found)

    def tokenize(self, text: Any) -> list[Token]:
        """Split a raw text as the training tokens were split.

        Parameters
        ----------
        text : str

        Returns
        -------
        list of (word, start, end)
            Named tuples, with the word at ``text[start:end]``.
        """
        return list(map(Token, *self.tokenizer(text)))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """What splits raw text for it."""
        featuriser = self.featuriser
        if not isinstance(featuriser, WordFeaturiser) or featuriser.n_columns > 1:
            raise ValueError("only a tagger that was trained on words alone can read raw text")
        tokenizer = featuriser.tokenizer or Tokenizer.for_words(featuriser.lexicon.words)
        return tokenizer.using(self.splitter)

    @cached_property
    def _span_reader(self) -> SpanReader:
        names = self.labels.titles
        if not (self.bio or is_bio(names)):
            raise ValueError(f"spans need tags such as B-PER, but the labels are {names!r:.60}")
        return SpanReader(names)

    def is_known(self, word: str) -> bool:
        """Tell whether a word, in any case, stood in the training set of a tagger of words."""
        return self.featuriser.is_known(word)

    def transition_scores(self) -> dict[tuple[Any, Any], float]:
        """Return the score of each ``(from, to)`` pair of labels, without the triples' share."""
        table = expand(self.weights["pairs"].astype(np.float64), self.weights.basis, 2)
        pairs = product(self.labels.names, self.labels.names)
        return dict(zip(pairs, table.ravel().tolist(), strict=True))

    @cached_property
    def _decoder(self) -> ChainDecoder:
        return self._decoder_of(self.biased_weights)

    @cached_property
    def _unbiased(self) -> ChainDecoder:
        """The decoder for probabilities, which the bias towards recall would skew."""
        self.decision.required_temperature()
        return self._decoder_of(self.weights)

    def _decoder_of(self, weights: Weights) -> ChainDecoder:
        decoder = ChainDecoder(weights, self.labels.titles if self.bio else None)
        decoder.threaded = False  # `_decode` gives each thread its own chunks.
        return decoder

    @cached_property
    def _idle_readers(self) -> list[Reader]:
        """A thread takes one from here while it tags a sentence, and then puts it back."""
        return []

    def _tag_one(self, words: list[Any]) -> list[Any] | None:
        """Tag a short sentence of words quickly. None leaves it to `_decode` and its errors."""
        if not (0 < len(words) <= SHORT_TOKENS and type(words[0]) is str):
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

    def _best(self, decoder: ChainDecoder, corpus: Corpus) -> list[Any]:
        flat = self.labels.objects[decoder.decode(corpus).labellings].tolist()
        return [flat[start:stop] for start, stop in pairwise(corpus.offsets.tolist())]

    def _decode(
        self,
        X: Any,
        allowed: Any,
        forbidden: Any,
        run: Callable[[ChainDecoder, Corpus], Iterable[Any]],
        base: ChainDecoder | None = None,
        in_order: bool = False,
    ) -> list[Any]:
        """Featurise one chunk at a time, and join what ``run`` makes of each."""
        sentences, offsets = as_sentences(X)
        decoder = base or self._decoder
        if forbidden is not None:
            decoder = decoder.without(read_forbidden(forbidden, self.labels))
        if allowed is not None:
            allowed = per_sentence(allowed, len(sentences))

        def run_chunk(chunk: tuple[int, int]) -> list[Any]:
            start, stop = chunk
            bounds = run_of(offsets, start, stop)
            try:
                rows = self.featuriser.transform(sentences[start:stop], bounds)
                # Decoders read the tokens only, so the corpus need not list pairs or triples.
                corpus = chain_corpus(rows, bounds, 0)
                if allowed is not None:
                    corpus = corpus.within(read_allowed(allowed[start:stop], self.labels, bounds))
                return list(run(decoder, corpus))
            except SampleError as error:  # `numbered_from` would show in the time of one sentence
                raise SampleError(start + error.index, error.rest, "sentence") from None

        # An encoder has threads of its own.
        is_large = offsets.item(-1) >= _WORTH_THREADS and not self.featuriser.dense
        n_jobs = 1 if in_order else self.n_jobs
        if is_large and n_jobs != 1 and (n := check_jobs(n_jobs)) > 1:
            with using_threads(n):
                return list(chain.from_iterable(map_in_threads(run_chunk, chunks(offsets, n))))
        return list(chain.from_iterable(map(run_chunk, chunks(offsets))))
