"""The objective, the rounds that learn the label vectors, and the solvers for the weights."""

from .._pystruct_check import require_pystruct

require_pystruct()
