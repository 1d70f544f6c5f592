"""A trained tagger."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any
from unicodedata import normalize

import numpy as np

from ..checks import check_count, require
from ..core.contraction import expand
from ..core.corpus import Corpus, chain_corpus
from ..core.types import Array
from ..errors import numbered_from
from ..features.featuriser import Featuriser, as_sentences, chunks
from ..inference.chain import ChainDecoder
from ..inference.constraints import Constraints, per_sentence
from .model import Trained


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
        return len(self.weights.tensors) - 1

    def predict(self, X: Any, allowed: Any = None, forbidden: Any = None) -> list[list[Any]]:
        """Return the best labels of each sentence."""

        def best(decoder: ChainDecoder, corpus: Corpus) -> list[Any]:
            flat = self.labels.objects[decoder.decode(corpus).labellings].tolist()
            return [flat[start:stop] for start, stop in pairwise(corpus.offsets.tolist())]

        return self._decode(X, allowed, forbidden, best)

    def k_best(self, X: Any, k: int, allowed: Any = None, forbidden: Any = None) -> list[Any]:
        """Return, for each sentence, its ``k`` best (labels, score) pairs."""
        names, k = self.labels.objects, check_count(k, "k")
        found = self._decode(X, allowed, forbidden, lambda decoder, chunk: decoder.k_best(chunk, k))
        return [list(zip(names[Y].tolist(), scores.tolist(), strict=True)) for Y, scores in found]

    def max_marginals(self, X: Any, allowed: Any = None, forbidden: Any = None) -> list[Array]:
        """Return each sentence's max-marginals, of shape (n_tokens, m)."""
        return self._decode(X, allowed, forbidden, ChainDecoder.max_marginals)

    def is_known(self, word: str) -> bool:
        """Tell whether a word, in any case, stood in the training set."""
        if self.featuriser.kind != "words":
            raise ValueError("only a tagger that was trained on lists of words knows words")
        require(isinstance(word, str), "word", word, "a string")
        return normalize("NFC", word).lower() in self._words

    def transition_scores(self) -> dict[tuple[Any, Any], float]:
        """Return the score of each ``(from, to)`` pair of labels."""
        table = expand(self.weights["pairs"].astype(np.float64), self.weights.basis, 2)
        pairs = product(self.labels.names, self.labels.names)
        return dict(zip(pairs, table.ravel().tolist(), strict=True))

    @cached_property
    def _words(self) -> set[str]:
        return {name[2:] for name in self.featuriser.names if name.startswith("w=")}

    @cached_property
    def _decoder(self) -> ChainDecoder:
        return ChainDecoder(self.weights, self.labels.names if self.bio else None)

    def _decode(
        self,
        X: Any,
        allowed: Any,
        forbidden: Any,
        run: Callable[[ChainDecoder, Corpus], Iterable[Any]],
    ) -> list[Any]:
        """Featurise one chunk at a time, and join what ``run`` makes of each."""
        sentences, offsets = as_sentences(X)
        constrained = allowed is not None or forbidden is not None
        allowed = per_sentence(allowed, len(sentences))
        results: list[Any] = []
        for start, stop in chunks(offsets):
            bounds, decoder = offsets[start : stop + 1] - offsets[start], self._decoder
            with numbered_from(start, "sentence"):
                if constrained:
                    rules = Constraints(self.labels, bounds, allowed[start:stop], forbidden)
                    decoder = decoder.constrained(rules)
                # Decoders read the tokens only, so the corpus need not list pairs or triples.
                corpus = chain_corpus(self.featuriser.transform(sentences[start:stop]), bounds, 0)
                results += run(decoder, corpus)
        return results
