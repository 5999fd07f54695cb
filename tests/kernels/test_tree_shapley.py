from itertools import permutations

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from dimbal.kernels.tree_shapley import FlatTree, TreeSum


def expected_value(tree, row, known, node=0):
    if tree.left[node] < 0:
        return tree.value[node]
    children = tree.left[node], tree.right[node]
    if tree.feature[node] in known:
        goes_right = np.float32(row[tree.feature[node]]) > tree.threshold[node]
        return expected_value(tree, row, known, children[int(goes_right)])
    return (
        sum(tree.weight[one] * expected_value(tree, row, known, one) for one in children) / tree.weight[node]
    )


def by_definition(trees, row):
    orders, values = list(permutations(range(len(row)))), np.zeros(len(row))
    for order in orders:
        sums = [sum(expected_value(tree, row, order[:n]) for tree in trees) for n in range(len(row) + 1)]
        values[list(order)] += np.diff(sums)
    return values / len(orders), sums[0]


@pytest.mark.parametrize("depth", [1, 3, 9])
def test_the_values_are_the_mean_gain_over_every_order(depth):
    rng = np.random.default_rng(depth)
    X = rng.normal(size=(300, 4)).round(1)
    forest = RandomForestClassifier(2, max_depth=depth, random_state=0).fit(X, X[:, 0] * X[:, 1] > X[:, 2])
    trees = [
        FlatTree(
            t.children_left,
            t.children_right,
            t.feature,
            t.threshold,
            t.weighted_n_node_samples,
            t.value[:, 0, 1],
        )
        for t in (one.tree_ for one in forest.estimators_)
    ]
    trees.append(FlatTree(*np.array([[-1], [-1], [0]]), *np.array([[0], [5], [0.25]])))  # a lone leaf
    values, mean = TreeSum.of(trees).shapley_values(X)
    np.testing.assert_allclose(values.sum(axis=1) + mean, 2 * forest.predict_proba(X)[:, 1] + 0.25)
    for row in (0, 299):
        expected, baseline = by_definition(trees, X[row])
        np.testing.assert_allclose([*values[row], mean], [*expected, baseline], atol=1e-12)
