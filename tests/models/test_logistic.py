from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp
from sklearn.linear_model import LogisticRegression

from dimbal.engine import run, together
from dimbal.events import listening
from dimbal.kernels.logistic import derivatives
from dimbal.models.logistic import Logistic
from dimbal.models.scores import against_the_rest
from dimbal.table.design import Design
from tests.models.fitting import Counting, block_of, clusters, fit, training_on


def repeated(copies, numbers, labels, codes=None, weight=None, block_rows=700):
    """A larger table with the same optimum: each row's weight is divided among its copies."""
    weight = (np.ones(len(labels)) if weight is None else weight) / copies
    *data, weight = (
        None if part is None else np.repeat(part, copies, 0) for part in (numbers, labels, codes, weight)
    )
    return training_on(*data, block_rows=block_rows * copies, weight=weight)


@pytest.fixture(params=[1, 25], ids=["in one task", "in passes"])
def fit_copies(request):
    return lambda model, *data, **options: run(
        model.train(repeated(request.param, *data, **options)), Counting()
    )


def optimum(numbers, labels, weights=None, **settings):
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10, max_iter=500, **settings)
    return peer.fit(numbers.astype(float), labels, weights)


def slow_derivatives(rows, labels, weights, coefficients):
    margins = rows @ coefficients.T
    skipped = int(len(coefficients) == 1)
    logs = log_softmax(np.pad(margins, ((0, 0), (skipped, 0))), axis=1)
    gradient, hessian = 0, 0
    for row, label, weight, chances in zip(rows, labels, weights, np.exp(logs), strict=True):
        gradient += weight * np.outer((chances - np.eye(len(chances))[label])[skipped:], row)
        spread = (np.diag(chances) - np.outer(chances, chances))[skipped:, skipped:]
        hessian += weight * np.kron(spread, np.outer(row, row))
    return -weights @ logs[np.arange(len(labels)), labels], gradient, hessian


@pytest.mark.parametrize(
    ("n_rows", "width", "outputs"), [(1, 1, 1), (1003, 29, 1), (702, 5, 4), (37, 300, 1)]
)
@pytest.mark.parametrize("steepness", [0.3, 30])
def test_kernel_matches_the_formulas(n_rows, width, outputs, steepness):
    random = np.random.default_rng(0)
    matrix, centre = random.normal(size=(n_rows, width)).astype(np.float32), random.normal(size=width)
    labels, weights = random.integers(max(2, outputs), size=n_rows), random.random(n_rows)
    scale, coefficients = random.random(width), steepness * random.normal(size=(outputs, width + 1))
    rows = np.column_stack([(matrix - centre) * scale, np.ones(n_rows)])
    fill = matrix[0].astype(float)
    matrix[0] = np.nan
    spread_out, positions = np.repeat(matrix, 2, axis=0), np.arange(1, 2 * n_rows, 2)
    found = derivatives(spread_out, positions, labels, weights, fill, centre, scale, coefficients, 1.0)
    for ours, expected in zip(found, slow_derivatives(rows, labels, weights, coefficients), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("n_numeric", "outputs", "drop_first"), [(3, 1, False), (0, 1, True), (2, 4, True)])
def test_categories_give_what_their_one_hot_columns_would(n_numeric, outputs, drop_first):
    random, design = np.random.default_rng(0), Design(n_numeric, (1, 4, 30), drop_first)
    labels, codes = random.integers(max(2, outputs), size=501), random.integers([2, 5, 31], size=(501, 3))
    block = block_of(random.normal(size=(501, n_numeric)), labels, codes.astype(np.int32))
    centre, scale = random.random((2, design.width))
    model = centre, centre, scale, random.normal(size=(outputs, design.width + 1)), 0.5
    at = np.arange(501), labels, random.random(501), *model
    found = derivatives(block.to_numpy(), *at, design.one_hot(block))
    for ours, expected in zip(found, derivatives(design.matrix(block), *at), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-9)


def test_a_sampled_hessian_is_close_and_keeps_a_rare_column():
    numbers, labels, _ = clusters(40_000)
    numbers[:, 3] = np.arange(len(labels)) % 8000 == 7
    means = numbers.mean(0, float)
    at = (
        numbers,
        np.arange(len(labels)),
        labels,
        np.ones(len(labels)),
        means,
        means,
        1 / numbers.std(0, float),
    )
    exact, sampled = (derivatives(*at, np.array([[1, -1, 0, 0, 0.5]]), share) for share in (1.0, 0.1))
    np.testing.assert_array_equal(sampled[1], exact[1])
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(exact[2], sampled[2])), 1, atol=0.1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [0.01, 100.0])
def test_reaches_scikit_learns_optimum(fit_copies, n_classes, C):
    numbers, labels, codes = clusters(4000, n_classes)
    weights = np.random.default_rng(0).exponential(size=len(labels))
    fitted = fit_copies(Logistic(C=C), numbers, labels, codes, weight=weights)
    peer = optimum(fitted.design.matrix(block_of(numbers, labels, codes)), labels, weights, C=C)
    np.testing.assert_allclose(fitted.coef, peer.coef_, atol=1e-3)
    np.testing.assert_allclose(
        fitted.intercept - fitted.intercept.mean() * (n_classes > 2), peer.intercept_, atol=1e-3
    )


def test_offsets_scales_constants_and_copies_do_not_move_the_optimum(fit_copies):
    numbers, labels, _ = clusters(3000)
    plain = np.column_stack([numbers * [1e5, 1, 1e-4, 1], numbers[:, 1], np.zeros(len(labels))])
    shifted = plain + np.array([1e9, 1e8, 0, -1e6, 5, 1e7 + 0.1])
    scores = fit_copies(Logistic(), shifted, labels).log_odds(block_of(shifted, labels))
    np.testing.assert_allclose(scores[:, 0], optimum(plain, labels).decision_function(plain), atol=1e-3)


@pytest.mark.parametrize("C", [1.0, 1e4])
def test_separable_classes(fit_copies, C):
    numbers, labels, _ = clusters(3000, gap=12)
    fitted = fit_copies(Logistic(C=C), numbers, labels)
    np.testing.assert_allclose(fitted.coef, optimum(numbers, labels, C=C).coef_, atol=1e-2)


def test_wide_data_reaches_the_optimum(fit_copies):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(2000, 300)) * random.uniform(0.1, 10, 300) + 50
    labels = (numbers[:, :5].sum(axis=1) + random.logistic(0, 10, 2000) > 255).astype(int)
    fitted = fit_copies(Logistic(), numbers, labels)
    np.testing.assert_allclose(fitted.coef, optimum(numbers, labels).coef_, atol=1e-3)


def test_far_outliers_in_wide_data_leave_the_loss_at_its_least():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(30_000, 70))
    labels = (numbers[:, 0] + random.logistic(size=len(numbers)) > 4).astype(int)
    numbers[:, 1:9] /= abs(random.normal(size=(len(numbers), 8)))  # as z-scores from two earlier rows are
    numbers /= numbers.std(axis=0)
    fitted = run(Logistic().train(training_on(numbers, labels, block_rows=10_000)), Counting())

    def loss(coef, intercept):
        margins = (numbers @ coef[0] + intercept) * (1 - 2 * labels)
        return np.logaddexp(0, margins).sum() + (coef**2).sum() / 2

    peer = optimum(numbers, labels)
    assert loss(fitted.coef, fitted.intercept) == pytest.approx(loss(peer.coef_, peer.intercept_), rel=1e-5)


@pytest.mark.parametrize(("n_rows", "most_rounds"), [(5000, 1), (200_000, 4)])
def test_fits_share_a_few_rounds(n_rows, most_rounds):
    training, backend = training_on(*clusters(n_rows)[:2], block_rows=20_000), Counting()
    run(together(Logistic(C=C).train(training) for C in (0.1, 1.0, 10.0)), backend)
    assert 1 <= len(backend.requests) <= most_rounds


@pytest.mark.parametrize("order", ["shuffled", "by label", "drifting"])
def test_most_blocks_are_read_only_once_or_twice(order):
    numbers, labels, _ = clusters(100_000, gap=1)
    keys = {"shuffled": np.zeros(len(labels)), "by label": labels, "drifting": numbers[:, 1]}[order]
    numbers, labels = (array[np.argsort(keys, kind="stable")] for array in (numbers, labels))
    training, reads = repeated(20, numbers, labels, block_rows=2500), Counter()

    def counted(block):
        reads[block.rows[0]] += 1
        return block

    fitted = run(Logistic().train(replace(training, rows=training.rows.map(counted))), Counting())
    np.testing.assert_allclose(fitted.coef, optimum(numbers, labels).coef_, atol=2e-3)
    assert np.median(list(reads.values())) <= (3 if order == "drifting" else 2)


def test_a_rare_flag_is_fitted_though_it_hardly_moves_the_loss():
    numbers, labels, _ = clusters(100_000, gap=1)
    flagged = np.argsort(numbers[:, 1])[:6]  # rows that look the least positive
    numbers[:, 3], labels[flagged] = 0, [1, 1, 1, 0, 0, 0]
    numbers[flagged, 3] = 1
    fitted = run(Logistic(C=100.0).train(repeated(20, numbers, labels, block_rows=2500)), Counting())
    np.testing.assert_allclose(fitted.coef, optimum(numbers, labels, C=100.0).coef_, atol=0.1)


def test_stopping_before_the_optimum_is_reported():
    events = []
    with listening(events.append):
        fit(Logistic(max_iter=2), *clusters())
    assert "Raise max_iter" in events[0]["message"]


def test_log_odds_against_the_rest_stay_exact_when_nearly_certain():
    margins = np.array([[0.0, 1, 2], [5000, 0, -3], [1, 1, 1], [40, 39, -900]])
    rest = np.column_stack([logsumexp(np.delete(margins, k, axis=1), axis=1) for k in range(3)])
    np.testing.assert_allclose(against_the_rest(margins), margins - rest)
