import pandas as pd
import pytest

from stabkit.challenge import figures, paper


def results():
    table = paper.errors()
    ber = table["paper_ber"] + 1
    return table.assign(ber=ber, ber_low=ber - 2, ber_high=ber + 2)


def test_the_menus_narrow_the_figure_and_the_table():
    panel = figures.Browser(
        results(), ["dataset", "features", "model"], figures.errors, ["model", "ber"]
    )
    assert len(panel.parts[1]) == 10
    for name, value in {"dataset": "madelon", "features": "red", "model": "forest"}.items():
        panel.controls[name].value = value
    figure, table = panel.parts
    assert table.to_numpy().tolist() == [["Random forest", 10.5]]
    drawn = {line.get_label(): line.get_xdata().tolist() for line in figure.axes[0].lines}
    assert drawn == {"RED": [10.5], "The paper's test error": [9.5]}


def test_only_combinations_that_were_run_are_offered():
    panel = figures.Browser(results().iloc[:11], ["dataset", "features"], columns=["ber"])
    panel.controls["dataset"].value = "dexter"
    assert [value for _, value in panel.controls["features"].options] == ["all", "sel"]


def test_the_forests_choice_of_features_is_not_called_a_random_forest():
    table = results().iloc[:5].assign(features="forest")
    panel = figures.Browser(table, ["dataset", "features", "model"], columns=["ber"])
    assert ("Forest's choice", "forest") in panel.controls["features"].options
    assert ("Random forest", "forest") in panel.controls["model"].options
    assert panel.first["features"] == "Forest's choice"


@pytest.mark.parametrize(
    ("dataset", "expected"), [("madelon", [[9.5], [9.94]]), ("mine", [[], []])]
)
def test_neals_line_is_drawn_only_where_the_paper_gives_one(dataset, expected):
    table = pd.DataFrame({"features": ["sel", "red"], "depth": 5, "trees": 10, "ber": 20.0})
    figure = figures.depths(table.assign(dataset=dataset))
    levels = [[line.get_ydata()[0] for line in axes.lines[1:]] for axes in figure.axes]
    assert levels == expected
