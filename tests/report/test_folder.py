import json
from pathlib import Path

import pytest

from stabkit import StabkitError
from stabkit.report import folder


def report(**texts):
    contents = {f"{name}.html": text.encode() for name, text in texts.items()}
    listed = {name: folder.digest(content) for name, content in contents.items()}
    manifest = json.dumps({"versions": {"stabkit": "0"}, "files": listed})
    return contents | {folder.MANIFEST: manifest.encode()}


def pages(path):
    return {file.stem: file.read_text() for file in path.glob("*.html")}


def test_a_new_report_replaces_the_old_one_and_nothing_else(tmp_path):
    folder.publish(tmp_path, report(index="old", stale="old", annotated="old"))
    (tmp_path / "mine.html").write_text("mine")
    (tmp_path / "annotated.html").write_text("my notes")
    folder.publish(tmp_path, report(index="new"))
    assert pages(tmp_path) == {"index": "new", "mine": "mine", "annotated": "my notes"}


@pytest.mark.parametrize("name", ["index.html", "manifest.json"])
def test_a_file_of_the_users_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text('{"files": {"index.html": ""}}')
    with pytest.raises(StabkitError, match=f"{name} is not from a stabkit report.*--out"):
        folder.publish(tmp_path, report(index="new"))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_manifest_cannot_have_files_outside_its_folder_deleted(tmp_path):
    out = tmp_path / "out"
    folder.publish(out, report(index="old", **{"../beside": "text"}))
    folder.publish(out, report(index="new"))
    assert pages(tmp_path) == {"beside": "text"}


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(StabkitError, match=r"as .*out is a file"):
        folder.require_room(tmp_path / "out" / "deeper", [])


def test_a_full_disk_leaves_the_old_report_whole(tmp_path, monkeypatch):
    folder.publish(tmp_path, report(index="old", second="old"))
    write = Path.write_bytes

    def until_full(path, content):
        if content == b"too much":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    with pytest.raises(OSError, match="No space"):
        folder.publish(tmp_path, report(index="new", second="too much"))
    assert pages(tmp_path) == {"index": "old", "second": "old"}
    assert len(list(tmp_path.iterdir())) == 3
