"""A trained tagger."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, product
from typing import Any

import numpy as np

from ..checks import SampleError, check_count
from ..core.contraction import expand
from ..core.corpus import Corpus, chain_corpus, offsets_of, run_of
from ..core.types import Array
from ..core.weights import Weights
from ..features.featuriser import Featuriser, WordFeaturiser
from ..features.sentences import as_sentences, chunks
from ..features.templates.engine import SHORT_TOKENS, Reader
from ..features.tokenizer import Span, Splitter, Tokenized, Tokenizer, as_texts
from ..inference.chain import ChainDecoder, log_probabilities, marginals
from ..inference.constraints import per_sentence, read_allowed, read_forbidden
from ..inference.threads import check_jobs, map_in_threads, using_threads
from ..labels.spans import SpanReader, is_bio
from .model import Trained

_WORTH_THREADS = 5000  # tokens


@dataclass(kw_only=True, eq=False)
class TrainedTagger(Trained):
    """Tags sentences. `DistroTagger` documents the arguments of its methods.

    Attributes
    ----------
    featuriser : Featuriser
    bio : bool
        Whether it decodes valid spans only.
    """

    kind = "tagger"

    featuriser: Featuriser
    bio: bool = False

    @property
    def feature_names(self) -> Sequence[str]:
        return self.featuriser.names

    @property
    def order(self) -> int:
        """1 if it scores pairs of labels, 2 if triples too."""
        return 2 if "triples" in self.weights.blocks else 1

    def predict(
        self, X: Any, allowed: Any = None, forbidden: Any = None, n_jobs: int | None = 1
    ) -> list[list[Any]]:
        """Return the best labels of each sentence."""
        is_one = type(X) is list and len(X) == 1 and type(X[0]) is list
        if is_one and allowed is None and forbidden is None and (labels := self._tag_one(X[0])):
            return [labels]
        return self._decode(X, allowed, forbidden, n_jobs, self._best)

    def spans(
        self, X: Any, splitter: Splitter | None = None, n_jobs: int | None = 1
    ) -> list[list[Span]]:
        """Return each text's (start, end, label) triples; ``splitter`` is a user's tokenizer."""
        reader, texts = self._span_reader, self.tokenize(X, splitter)
        sentences = [text.words for text in texts]
        tags = chain.from_iterable(self.predict(sentences, n_jobs=n_jobs))
        offsets = offsets_of(list(map(len, sentences)))
        found = reader.read(self.labels.encode(list(tags)), offsets)
        owners = offsets.searchsorted(found.first, side="right") - 1
        places = owners, found.first - offsets[owners], found.last - offsets[owners], found.kind
        spans: list[list[Span]] = [[] for _ in texts]
        for i, first, last, kind in zip(*(array.tolist() for array in places), strict=True):
            spans[i].append((texts[i].starts[first], texts[i].ends[last], reader.kinds[kind]))
        return spans

    def tokenize(self, X: Any, splitter: Splitter | None = None) -> list[Tokenized]:
        """Return the words of each raw text, as `predict` takes them, and their offsets."""
        return self.tokenizer.using(splitter).tokenize(as_texts(X))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """What splits raw text for it."""
        featuriser = self.featuriser
        if not isinstance(featuriser, WordFeaturiser) or featuriser.n_columns > 1:
            raise ValueError("only a tagger that was trained on words alone can read raw text")
        return featuriser.tokenizer or Tokenizer.for_words(featuriser.lexicon.words)

    @cached_property
    def _span_reader(self) -> SpanReader:
        names = self.labels.titles
        if not (self.bio or is_bio(names)):
            raise ValueError(f"spans need tags such as B-PER, but the labels are {names!r:.60}")
        return SpanReader(names)

    def k_best(
        self, X: Any, k: int, allowed: Any = None, forbidden: Any = None, n_jobs: int | None = 1
    ) -> list[Any]:
        """Return, for each sentence, its ``k`` best (labels, score) pairs."""
        names, k = self.labels.objects, check_count(k, "k")
        found = self._decode(
            X, allowed, forbidden, n_jobs, lambda decoder, chunk: decoder.k_best(chunk, k)
        )
        return [list(zip(names[Y].tolist(), scores.tolist(), strict=True)) for Y, scores in found]

    def max_marginals(
        self, X: Any, allowed: Any = None, forbidden: Any = None, n_jobs: int | None = 1
    ) -> list[Array]:
        """Return each sentence's max-marginals, of shape (n_tokens, m)."""
        return self._decode(X, allowed, forbidden, n_jobs, ChainDecoder.max_marginals)

    def marginals(
        self, X: Any, allowed: Any = None, forbidden: Any = None, n_jobs: int | None = 1
    ) -> list[Array]:
        """Return each sentence's probabilities of labels, of shape (n_tokens, m)."""
        return self._decode(X, allowed, forbidden, n_jobs, marginals, self._unbiased)

    def log_probabilities(
        self, X: Any, numbers: Array, allowed: Any = None, forbidden: Any = None
    ) -> Array:
        """Return the log probability of each sentence's part of the stacked label numbers."""
        rest = np.where(numbers < len(self.labels), numbers, -1)

        def run(decoder: ChainDecoder, corpus: Corpus) -> Array:
            nonlocal rest
            own, rest = np.split(rest, [corpus.offsets[-1]])
            return log_probabilities(decoder, corpus, own)

        return np.array(self._decode(X, allowed, forbidden, 1, run, self._unbiased))

    def is_known(self, word: str) -> bool:
        """Tell whether a word, in any case, stood in the training set."""
        return self.featuriser.is_known(word)

    def transition_scores(self) -> dict[tuple[Any, Any], float]:
        """Return the score of each ``(from, to)`` pair of labels."""
        table = expand(self.weights["pairs"].astype(np.float64), self.weights.basis, 2)
        pairs = product(self.labels.names, self.labels.names)
        return dict(zip(pairs, table.ravel().tolist(), strict=True))

    @cached_property
    def _decoder(self) -> ChainDecoder:
        return self._decoder_of(self.weights)

    @cached_property
    def _unbiased(self) -> ChainDecoder:
        """The decoder for probabilities, which the bias towards recall would skew."""
        self._require_probabilities()
        blocks = {name: block for name, block in self.weights.blocks.items() if name != "bias"}
        weights = Weights(self.weights.A, blocks, self.weights.one_hot)
        return self._decoder_of(weights)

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
        n_jobs: int | None,
        run: Callable[[ChainDecoder, Corpus], Iterable[Any]],
        base: ChainDecoder | None = None,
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
        if is_large and n_jobs != 1 and (n := check_jobs(n_jobs)) > 1:
            with using_threads(n):
                return list(chain.from_iterable(map_in_threads(run_chunk, chunks(offsets, n))))
        return list(chain.from_iterable(map(run_chunk, chunks(offsets))))
