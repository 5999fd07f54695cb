"""Classifiers that train from blocks. A new one is a file here and a line in `MODELS`."""

from dimbal.models.base import Model
from dimbal.models.boosted import Boosted
from dimbal.models.ensembles import ENSEMBLES
from dimbal.models.estimator import Sklearn
from dimbal.models.logistic import Logistic
from dimbal.models.networks import LSTM, MLP, Embedding
from dimbal.models.sgd import SGD
from dimbal.models.tree import Tree

MODELS: dict[str, type[Model]] = {
    model.kind: model for model in (Logistic, SGD, MLP, Embedding, LSTM, Tree, Boosted, Sklearn, *ENSEMBLES)
}
