"""Scores and reports on predicted labels."""
