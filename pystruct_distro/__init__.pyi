# The public names. lazy_loader reads this file, and so do type checkers.
from .comparison.study import compare as compare
from .estimators.classifier import DistroClassifier as DistroClassifier
from .estimators.loading import load as load
from .estimators.tagger import DistroTagger as DistroTagger
from .evaluation.report import evaluate as evaluate
from .evaluation.scorers import sentence_accuracy_scorer as sentence_accuracy_scorer
from .evaluation.scorers import span_f1_scorer as span_f1_scorer
from .features.pretrained.encoder import Encoder as Encoder
from .features.templates.notation import read_templates as read_templates
from .formats.reading import read as read
from .labels.vectors import attribute_vectors as attribute_vectors
from .learners.driver import DistroSSVM as DistroSSVM
from .learners.ours import DualCoordinateSSVM as DualCoordinateSSVM
from .learners.ours import LikelihoodLearner as LikelihoodLearner
from .models.base import DistroModel as DistroModel
from .models.chain import DistroChainCRF as DistroChainCRF
from .models.graph import DistroEdgeFeatureGraphCRF as DistroEdgeFeatureGraphCRF
from .models.graph import DistroGraphCRF as DistroGraphCRF
from .models.grid import DistroDirectionalGridCRF as DistroDirectionalGridCRF
from .models.grid import DistroGridCRF as DistroGridCRF
from .models.inputs import as_samples as as_samples
from .models.latent import DistroLatentDirectionalGridCRF as DistroLatentDirectionalGridCRF
from .models.latent import DistroLatentGraphCRF as DistroLatentGraphCRF
from .models.latent import DistroLatentGridCRF as DistroLatentGridCRF
from .models.latent_nodes import DistroEdgeFeatureLatentNodeCRF as DistroEdgeFeatureLatentNodeCRF
from .models.latent_nodes import DistroLatentNodeCRF as DistroLatentNodeCRF
from .models.multiclass import DistroMultiClass as DistroMultiClass
from .models.multilabel import DistroMultiLabel as DistroMultiLabel
from .models.typed import DistroNodeTypeEdgeFeatureGraphCRF as DistroNodeTypeEdgeFeatureGraphCRF
from .trained.predictor import load_predictor as load_predictor

__version__: str
