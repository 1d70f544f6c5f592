"""Learners that follow the gradient in the weights: the log loss, and training in batches."""
