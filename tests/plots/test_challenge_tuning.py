import pandas as pd
import pytest

from stabkit.plots import challenge_tuning as plots


@pytest.mark.parametrize(
    ("dataset", "expected"), [("madelon", [[9.5], [9.94]]), ("mine", [[], []])]
)
def test_neals_line_is_drawn_only_where_the_paper_gives_one(dataset, expected):
    table = pd.DataFrame({"features": ["sel", "red"], "depth": 5, "trees": 10, "ber": 20.0})
    figure = plots.depths(table.assign(dataset=dataset))
    levels = [[line.get_ydata()[0] for line in axes.lines[1:]] for axes in figure.axes]
    assert levels == expected
