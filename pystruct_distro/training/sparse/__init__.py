"""Training for thousands of labels: sparse weights, sparse label vectors, and their factors."""
