from stabkit.challenge import paper
from stabkit.plots import challenge as plots
from stabkit.widgets.challenge import browse


def results():
    table = paper.errors()
    ber = table["paper_ber"] + 1
    return table.assign(ber=ber, ber_low=ber - 2, ber_high=ber + 2)


def test_the_menus_narrow_the_figure_and_the_table():
    panel = browse(results(), ["dataset", "features", "model"], plots.errors, ["model", "ber"])
    assert len(panel.parts[1]) == 10
    for name, value in {"dataset": "madelon", "features": "red", "model": "forest"}.items():
        panel.controls[name].value = value
    figure, table = panel.parts
    assert table.to_numpy().tolist() == [["Random forest", 10.5]]
    drawn = {line.get_label(): line.get_xdata().tolist() for line in figure.axes[0].lines}
    assert drawn == {"RED": [10.5], "The paper's test error": [9.5]}


def test_a_combination_that_was_not_run_says_so():
    panel = browse(results().iloc[:11], ["dataset", "features"], columns=["ber"])
    panel.controls["dataset"].value, panel.controls["features"].value = "dexter", "red"
    assert panel.parts == ["This combination was not run."]
