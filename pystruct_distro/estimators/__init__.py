"""The scikit-learn API: estimators that train a model and then wrap it."""

from .._pystruct_check import require_pystruct

require_pystruct()
