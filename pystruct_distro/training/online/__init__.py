"""Going on from a trained model with a batch of samples, for ``partial_fit``."""

from .fit import fit_batch
from .statistics import state_after_fit

__all__ = ["fit_batch", "state_after_fit"]
