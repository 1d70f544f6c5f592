"""The released home of `token_features`."""
