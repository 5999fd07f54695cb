"""Changing the balance of the classes. A new sampler is a file here and a line in `SAMPLERS`."""

from dimbal.sampling.base import Step
from dimbal.sampling.baselines import ClassWeight, NoResampling
from dimbal.sampling.borderline import ADASYN, BorderlineSMOTE
from dimbal.sampling.cleaning import EditedNearestNeighbours, TomekLinks
from dimbal.sampling.combined import SMOTEENN, SMOTETomek
from dimbal.sampling.nearmiss import NearMiss
from dimbal.sampling.random_over import RandomOverSampler
from dimbal.sampling.random_under import RandomUnderSampler
from dimbal.sampling.smote import SMOTE, SMOTEN

SAMPLERS: dict[str, type[Step]] = {
    "none": NoResampling,
    "class_weight": ClassWeight,
    "smote": SMOTE,
    "smotenc": SMOTE,  # In a job, [data] says which columns are categories.
    "smoten": SMOTEN,
    "borderline_smote": BorderlineSMOTE,
    "adasyn": ADASYN,
    "random_over": RandomOverSampler,
    "nearmiss": NearMiss,
    "random_under": RandomUnderSampler,
    "tomek": TomekLinks,
    "enn": EditedNearestNeighbours,
    "smote_tomek": SMOTETomek,
    "smote_enn": SMOTEENN,
}
