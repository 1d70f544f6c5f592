"""Compiled functions over plain arrays. They trust their input: callers validate it."""
