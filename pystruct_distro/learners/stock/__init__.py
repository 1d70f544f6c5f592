"""Solvers that run pystruct's own learners. Each registers itself for its class of learner."""

from . import latent, one_slack, refit  # noqa: F401
