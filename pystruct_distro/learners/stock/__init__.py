"""Solvers that run pystruct's own learners. Each registers itself for its class of learner."""

from . import one_slack, refit  # noqa: F401
