"""The attributes in compositional names, such as ``Case=Abs`` in ``NOUN|Case=Abs``."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from unicodedata import normalize

import numpy as np
import regex

from ..core import sparse
from ..core.corpus import offsets_of
from ..core.types import Array, Matrix
from .names import stable_repr
from .spans import is_bio

#: Where reports split names, tried in this order.
SEPARATORS = ("|", "-", ".")
#: Names are compositional if more than this share of them have an attribute in common with another.
SHARING = 0.5
#: The key of a name's first part, which in a tag is the part of speech.
HEAD = ""
# Enough to fit attributes that always stand together, which then share their effect.
_RIDGE = 0.1
_PIECE = regex.compile(
    r"""(?V1x)
    [^|\s/;=]+ = [^|\s/;]*                                         # Case=Abs
    | \p{Han}                                                      # a word, more or less
    | (?: \p{Lu} \p{M}* )+ (?! [\p{Ll}\p{M}] ) \p{N}*              # the PDF of PDFFile
    | (?: \p{Lu} \p{M}* )? [[\p{L}\p{M}]--[\p{Lu}\p{Han}]]+ \p{N}*  # File, or Arg0
    | \p{N}+ (?: [.,] \p{N}+ )*
    """
)


def attributes_of(name: Hashable, sep: str = "auto") -> frozenset[str]:
    """Return the attributes in a name, which by default may be written in any common way.

    ``card_not_working``, ``Card not working`` and ``CardNotWorking`` all have three. Between bars,
    ``Case=Abs`` is one. Each member of a tuple has its own, and a number has none.
    """
    if isinstance(name, tuple):
        members = (attributes_of(member, sep) or {stable_repr(member)} for member in name)
        return frozenset(f"{i}:{part}" for i, parts in enumerate(members) for part in parts)
    if isinstance(name, frozenset):
        return frozenset(map(stable_repr, name))
    if not isinstance(name, str):
        return frozenset()
    if sep != "auto":
        return frozenset(name.split(sep)) - {""}
    pieces = _PIECE.findall(normalize("NFC", name))
    return frozenset(piece if "=" in piece else piece.casefold() for piece in pieces)


def attribute_table(sets: Sequence[frozenset[str]]) -> Matrix:
    """Mark each label's attributes, in a CSR matrix of shape (m, n) whose columns are sorted."""
    columns = {attribute: j for j, attribute in enumerate(sorted(frozenset().union(*sets)))}
    indices = [j for each in sets for j in sorted(map(columns.__getitem__, each))]
    indptr = offsets_of(list(map(len, sets)))
    return sparse.csr_matrix((np.ones(len(indices)), indices, indptr), (len(sets), len(columns)))


def shared_separator(labels: Collection[Hashable]) -> str | None:
    """Return what separates the attributes of these distinct labels, if they are compositional."""
    names = [label for label in labels if isinstance(label, str)]
    if len(names) < len(labels):
        return None
    for sep in SEPARATORS:
        sets = [set(name.split(sep)) - {""} for name in names]
        counts = Counter(attribute for attributes in sets for attribute in attributes)
        compound = [attributes for attributes in sets if len(attributes) > 1]
        sharing = sum(any(counts[x] > 1 for x in attributes) for attributes in compound)
        if sharing > SHARING * len(names):
            return sep
    return None


def separator_for_reports(labels: Collection[Hashable], sep: str = "auto") -> str | None:
    """Return where a report splits these labels, if anywhere, given an estimator's ``sep``."""
    if sep != "auto":
        return sep
    # However few labels share its parts, a name such as NOUN|Case=Abs has attributes.
    if any(isinstance(label, str) and {"|", "="} <= set(label) for label in labels):
        return "|"
    return None if is_bio(labels) else shared_separator(labels)


def attributes_by_key(name: str, sep: str) -> dict[str, str]:
    """Split ``NOUN|Case=Abs|Poss`` into ``{HEAD: "NOUN", "Case": "Case=Abs", "Poss": "Poss"}``."""
    found: dict[str, str] = {}
    for position, part in enumerate(filter(None, name.split(sep))):
        key, equals, _ = part.partition("=")
        key = key if key and equals else part if position else HEAD
        found[key] = f"{found[key]}{sep}{part}" if key in found else part
    return found or {HEAD: name}


class Attributes:
    """The attributes of some labels, and what each adds to a label that has it.

    A model has vectors and scores for whole labels only. An attribute's share of one of those is
    its coefficient in a least-squares fit over the labels, in which common labels count for more.

    Parameters
    ----------
    labels : sequence of m str
    sep : str
    counts : ndarray of shape (m,)

    Attributes
    ----------
    names : list of n str
        Commonest first.
    members : ndarray of bool, shape (m, n)
    counts : ndarray of shape (n,)
    shares : ndarray of shape (m, n)
        ``A @ shares`` holds the attributes' vectors.
    """

    def __init__(self, labels: Sequence[str], sep: str, counts: Array) -> None:
        parts = [attributes_by_key(label, sep) for label in labels]
        self._keys = {part: key for by_key in parts for key, part in by_key.items()}
        names = sorted(self._keys)
        members = np.array([[name in by_key.values() for name in names] for by_key in parts])
        order = np.argsort(-counts @ members, kind="stable")
        self.names = [names[j] for j in order]
        self.members = members[:, order]
        self.counts = counts @ self.members
        design = self.members / np.sqrt(self.members.sum(axis=1, keepdims=True))
        weighted = design * np.log(2 + counts)[:, None]
        self.shares = weighted @ np.linalg.inv(design.T @ weighted + _RIDGE * np.eye(len(names)))

    def rivals(self, j: int) -> list[int]:
        """List the other values of attribute ``j``'s key, such as the other cases."""
        key = self._keys[self.names[j]]
        return [k for k, name in enumerate(self.names) if k != j and self._keys[name] == key]

    def contrast(self, j: int) -> Array:
        """Return weights over the labels, (m,), that set an attribute against its rivals."""
        shares = self.shares[:, j]
        if rivals := self.rivals(j):
            weights = 1 + self.counts[rivals]
            shares = shares - np.average(self.shares[:, rivals], axis=1, weights=weights)
        return shares - shares.mean()  # What every label gets decides nothing.
