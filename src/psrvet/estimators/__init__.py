"""The methods of the two papers as scikit-learn estimators. They need the `train` extra.

Each tunes its settings and threshold inside `fit`, as `psrvet train` does with the options of the
same names, and `save` writes the same kind of model file.
"""

from psrvet.estimators.features import C50Classifier as C50Classifier
from psrvet.estimators.features import EnsembleClassifier as EnsembleClassifier
from psrvet.estimators.features import LyonFeatures as LyonFeatures
from psrvet.estimators.features import NeuralNetClassifier as NeuralNetClassifier
from psrvet.estimators.features import SvmClassifier as SvmClassifier
from psrvet.estimators.images import CganSvmClassifier as CganSvmClassifier
from psrvet.estimators.images import CnnClassifier as CnnClassifier
from psrvet.estimators.images import DcganSvmClassifier as DcganSvmClassifier
from psrvet.estimators.images import PcaSvmClassifier as PcaSvmClassifier
from psrvet.estimators.images import RbfSvmClassifier as RbfSvmClassifier
