import datetime as dt

import pytest

from dimbal.errors import JobError
from dimbal.selection.candidates import candidates_of

NONE, LOGISTIC = {"kind": "none"}, {"kind": "logistic"}


def names(samplers=(NONE,), models=(LOGISTIC,)):
    return [one.name for one in candidates_of(samplers, models)]


def test_every_sampler_meets_every_model_at_every_grid_point():
    smote = {"kind": "smote", "k_neighbors": 3, "grid": {"sampling_strategy": [0.1, "auto", 0.1]}}
    found = candidates_of([NONE, smote], [{"kind": "logistic", "grid": {"C": [0.5, 2]}}, {"kind": "tree"}])
    assert [one.name for one in found] == [
        "none+logistic[C=0.5]",
        "none+logistic[C=2]",
        "none+tree",
        "smote+logistic[sampling_strategy=0.1,C=0.5]",
        "smote+logistic[sampling_strategy=0.1,C=2]",
        "smote+tree[sampling_strategy=0.1]",
        "smote+logistic[sampling_strategy=auto,C=0.5]",
        "smote+logistic[sampling_strategy=auto,C=2]",
        "smote+tree[sampling_strategy=auto]",
    ]
    [step] = found[4].sampler.built.steps
    assert (step.k_neighbors, step.sampling_strategy, found[4].model.built.C) == (3, 0.1, 2)
    assert found[4].family == "smote+logistic"
    assert [one.name for one in found if not one.is_searched] == ["none+tree"]


def test_each_link_of_a_chain_has_its_own_grid():
    under = {"kind": "random_under", "grid": {"sampling_strategy": [0.5, 1.0]}}
    found = candidates_of(
        [{"kind": "smote", "grid": {"sampling_strategy": [0.2]}, "then": [under]}], [LOGISTIC]
    )
    assert (
        found[1].name
        == "smote-random_under+logistic[sampling_strategy=0.2,random_under.sampling_strategy=1.0]"
    )
    assert [[step.sampling_strategy for step in one.sampler.built.steps] for one in found] == [
        [0.2, 0.5],
        [0.2, 1],
    ]
    assert len(set(names([{"kind": "smote", "then": [under, under]}]))) == 4


def test_a_parameter_inside_a_table_can_be_searched():
    entry = {"kind": "smote_enn", "enn": {"kind_sel": "mode"}, "grid": {"enn": {"n_neighbors": [1, 5]}}}
    found = candidates_of([entry], [LOGISTIC])
    assert found[0].name == "smote_enn+logistic[enn.n_neighbors=1]"
    cleaners = [one.sampler.built.steps[0].enn for one in found]
    assert [(enn.kind_sel, enn.n_neighbors) for enn in cleaners] == [("mode", 1), ("mode", 5)]


def test_two_of_a_kind_are_told_apart():
    samplers = [
        {"kind": "nearmiss"},
        {"kind": "nearmiss", "version": 2},
        {"kind": "nearmiss", "name": "mine"},
    ]
    assert names(samplers) == ["nearmiss+logistic", "nearmiss(version=2)+logistic", "mine+logistic"]


@pytest.mark.parametrize(
    ("samplers", "message"),
    [
        ([{"kind": "smot"}], "Did you mean 'smote'"),
        ([{"kind": "smote", "grid": {"k_neighbours": [3]}}], "Did you mean 'k_neighbors'"),
        ([{"kind": "smote", "grid": {"k_neighbors": [3, 0]}}], "k_neighbors=0"),
        ([{"kind": "smote", "k_neighbors": 3, "grid": {"k_neighbors": [5]}}], "both fixed and under grid"),
        (
            [{"kind": "smote_enn", "enn": 3, "grid": {"enn": {"n_neighbors": [5]}}}],
            "both fixed and under grid",
        ),
        ([{"kind": "smote"}, {"kind": "smote", "k_neighbors": dt.date(2027, 1, 31)}], "cannot take"),
        ([NONE, NONE], "listed twice"),
        ([{"kind": "smote", "grid": {key: list(range(1000)) for key in "abc"}}], "1,000,000,000 candidates"),
    ],
)
def test_bad_entries_are_refused(samplers, message):
    with pytest.raises(JobError, match=message):
        names(samplers)


def test_a_balanced_ensemble_is_no_baseline():
    found = candidates_of([NONE, {"kind": "class_weight"}], [LOGISTIC, {"kind": "balanced_forest"}])
    assert [one.balancing for one in found] == ["none", "resampling", "class_weight", "resampling"]
