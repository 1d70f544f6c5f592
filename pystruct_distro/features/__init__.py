"""From words, feature dicts and matrices to the rows that a model scores."""
