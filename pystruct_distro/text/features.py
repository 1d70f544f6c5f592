"""The released home of `token_features`."""

from ..features.basic import token_features

__all__ = ["token_features"]
