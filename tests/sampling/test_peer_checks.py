"""imbalanced-learn's own checks for samplers. docs/migration.md lists those that fail on purpose."""

import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator

from dimbal.library.samplers import Resampler

DIFFERENCES = {("SMOTEENN", "check_samplers_string"), ("SMOTEENN", "check_samplers_nan")}


def checks():
    for built in Resampler.__subclasses__():
        sampler = built(random_state=0) if "random_state" in built().get_params() else built()
        for own, check in estimator_checks_generator(sampler):
            names = built.__name__, check.func.__name__
            marks = [pytest.mark.xfail(strict=True, raises=AssertionError)] * (names in DIFFERENCES)
            yield pytest.param(own, check, id="-".join(names), marks=marks)


@pytest.mark.parametrize(("sampler", "check"), list(checks()))
def test_check(sampler, check):
    check(sampler)
