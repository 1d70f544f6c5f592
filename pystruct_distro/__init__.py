"""Distributed label representations (DISTRO) for pystruct."""

from ._pystruct_check import require_pystruct

require_pystruct()

from .core.label_vectors import attribute_vectors  # noqa: E402
from .estimators.classifier import DistroClassifier  # noqa: E402
from .estimators.loading import load  # noqa: E402
from .estimators.tagger import DistroTagger  # noqa: E402
from .evaluation.metrics import sentence_accuracy_scorer, span_f1_scorer  # noqa: E402
from .learners.driver import DistroSSVM  # noqa: E402
from .learners.dual_coordinate import DualCoordinateSSVM  # noqa: E402
from .models.base import DistroModel  # noqa: E402
from .models.chain import DistroChainCRF  # noqa: E402
from .models.edge_feature_graph import DistroEdgeFeatureGraphCRF  # noqa: E402
from .models.graph import DistroGraphCRF  # noqa: E402
from .models.multiclass import DistroMultiClass  # noqa: E402
from .models.samples import as_samples  # noqa: E402

__version__ = "0.1.0"

__all__ = [
    "DistroChainCRF",
    "DistroClassifier",
    "DistroEdgeFeatureGraphCRF",
    "DistroGraphCRF",
    "DistroModel",
    "DistroMultiClass",
    "DistroSSVM",
    "DistroTagger",
    "DualCoordinateSSVM",
    "__version__",
    "as_samples",
    "attribute_vectors",
    "load",
    "sentence_accuracy_scorer",
    "span_f1_scorer",
]
