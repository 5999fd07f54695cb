"""The balanced ensembles under imbalanced-learn's names, with the parameters that only Python can give."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dimbal.containers.inputs import Inputs
from dimbal.engine import Constant, compute
from dimbal.errors import JobError
from dimbal.library.classifiers import _WithImportances
from dimbal.models.base import Training
from dimbal.models.ensembles.bagging import BalancedBagging, BalancedForest, EasyEnsemble
from dimbal.models.ensembles.base import Ensemble, Setting
from dimbal.models.ensembles.fitted import FittedEnsemble
from dimbal.models.ensembles.members import Member, all_classes
from dimbal.models.ensembles.rusboost import RUSBoost
from dimbal.models.ensembles.self_paced import SelfPaced
from dimbal.parameters import Count, NotNegative, for_positions
from dimbal.sampling.strategy import Strategy
from dimbal.table.block import Block
from dimbal.table.design import Design


class _EnsembleClassifier(_WithImportances, Ensemble):
    """An ensemble that keeps its members.

    Attributes
    ----------
    estimators_ : list
        The fitted members. They take the encoded columns, and give positions in ``classes_``.
    estimators_features_ : list of ndarray
        The encoded columns that each member takes.
    estimator_ : estimator
        An unfitted member.
    n_classes_ : int
        The number of classes.
    """

    _keeps_estimators: ClassVar[bool] = True

    def predict_log_proba(self, X: Any) -> Any:
        """Compute the logarithm of `predict_proba`.

        Parameters
        ----------
        X : array or DataFrame, in memory or Dask
            The features.

        Returns
        -------
        array
            A column for each of ``classes_``. Lazy for Dask input.
        """
        return np.log(self.predict_proba(X))

    async def train(self, training: Training) -> FittedEnsemble:
        fitted = await super().train(training)
        self.estimators_ = [member.estimator for member in fitted.members]
        self.estimators_features_ = [member.columns for member in fitted.members]
        self.estimator_ = self._estimator(0, training.rows.classes)
        self.n_classes_ = len(training.rows.classes)
        return fitted

    def check_parameters(self) -> None:
        super().check_parameters()
        given = self._given
        if given is not None and (not _is_instance_with(given, "predict") or is_regressor(given)):
            raise JobError(
                f"estimator must be a classifier, such as DecisionTreeClassifier(), not {given!r}."
            )

    def _learn_columns(self, inputs: Inputs) -> None:
        super()._learn_columns(inputs)
        strategy = self.sampling_strategy
        self._called_strategy = strategy(inputs.containers["y"].values) if callable(strategy) else strategy
        self._check_strategy(self._called_strategy)

    @property
    def _strategy(self) -> Strategy:
        return self._called_strategy

    @property
    def _given(self) -> Any:
        return getattr(self, "estimator", None)

    @property
    def _dtype(self) -> Any:
        return np.float32 if self._given is None else np.float64

    def _estimator(self, seed: int, classes: Sequence[Any]) -> Any:
        if self._given is None:
            return self._default_estimator(seed)
        return for_positions(_seeded(self._given, seed), classes)

    @property
    def _fitted_members(self) -> Sequence[Member]:
        check_is_fitted(self)
        return self._scorer.fitted.members  # type: ignore[attr-defined]

    def _input_importances(self) -> np.ndarray:
        width = self._scorer.preparation.design.width
        total = np.zeros(width)
        for one in self._fitted_members:
            total += one.weight * np.bincount(one.columns, one.estimator.feature_importances_, width)
        return total / (total.sum() or 1)


class _TakesEstimator(_EnsembleClassifier):
    """An ensemble of any classifier.

    Parameters
    ----------
    estimator : classifier or None
        What each member is a copy of. None is a decision tree of ``max_depth``.
    """

    estimator: Any = field(default=None, kw_only=False)
    if TYPE_CHECKING:  # Each kind declares it, with its own default.
        max_depth: int | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.estimator is not None and self.max_depth != type(self).max_depth:
            raise JobError("max_depth is the depth of the default trees. Set it on estimator instead.")


class _TakesNJobs(_EnsembleClassifier):
    """An ensemble whose counterpart has the parameters of scikit-learn's bagging.

    Parameters
    ----------
    n_jobs : int or None
        Ignored, because Dask decides what runs in parallel.
    verbose : int
        Ignored.
    warm_start : bool
        Only warns, because every fit starts afresh. On the same rows and seed, a larger ensemble begins
        with the members of a smaller one.
    """

    n_jobs: int | None = None
    verbose: int | bool = 0
    warm_start: bool = False

    def _learn_columns(self, inputs: Inputs) -> None:
        if self.warm_start and hasattr(self, "estimators_"):
            warnings.warn("warm_start keeps no members: all are trained again, on these rows.", stacklevel=3)
        super()._learn_columns(inputs)


class _OutOfBag(_TakesNJobs):
    """An ensemble that can score each row with the members that did not train on it.

    Parameters
    ----------
    oob_score : bool
        Whether to compute the out-of-bag attributes. It needs data in memory.

    Attributes
    ----------
    oob_decision_function_ : ndarray
        Each row's probabilities from the members that did not train on it, or NaN if all did.
    oob_score_ : float
        The accuracy of those probabilities, on the rows that have them.
    """

    oob_score: bool = False

    @property
    def _keeps_rows(self) -> bool:
        return self.oob_score

    def _learn_columns(self, inputs: Inputs) -> None:
        super()._learn_columns(inputs)
        for name in "oob_score_", "oob_decision_function_":  # of an earlier fit
            self.__dict__.pop(name, None)
        if self.oob_score and inputs.is_dask:
            raise JobError("oob_score holds a value for each row. With Dask input, use cross_val_predict.")

    async def train(self, training: Training) -> FittedEnsemble:
        fitted = await super().train(training)
        if self.oob_score:
            shared = Constant(fitted.members), training.design
            scored = await compute(
                training.rows.reduce("train-out-of-bag", _out_of_bag, Block.concat, *shared)
            )
            shares = self.oob_decision_function_ = scored.to_numpy()
            is_scored = ~np.isnan(shares[:, 0])
            if not is_scored.all():
                message = (
                    f"Every member trained on {np.sum(~is_scored):,} of the rows, so oob_score_ omits them."
                )
                warnings.warn(message, stacklevel=2)
            self.oob_score_ = float(np.mean((shares.argmax(axis=1) == scored.labels)[is_scored]))
        return fitted


class BalancedRandomForestClassifier(BalancedForest, _OutOfBag):
    """A random forest in which each tree draws equally many rows of each class.

    One pass draws for all the trees, which train side by side, so the data need not fit in memory.

    Parameters
    ----------
    class_weight : "balanced", "balanced_subsample", dict or None
        Weights on top of the draw. ``"balanced"`` makes the classes count the same in all the rows, and
        ``"balanced_subsample"`` in each tree's rows. A dict gives each class's weight.
    monotonic_cst : list of int or None
        For each encoded column, whether the second class's probability must rise with it (1), fall (-1), or
        is free (0).

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import BalancedRandomForestClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = BalancedRandomForestClassifier(n_estimators=10, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape, len(model.estimators_)
    ((200, 2), 10)
    """

    n_estimators: Count = field(default=100, kw_only=False)
    class_weight: Literal["balanced", "balanced_subsample"] | Mapping[Any, NotNegative] | None = None  # type: ignore[assignment]
    monotonic_cst: Sequence[int] | np.ndarray | None = None

    def _default_estimator(self, seed: int) -> Any:
        tree = super()._default_estimator(seed)
        tree.monotonic_cst = self.monotonic_cst
        return tree

    def _arrays(self, rows: Block, setting: Setting, columns: np.ndarray, seed: int) -> tuple[Any, Any, Any]:
        matrix, labels, weights = super()._arrays(rows, setting, columns, seed)
        if self.class_weight == "balanced_subsample":
            totals = np.bincount(labels, weights)
            weights = (1 if weights is None else weights) / np.where(totals > 0, totals, 1)[labels]
        return matrix, labels, weights


class BalancedBaggingClassifier(BalancedBagging, _OutOfBag, _TakesEstimator):
    """Bagging in which each member's sample is balanced.

    One pass draws for all the members, which train side by side, so the data need not fit in memory.

    Parameters
    ----------
    sampler : sampler or None
        Balances each member's sample in place of random undersampling, with this ``sampling_strategy``.
        The whole sample must then fit on one worker.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from dimbal import BalancedBaggingClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = BalancedBaggingClassifier(GaussianNB(), random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape, model.estimators_[0].class_count_
    ((200, 2), array([20., 20.]))
    """

    n_estimators: Count = field(default=10, kw_only=False)
    sampler: Any = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.sampler is not None and not _is_instance_with(self.sampler, "fit_resample"):
            raise JobError(f"sampler must be a sampler, such as SMOTE(), not {self.sampler!r}.")

    def _check_strategy(self, strategy: Strategy) -> None:
        if self.sampler is None:  # A sampler checks its own, which may add rows or clean.
            super()._check_strategy(strategy)

    def _wanted(self, counts: np.ndarray, classes: Sequence[Any]) -> dict[int, int]:
        return super()._wanted(counts, classes) if self.sampler is None else {}

    def _arrays(self, rows: Block, setting: Setting, columns: np.ndarray, seed: int) -> tuple[Any, Any, Any]:
        matrix, labels, weights = super()._arrays(rows, setting, columns, seed)
        if self.sampler is None:
            return matrix, labels, weights
        sampler, classes = _seeded(self.sampler, seed), np.array(setting.classes)
        if "sampling_strategy" in sampler.get_params():
            sampler.set_params(sampling_strategy=self._strategy)
        matrix, named = sampler.fit_resample(matrix, classes[labels])
        if weights is not None and not hasattr(sampler, "sample_indices_"):
            raise JobError(f"{type(sampler).__name__} makes rows that have no weight. Leave out the weights.")
        kept = None if weights is None else weights[sampler.sample_indices_]
        return matrix, np.searchsorted(classes, named), kept


class EasyEnsembleClassifier(EasyEnsemble, _TakesNJobs):
    """AdaBoost, trained on each of several balanced draws.

    One pass draws for all the members, which train side by side, so the data need not fit in memory.

    Parameters
    ----------
    estimator : classifier or None
        What each member is a copy of. None is AdaBoost on 50 stumps.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import EasyEnsembleClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = EasyEnsembleClassifier(n_estimators=5, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape, len(model.estimators_)
    ((200, 2), 5)
    """

    n_estimators: Count = field(default=10, kw_only=False)
    estimator: Any = field(default=None, kw_only=False)

    @property
    def _votes(self) -> bool:
        return self.estimator is None


class RUSBoostClassifier(RUSBoost, _TakesEstimator):
    """AdaBoost with random undersampling before each member.

    Each member takes two passes over the rows, which need not fit in memory.

    Parameters
    ----------
    algorithm : {"deprecated", "SAMME"}
        Ignored. The algorithm is SAMME, as in scikit-learn.

    Attributes
    ----------
    estimator_weights_ : ndarray
        Each member's weight in the vote.
    estimator_errors_ : ndarray
        The weighted share of all the rows that each member got wrong.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import RUSBoostClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = RUSBoostClassifier(n_estimators=5, learning_rate=0.3, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape, model.estimator_weights_.shape
    ((200, 2), (5,))
    """

    algorithm: Literal["deprecated", "SAMME"] = "deprecated"

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.estimator is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            name = type(self.estimator).__name__
            raise JobError(f"Boosting weights the rows, but {name} takes no sample_weight. Choose another.")

    @property
    def estimator_weights_(self) -> np.ndarray:
        return np.array([member.weight for member in self._fitted_members])

    @property
    def estimator_errors_(self) -> np.ndarray:
        return np.array([member.error for member in self._fitted_members])


class SelfPacedEnsembleClassifier(SelfPaced, _TakesEstimator):
    """An ensemble whose later members draw more of the rows that the earlier ones found hard.

    Each member takes two passes over the rows, which need not fit in memory. The method is that of Liu and
    others, "Self-paced Ensemble for Highly Imbalanced Massive Data Classification" (2020).

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from dimbal import SelfPacedEnsembleClassifier
    >>> X, y = make_classification(200, weights=[0.9, 0.1], flip_y=0, random_state=0)
    >>> model = SelfPacedEnsembleClassifier(n_estimators=10, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape, len(model.estimators_)
    ((200, 2), 10)
    """


def _is_instance_with(given: Any, method: str) -> bool:
    return not isinstance(given, type) and hasattr(given, "get_params") and hasattr(given, method)


def _seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy with this seed, also in its parts."""
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(names, seed))


def _out_of_bag(block: Block, members: Sequence[Member], design: Design) -> Block:
    sums = np.zeros((len(block), members[0].n_classes))
    for member in members:
        assert member.rows is not None
        unseen = ~block.among(member.rows)
        sums[unseen] += all_classes(member.scores(block, design))[unseen]
    with np.errstate(invalid="ignore"):
        return Block(sums / sums.sum(axis=1, keepdims=True), block.codes[:, :0], block.labels, block.rows)
