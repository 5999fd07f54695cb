"""Changing the balance of the classes. A new sampler is a file here and a line in `SAMPLERS`."""

from dimbal.sampling.base import Step
from dimbal.sampling.baselines import ClassWeight, NoResampling
from dimbal.sampling.borderline import ADASYN, BorderlineSMOTE
from dimbal.sampling.centroids import ClusterCentroids
from dimbal.sampling.cleaning import EditedNearestNeighbours, TomekLinks
from dimbal.sampling.combined import SMOTEENN, SMOTETomek
from dimbal.sampling.condensing import CondensedNearestNeighbour, OneSidedSelection
from dimbal.sampling.editing import AllKNN, NeighbourhoodCleaningRule, RepeatedEditedNearestNeighbours
from dimbal.sampling.hardness import InstanceHardnessThreshold
from dimbal.sampling.kmeans_smote import KMeansSMOTE
from dimbal.sampling.nearmiss import NearMiss
from dimbal.sampling.random_over import RandomOverSampler
from dimbal.sampling.random_under import RandomUnderSampler
from dimbal.sampling.smote import SMOTE, SMOTEN
from dimbal.sampling.svm_smote import SVMSMOTE

SAMPLERS: dict[str, type[Step]] = {
    "none": NoResampling,
    "class_weight": ClassWeight,
    "smote": SMOTE,
    "smotenc": SMOTE,  # In a job, [data] says which columns are categories.
    "smoten": SMOTEN,
    "borderline_smote": BorderlineSMOTE,
    "kmeans_smote": KMeansSMOTE,
    "svm_smote": SVMSMOTE,
    "adasyn": ADASYN,
    "random_over": RandomOverSampler,
    "nearmiss": NearMiss,
    "random_under": RandomUnderSampler,
    "cluster_centroids": ClusterCentroids,
    "instance_hardness": InstanceHardnessThreshold,
    "tomek": TomekLinks,
    "enn": EditedNearestNeighbours,
    "repeated_enn": RepeatedEditedNearestNeighbours,
    "all_knn": AllKNN,
    "ncr": NeighbourhoodCleaningRule,
    "oss": OneSidedSelection,
    "condensed_nn": CondensedNearestNeighbour,
    "smote_tomek": SMOTETomek,
    "smote_enn": SMOTEENN,
}
