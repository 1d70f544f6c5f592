"""Parts, their feature tensors and label vectors, in plain array code."""
