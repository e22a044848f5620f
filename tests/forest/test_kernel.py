"""The kernel against the naive forest, tree for tree."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from stabkit.forest import IMPORTANCES
from stabkit.forest.bootstrap import Structure
from stabkit.forest.columns import RankedMatrix
from stabkit.forest.ensemble import Forest, Recipe
from stabkit.forest.tree import LEAF
from tests.forest.naive import NaiveForest


def awkward_table(seed, n, p, n_classes):
    """Continuous, tied, categorical, constant and repeated columns, with gaps."""
    random = np.random.default_rng(seed)
    kinds = random.integers(5, size=p)
    X = random.normal(size=(n, p))
    X[:, kinds == 1] = X[:, kinds == 1].round()
    X[:, kinds == 2] = random.integers(5, size=(n, p))[:, kinds == 2]
    X[:, kinds == 3] = random.random((n, p))[:, kinds == 3] < 0.1
    X[:, kinds == 4] = X[:, [0]]
    X[random.random((n, p)) < random.choice([0, 0.15])] = np.nan
    # With no classes, a measurement: in quarters, which add up exactly.
    y = random.integers(n_classes, size=n) if n_classes else random.integers(-9, 9, size=n) / 4
    return X, y, kinds == 2


def forests(X, y, categorical, mtry, depth, seed, importances=IMPORTANCES):
    train = np.arange(3, len(y))
    test = np.arange(3)
    matrix = RankedMatrix.of(X, categorical, 0 if y.dtype.kind == "f" else int(y.max()) + 1)
    fast = Forest(matrix, y, Recipe(mtry, depth, importances), seed, train, test)
    return fast, NaiveForest(X, y, categorical, train, mtry, depth, seed)


def outline(nodes, response, index=0):
    node = nodes[index]
    if node["feature"] != LEAF:
        children = (outline(nodes, response, node["left"] + side) for side in (0, 1))
        return int(node["feature"]), *children
    if response.numeric:
        return pytest.approx(response.low + response.step * node["mean"])
    return int(node["label"])


def naive_outline(node):
    return (node.cut.feature, *map(naive_outline, node.children)) if node.cut else node.label


seeds = st.integers(0, 2**31)
depths = st.sampled_from([None, 1, 2])
classes = st.integers(2, 4)


@settings(max_examples=60)
@given(seeds, st.integers(5, 24), st.integers(1, 36), classes, depths, st.floats(0, 1.5))
def test_trees_votes_and_importances_match_the_naive_forest(seed, n, p, n_classes, depth, share):
    X, y, categorical = awkward_table(seed, n, p, n_classes)
    mtry = int(np.clip(share * p, 1, p))
    fast, slow = forests(X, y, categorical, mtry, depth, seed)
    votes = np.zeros((3, y.max() + 1))
    credits = []
    for number in range(2):
        tree = slow.tree(number)
        nodes = fast.grow_and_keep(number, number + 1).nodes
        assert outline(nodes, fast.response) == naive_outline(tree)
        votes[range(3), [tree.predict(row) for row in slow.X[:3]]] += 1
        credit = slow.importances(number)
        credits.append([credit[name] for name in IMPORTANCES[:3]])
    assert (fast.votes[:3] == votes).all()
    assert fast.sums[:3] == pytest.approx(np.sum(credits, axis=0), abs=1e-6)
    assert fast.squares[:3] == pytest.approx(np.square(credits).sum(axis=0), abs=1e-6)


@settings(max_examples=60)
@given(seeds, st.integers(9, 30), st.integers(1, 36), depths, st.floats(0, 1.5))
def test_regression_trees_match_the_naive_forest(seed, n, p, depth, share):
    X, y, categorical = awkward_table(seed, n, p, 0)
    fast, slow = forests(X, y, categorical, int(np.clip(share * p, 1, p)), depth, seed)
    trees = [slow.tree(0), slow.tree(1)]
    credits = [slow.importances(0), slow.importances(1)]
    for number, tree in enumerate(trees):
        nodes = fast.grow_and_keep(number, number + 1).nodes
        assert outline(nodes, fast.response) == naive_outline(tree)
    votes = np.array([[tree.predict(row) for row in slow.X[:3]] for tree in trees])
    expected = np.c_[votes.mean(axis=0), votes.var(axis=0)]
    assert fast.response.shares(fast.votes[:3]) == pytest.approx(expected, abs=1e-9)
    credits = np.array([[credit[name] for name in IMPORTANCES[:3]] for credit in credits])
    assert fast.sums[:3] == pytest.approx(credits.sum(axis=0), abs=1e-5)
    assert fast.squares[:3] == pytest.approx(np.square(credits).sum(axis=0), rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(("levels", "mtry"), [(3, 5), (3, 20), (12, 5), (12, 20)])
def test_counting_few_levels_grows_the_naive_tree(n_classes, levels, mtry):
    X = np.random.default_rng(0).integers(levels, size=(200, 20)).astype(float)
    fast, slow = forests(X, awkward_table(0, 200, 1, n_classes)[1], np.zeros(20, bool), mtry, 3, 0)
    assert outline(fast.grow_and_keep(0, 1).nodes, fast.response) == naive_outline(slow.tree(0))


@pytest.mark.parametrize("mtry", [3, 18])
def test_packed_genotypes_beside_measurements_send_every_row_the_naive_way(mtry):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(90, 3)), random.integers(4, size=(90, 21))]
    X[random.random(X.shape) < 0.02] = np.nan
    fast, slow = forests(X, random.integers(2, size=90), np.zeros(24, bool), mtry, None, 0)
    tree = slow.tree(0)
    assert outline(fast.grow_and_keep(0, 1).nodes, fast.response) == naive_outline(tree)
    assert list(fast.votes[:3].argmax(axis=1)) == [tree.predict(row) for row in slow.X[:3]]
    assert fast.sums[0] == pytest.approx(slow.importances(0)["permutation"])
    assert fast.sums[0, :3].any()
    assert fast.sums[0, 3:].any()


def test_out_of_bag_rows_may_go_down_a_deep_tree_in_batches():
    X, y, categorical = awkward_table(0, 120, 6, 2)
    whole, batched = (forests(X, y, categorical, 2, None, 0)[0] for _ in range(2))
    batched._work = batched._work._replace(journeys=batched._work.journeys[:60])
    for forest in (whole, batched):
        forest.grow(0, 5)
    assert whole.sums[0].all()
    assert (batched.sums == whole.sums).all()


@settings(max_examples=90)
@given(
    seeds, st.integers(6, 24), st.integers(2, 7), st.just(0) | classes, depths, st.integers(1, 7)
)
def test_expected_credit_is_the_gini_gain_averaged_over_every_draw(seed, n, p, k, depth, mtry):
    X, y, categorical = awkward_table(seed, n, p, k)
    fast, slow = forests(X, y, categorical, min(mtry, p), depth, seed, IMPORTANCES[3:])
    fast.grow(0, 1)
    assert fast.sums == pytest.approx(slow.enumerated_credit(0), abs=1e-5)


def test_expected_credit_is_exact_across_blocks_of_lanes():
    fast, slow = forests(*awkward_table(3, 20, 37, 3), 2, None, 3, IMPORTANCES[3:])
    fast.grow(0, 1)
    assert fast.sums == pytest.approx(slow.enumerated_credit(0), abs=1e-6)


@settings(max_examples=60)
@given(seeds, st.integers(6, 300), st.integers(2, 40), st.floats(0.02, 0.5), st.booleans())
def test_pivots_give_the_sorts_expected_credit_to_the_last_bit(seed, n, p, rare, categories):
    X, _, categorical = awkward_table(seed, n, p, 2)
    y = (np.random.default_rng(seed).random(n) < rare).astype(int)
    y[3:5] = 0, 1
    matrix = RankedMatrix.of(X, categorical & categories, 2)
    # The gain out of bag makes every node sort.
    by_pivots, by_sort = (
        Forest(matrix, y, Recipe(importances=names), seed)
        for names in (["expected"], ["expected", "expected-oob"])
    )
    by_pivots.grow(0, 3)
    by_sort.grow(0, 3)
    assert (by_pivots.sums[0] == by_sort.sums[0]).all()


def test_expected_credit_and_gini_importance_have_the_same_mean():
    fast, _ = forests(*awkward_table(1, 40, 20, 3), 4, None, 0, ["gini", "expected"])
    fast.grow(0, size := 20_000)
    gini, expected = fast.sums / size
    assert (np.abs(gini - expected) <= 4 * np.sqrt(fast.squares[0]) / size + 1e-6).all()
    assert fast.squares[1].sum() < fast.squares[0].sum()


@pytest.mark.parametrize("mtry", [5, 40])
@pytest.mark.parametrize("importance", IMPORTANCES)
def test_an_importance_changes_no_vote_and_no_other_importance(importance, mtry):
    table = awkward_table(0, 60, 40, 3)
    alone, together = (forests(*table, mtry, None, 7, x)[0] for x in ([importance], IMPORTANCES))
    alone.grow(0, 40)
    together.grow(0, 15)
    together.grow(15, 40)
    assert (alone.votes == together.votes).all()
    assert (alone.sums[0] == together.sums[IMPORTANCES.index(importance)]).all()


@pytest.mark.parametrize("n", [65, 130, 700])
def test_the_best_cut_is_found_in_nodes_of_any_size(n):
    fast, slow = forests(*awkward_table(n, n, 3, 2), 3, 1, 0)
    root = fast.grow_and_keep(0, 1).nodes[0]
    assert root["gain"] == pytest.approx(float(slow.tree(0).cut.gain), rel=1e-6)


def test_rows_too_many_for_short_keys_still_find_the_true_cut():
    X = np.random.default_rng(0).random((9000, 2))
    y = (X[:, 1] > 0.9).astype(int)
    matrix = RankedMatrix.of(X, np.zeros(2, bool), 2)
    forest = Forest(matrix, y, Recipe(2), 0)
    nodes = forest.grow_and_keep(0, 1).nodes
    assert matrix.key_type(forest.response) == np.uint32
    assert (len(nodes), nodes[0]["feature"]) == (3, 1)
    assert nodes[0]["threshold"] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("mtry", [5, 10])
def test_copies_of_a_column_win_equally_often(mtry):
    random = np.random.default_rng(0)
    X = np.tile(random.normal(size=(30, 1)), 10)
    y = random.integers(2, size=30)
    fast, _ = forests(X, y, np.zeros(10, bool), mtry, 1, 0, ["count"])
    fast.grow(0, 10_000)
    assert fast.sums[0] / 10_000 == pytest.approx(0.1, abs=0.012)


def test_a_sparse_matrix_ranks_as_its_dense_twin():
    X, _, categorical = awkward_table(2, 30, 20, 2)
    dense, thin = (RankedMatrix.of(m, categorical, 2) for m in (X, sparse.csr_array(X)))
    assert (dense.ranks == thin.ranks).all()
    assert (dense.values == thin.values).all()


def bags(codes, structure, count=200):
    """(trees, rows): whether each tree left each row out."""
    X = np.random.default_rng(0).normal(size=(len(codes), 3))
    matrix = RankedMatrix.of(X, np.zeros(3, bool), 2)
    forest = Forest(matrix, codes, Recipe(structure=structure), 0)
    heard = [np.zeros(len(codes))]
    for number in range(count):
        forest.grow(number, number + 1)
        heard.append(forest.votes.sum(axis=1))
    return np.diff(heard, axis=0) > 0


def test_a_group_is_in_the_bag_or_out_of_it_whole():
    out = bags(np.arange(30) // 15, Structure(groups=np.arange(30) // 3)).reshape(-1, 10, 3)
    assert (out.all(axis=2) == out.any(axis=2)).all()
    assert out.mean() == pytest.approx(0.9**10, abs=0.03)


def test_a_balanced_bootstrap_draws_as_many_of_each_class_as_the_rarest_has():
    out = bags((np.arange(50) < 10).astype(int), Structure(balance=True))
    assert out[:, :10].mean() == pytest.approx((9 / 10) ** 10, abs=0.03)
    assert out[:, 10:].mean() == pytest.approx((39 / 40) ** 10, abs=0.02)


def test_a_stratum_with_one_class_teaches_no_tree():
    out = bags(np.r_[np.zeros(20, int), np.arange(20) % 2], Structure(strata=np.arange(40) // 20))
    assert out[:, :20].all()
    assert out[:, 20:].mean() == pytest.approx(0.9**10, abs=0.03)
