import pytest
from support import needs
from support.books import snapshot

from tokengraft._commands.init import init
from tokengraft._support.assets import ASSETS, asset_folder
from tokengraft._support.errors import InputError


def test_a_new_project_is_the_one_that_runs_use(tmp_path, monkeypatch):
    init(tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    assert [asset_folder(name) for name in ASSETS] == [tmp_path / "new" / name for name in ASSETS]
    for name in ("notebooks/01_corpus.ipynb", "book/_static/charts.js", "params/demo.yml"):
        assert (tmp_path / "new" / name).read_bytes() == (needs.REPO / name).read_bytes()


def test_a_second_init_restores_what_is_missing(tmp_path):
    init(tmp_path)
    before = snapshot(tmp_path)
    (tmp_path / "book" / "_toc.yml").unlink()
    init(tmp_path)
    assert snapshot(tmp_path) == before


def test_an_edited_file_stops_it_before_anything_is_written(tmp_path):
    (tmp_path / "params").mkdir()
    (tmp_path / "params" / "demo.yml").write_text("vocab_size: 5")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r"demo\.yml exists"):
        init(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_file_is_no_project_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot use"):
        init(tmp_path / "file")
