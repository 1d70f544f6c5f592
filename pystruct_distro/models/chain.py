"""Linear chains: ``a_t (x) x_t`` for each token and ``a_t (x) a_t+1`` for each transition.

At second order each run of three tokens adds ``a_t (x) a_t+1 (x) a_t+2``.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..checks import as_list, check_count, is_sequence, real_array
from ..core.corpus import Corpus, chain_corpus
from ..core.matrices import as_matrix, stack_features
from ..core.rows import Rows
from ..core.structure import Block, Structure, UndirectedBlock
from ..core.types import Array
from ..core.weights import Weights
from ..inference.chain import ChainDecoder, Transitions, check_second_order
from ..inference.constraints import read_forbidden
from ..inference.decoder import Decoder
from ..labels.names import Labels
from .base import READING, SCORING
from .chain_batches import ChainShortcut
from .graph import PairwiseModel
from .shortcuts import NoShortcut, Unusual

# With any of these overridden, the samples may be other graphs than chains.
_RELINKING = READING - {"_get_features"}


@lru_cache(maxsize=256)
def _links(length: int) -> Array:
    return np.arange(length - 1)[:, None] + np.arange(2)


class DistroChainCRF(PairwiseModel, built_in=True):
    """pystruct's ``ChainCRF`` with label vectors.

    A sample is a dense array or a sparse matrix of shape (n_tokens, F). Its labels are integers
    in 0..m-1, of shape (n_tokens,).

    Parameters
    ----------
    n_states, n_features, class_weight, rank, label_vectors, random_state
        As for `DistroModel`.
    inference_method : str or (str, dict), default="max-product"
        The default is our exact, compiled Viterbi. Others are as for `DistroGraphCRF`.
    directed : bool, default=True
        Whether a transition's score depends on which label comes first.
    order : {1, 2}, default=1
        2 also scores label triples. It takes at most 150 labels, and only Viterbi.
    label_loss : array-like of shape (m, m), optional
        The loss for guessing the column's label where the row's is true, times ``class_weight``.
        By default 1 for any wrong label.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F emission weights, then d * d for transitions (d * (d + 1) / 2 if undirected),
        then d ** 3 at second order.
    """

    _node = "token"

    def __init__(
        self,
        n_states: int | None = None,
        n_features: int | None = None,
        inference_method: Any = None,
        class_weight: Any = None,
        directed: bool = True,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
        order: int = 1,
        label_loss: Any = None,
    ) -> None:
        self.inference_method = inference_method or "max-product"
        self.directed = directed
        self.order = order
        self.label_loss = label_loss
        super().__init__(
            n_states,
            n_features,
            class_weight,
            rank=rank,
            label_vectors=label_vectors,
            random_state=random_state,
        )

    def parts(self, x: Any) -> Sequence[tuple[Any, Any]]:
        """List the tokens, the pairs and, at second order, the triples of one sentence."""
        tokens, pairs = super().parts(x)
        triples = tokens[0][:-2, None] + np.arange(3)
        return [tokens, pairs, (triples, None)][: self._order + 1]

    def decode(self, x: Any, scores: list[Array], relaxed: bool) -> Any:
        """Find the best labels from the tables of tokens, pairs and triples."""
        if self._method.name != "max-product" or self._overridden & _RELINKING:
            return super().decode(x, scores, relaxed)
        unary, *tables = (real_array(table, "scores must be numbers").copy() for table in scores)
        m = unary.shape[1] if unary.ndim == 2 else 0
        if not m or [t.shape for t in tables] != [(m, m), (m, m, m)][: self._order]:
            raise ValueError(f"tables of shapes {[np.shape(t) for t in scores]} do not fit a chain")
        if not all((table < np.inf).all() for table in (unary, *tables)):
            raise ValueError("the tables of scores hold NaN or +inf")
        transitions = Transitions(tables[0], tables[1] if self.order == 2 else None)
        return transitions.best(unary, np.array([0, len(unary)]))[0]

    def inference(
        self,
        x: Any,
        w: Array,
        relaxed: bool | None = False,
        return_energy: bool = False,
        constraints: Any = None,
        *,
        allowed: Any = None,
        forbidden: Any = None,
        bio: Any = None,
    ) -> Any:
        """Return the best labels of one sentence.

        Parameters
        ----------
        x : ndarray or sparse matrix of shape (n_tokens, F)
        w : ndarray of shape (size_joint_feature,)
        relaxed, return_energy, constraints
            As in pystruct.
        allowed : list of length n_tokens, or boolean ndarray of shape (n_tokens, m), optional
            For each token, its allowed labels, or None for any.
        forbidden : list of (from, to) pairs, or boolean ndarray of shape (m, m), optional
            Transitions never to decode.
        bio : list of m str, optional
            The labels' names, such as ``B-PER``: decode valid BIO, BIOES or BILOU only.

        Returns
        -------
        y : ndarray of shape (n_tokens,)
            With its score, if ``return_energy``.

        Raises
        ------
        ValueError
            If no labelling satisfies the constraints.
        """
        if forbidden is None and bio is None:
            return super().inference(x, w, relaxed, return_energy, constraints, allowed=allowed)
        corpus, decoder = self._exact([x], w, [allowed], forbidden, bio, constraints)
        return self._first(corpus, decoder.decode(corpus), return_energy)

    def batch_inference(
        self,
        X: Any,
        w: Array,
        relaxed: bool | None = False,
        constraints: Any = None,
        *,
        allowed: Any = None,
        forbidden: Any = None,
        bio: Any = None,
    ) -> Any:
        """Return each sentence's best labels, on all cores; ``allowed`` has an entry for each."""
        if forbidden is None and bio is None:
            return super().batch_inference(X, w, relaxed, constraints, allowed=allowed)
        self._refuse({"inference"}, "batch_inference with forbidden or bio")
        corpus, decoder = self._exact(X, w, allowed, forbidden, bio, constraints)
        return corpus.as_given(decoder.decode(corpus).labellings)

    def k_best(
        self,
        x: Any,
        w: Array,
        k: int,
        *,
        allowed: Any = None,
        forbidden: Any = None,
        bio: Any = None,
    ) -> tuple[Array, Array]:
        """Return the ``k`` best labellings of one sentence, or all if there are fewer.

        The other arguments are those of `inference`.

        Returns
        -------
        labellings : ndarray of shape (at most k, n_tokens)
        scores : ndarray of shape (at most k,)
            In falling order.
        """
        corpus, decoder = self._exact([x], w, [allowed], forbidden, bio)
        return next(decoder.k_best(corpus, check_count(k, "k")))

    def max_marginals(
        self, x: Any, w: Array, *, allowed: Any = None, forbidden: Any = None, bio: Any = None
    ) -> Array:
        """Return, for each token and label, the best score of a labelling that has it there.

        These are scores, not probabilities. The gap between a token's two highest says how sure
        the model is of it. The arguments are those of `inference`.

        Returns
        -------
        max_marginals : ndarray of shape (n_tokens, m)
            -inf where the constraints rule a label out.
        """
        corpus, decoder = self._exact([x], w, [allowed], forbidden, bio)
        return next(decoder.max_marginals(corpus))

    def _get_features(self, x: Any) -> Any:
        return x

    def _get_edges(self, x: Any) -> Any:
        return _links(as_matrix(self._get_features(x), "features").shape[0]).copy()

    def _read_samples(self, X: Any) -> Corpus:
        if self._overridden & _RELINKING:
            return super()._read_samples(X)
        samples = as_list(X, "X")
        X, offsets = stack_features(list(map(self._get_features, samples)), self.n_features)
        return chain_corpus(Rows.of(X), offsets, self._order, samples)

    @property
    def _uses_viterbi(self) -> bool:
        return self._method.name == "max-product" and not self._overridden & {*_RELINKING, "decode"}

    @property
    def _order(self) -> int:
        if check_count(self.order, "order") > 2:
            raise ValueError(f"order must be 1 or 2, got {self.order}")
        return int(self.order)

    def _blocks(self) -> dict[str, Block]:
        blocks = {"pairs": Block(2) if self.directed else UndirectedBlock()}
        if self._order == 2:
            if self._method.name != "max-product":
                raise ValueError(f"order=2 has only Viterbi, not {self.inference_method!r}")
            check_second_order(0 if self.A is None else self.A.shape[1])
            blocks["triples"] = Block(3)
        return blocks

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self._order == 2:
            self._refuse(
                SCORING if "decode" in self._overridden else SCORING | _RELINKING, "order=2"
            )

    def _structure(self) -> Structure:
        structure = super()._structure()
        return (
            replace(structure, kind="chains", order=self._order)
            if self._uses_viterbi
            else structure
        )

    def _decoder(self, constraints: Any = None) -> Callable[[Weights], Decoder]:
        return ChainDecoder if self._uses_viterbi else super()._decoder(constraints)

    def _new_shortcut(self, *arguments: Any) -> NoShortcut:
        if self._order == 2:
            return NoShortcut()
        if self._method.name != "max-product":
            return super()._new_shortcut(*arguments)
        return ChainShortcut(*arguments, read=self._plain_graph, method=self._method)

    def _plain_graph(self, x: Any) -> tuple[Any, Any, Any]:
        if type(x) is not np.ndarray or not x.ndim:
            raise Unusual
        return x, _links(len(x)), None

    def _exact(
        self, X: Any, w: Array, allowed: Any, forbidden: Any, bio: Any, logic: Any = None
    ) -> tuple[Corpus, ChainDecoder]:
        if logic:
            raise ValueError(
                "pystruct's logic constraints do not mix with allowed, forbidden or bio"
            )
        self._refuse({*_RELINKING, *SCORING, "decode"}, "k_best, max_marginals, forbidden and bio")
        m = self._require_sizes()
        names = list(bio) if is_sequence(bio) else None
        if bio is not None and len(names or ()) != m:
            raise ValueError(f"bio must list the names of the {m} labels in order, got {bio!r}")
        decoder = ChainDecoder(self._unpack(w), names)
        corpus = self._read_samples(X)
        self.inference_calls += len(corpus)
        if forbidden is not None:
            decoder = decoder.without(read_forbidden(forbidden, Labels(range(m))))
        return self._within(corpus, allowed), decoder
