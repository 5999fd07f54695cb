"""The public names. Editors and type checkers read this file, and so does `__init__.py`."""

from .errors import DataError as DataError
from .errors import DimbalError as DimbalError
from .errors import GateError as GateError
from .errors import JobError as JobError
from .errors import UnavailableError as UnavailableError
from .job.commands.submit import run as run
from .job.store.result import Run as Run
from .job.store.result import load as load
from .library.classifiers import BoostedClassifier as BoostedClassifier
from .library.classifiers import EmbeddingClassifier as EmbeddingClassifier
from .library.classifiers import LogisticRegression as LogisticRegression
from .library.classifiers import LSTMClassifier as LSTMClassifier
from .library.classifiers import MLPClassifier as MLPClassifier
from .library.classifiers import SGDClassifier as SGDClassifier
from .library.classifiers import SklearnClassifier as SklearnClassifier
from .library.classifiers import TreeClassifier as TreeClassifier
from .library.history import add_history as add_history
from .library.pipeline import Pipeline as Pipeline
from .library.pipeline import make_pipeline as make_pipeline
from .library.preprocessing import MinMaxScaler as MinMaxScaler
from .library.preprocessing import OneHotEncoder as OneHotEncoder
from .library.preprocessing import RobustScaler as RobustScaler
from .library.preprocessing import SimpleImputer as SimpleImputer
from .library.preprocessing import StandardScaler as StandardScaler
from .library.samplers import ADASYN as ADASYN
from .library.samplers import SMOTE as SMOTE
from .library.samplers import SMOTEENN as SMOTEENN
from .library.samplers import SMOTEN as SMOTEN
from .library.samplers import SMOTENC as SMOTENC
from .library.samplers import BorderlineSMOTE as BorderlineSMOTE
from .library.samplers import EditedNearestNeighbours as EditedNearestNeighbours
from .library.samplers import NearMiss as NearMiss
from .library.samplers import RandomOverSampler as RandomOverSampler
from .library.samplers import RandomUnderSampler as RandomUnderSampler
from .library.samplers import SMOTETomek as SMOTETomek
from .library.samplers import TomekLinks as TomekLinks
from .library.splitting import GroupKFold as GroupKFold
from .library.splitting import KFold as KFold
from .library.splitting import StratifiedGroupKFold as StratifiedGroupKFold
from .library.splitting import StratifiedKFold as StratifiedKFold
from .library.splitting import TimeSplit as TimeSplit
from .library.splitting import train_test_split as train_test_split
from .library.validation import cross_val_score as cross_val_score
from .library.validation import cross_validate as cross_validate

__version__: str
