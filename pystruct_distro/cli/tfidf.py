"""The features of documents, kept in a model file as plain lists."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from ..formats.errors import error_at

# An idf is 1 + log of a ratio of document counts.
_LARGEST_IDF = 100


def learn(texts: list[str], name: str) -> tuple[TfidfVectorizer, Any]:
    """Return a vectorizer fitted on the folder `name`, and its features, shape (n_texts, F)."""
    vectorizer = TfidfVectorizer(sublinear_tf=True)
    if not any(map(vectorizer.build_analyzer(), texts)):
        raise error_at(name, None, "no document has a word of two or more letters or digits")
    return vectorizer, vectorizer.fit_transform(texts)


def describe(vectorizer: TfidfVectorizer) -> dict[str, Any]:
    """Give all that `restore` needs, as JSON values."""
    return {
        "vocabulary": vectorizer.get_feature_names_out().tolist(),
        "idf": vectorizer.idf_.tolist(),
    }


def restore(info: dict[str, Any], n_features: int) -> TfidfVectorizer:
    """Rebuild the vectorizer from a description that may be damaged."""
    words, idf = info.get("vocabulary", []), info.get("idf", [])
    if not (_is_list(words, n_features, str) and len(set(words)) == n_features):
        raise ValueError(f"its vocabulary is not a list of {n_features:,} different words")
    if not (_is_list(idf, n_features, float) and all(1 <= x <= _LARGEST_IDF for x in idf)):
        raise ValueError(
            f"its idf is not a list of {n_features:,} numbers from 1 to {_LARGEST_IDF}"
        )
    vectorizer = TfidfVectorizer(sublinear_tf=True, vocabulary=words)
    vectorizer.idf_ = np.array(idf)
    return vectorizer


def _is_list(values: Any, length: int, kind: type) -> bool:
    return isinstance(values, list) and len(values) == length and set(map(type, values)) == {kind}
