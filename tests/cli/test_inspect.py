import json

import pytest

from stabkit.cli import main

TABLE = "id;y;g;site;zero\nS1;a;1,5;ü;0\nS2;a;NA;v;0\nS3;b;3,5;ü;0\nS4;B;4,5;v;0\nS5;b;5,5;v;0\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "my data.csv").write_text(TABLE, encoding="utf-8")
    return str(tmp_path / "my data.csv")


def test_json_says_what_was_read(path, capsys):
    assert main(["inspect", path, "--label", "y", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["samples"], found["features"], found["missing"]) == (5, 2, 1)
    assert found["classes"] == {"a": 2, "b": 3}
    assert (found["feature_names"], found["categorical"]) == (["g", "site"], ["site"])


def test_the_summary_says_what_was_dropped_and_assumed(path, capsys):
    assert main(["inspect", path, "--label", "y", "--drop", "site", "--drop", "S5"]) == 0
    printed = capsys.readouterr().out
    for fact in ("'a' 2, 'b' 2", "decimal comma", "'site', 'S5'", "constant feature ('zero')"):
        assert fact in printed


def test_a_refusal_is_one_line_on_standard_error(path, capsys):
    assert main(["inspect", path]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert "--label" in printed.err
