"""The compiled ranking against Python's own sort."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stabkit.ranking import ranking


@given(st.lists(st.integers(-2, 2), min_size=1, max_size=40), st.none() | st.integers(0, 41))
def test_the_best_few_are_the_head_of_the_whole_ranking(scores, count):
    tie_breaks = np.random.default_rng(0).random(len(scores))
    wanted = sorted(range(len(scores)), key=lambda column: (-scores[column], tie_breaks[column]))
    assert ranking(np.array(scores), tie_breaks, count).tolist() == wanted[:count]


def test_each_row_of_any_shape_is_ranked_on_its_own():
    random = np.random.default_rng(0)
    scores = random.integers(-3, 3, size=(200, 2, 3)).astype(np.float32).T
    tie_breaks = random.permutation(200)
    wanted = np.lexsort((np.broadcast_to(tie_breaks, scores.shape), -scores))
    assert np.array_equal(ranking(scores, tie_breaks, 25), wanted[..., :25])
