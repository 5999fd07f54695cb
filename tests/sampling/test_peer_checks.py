"""imbalanced-learn's own checks for samplers. docs/migration.md lists those that fail on purpose."""

import pytest
from imblearn.utils.estimator_checks import estimator_checks_generator

import dimbal
from tests.sampling.every import every_sampler

DIFFERENCES = {("SMOTEENN", "check_samplers_string"), ("SMOTEENN", "check_samplers_nan")}


def checks():
    for name, sampler in (every_sampler() | {"FunctionSampler": dimbal.FunctionSampler()}).items():
        if "random_state" in sampler.get_params():
            sampler.set_params(random_state=0)
        for own, check in estimator_checks_generator(sampler):
            names = name, check.func.__name__
            marks = [pytest.mark.xfail(strict=True, raises=AssertionError)] * (names in DIFFERENCES)
            yield pytest.param(own, check, id="-".join(names), marks=marks)


@pytest.mark.parametrize(("sampler", "check"), list(checks()))
def test_check(sampler, check):
    check(sampler)
