"""The released home of `token_features`."""

from ..features.words import token_features

__all__ = ["token_features"]
