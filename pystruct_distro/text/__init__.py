"""File readers and writers, and token features. Internal."""
