"""Decoders and constraints. They see scores, and neither models nor learners."""
