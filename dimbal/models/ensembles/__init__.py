"""Ensembles in which each member trains on its own balanced draw of the rows."""

from dimbal.models.ensembles.bagging import BalancedBagging, BalancedForest, EasyEnsemble
from dimbal.models.ensembles.rusboost import RUSBoost
from dimbal.models.ensembles.self_paced import SelfPaced

ENSEMBLES = BalancedForest, BalancedBagging, EasyEnsemble, RUSBoost, SelfPaced
