"""Caches and output folders that other runs, other files or decay have got at."""

import pytest
from support.faults import TRAIN, Victim, finish, leftovers, outputs, paused
from support.packing import files

import tokengraft

PACK = ["pack", "out", "--data", "text", "--set", "block_size=32", "--cache-dir", "cache", "--out", "packed"]
DAMAGE = {
    "a flipped bit": lambda data: (
        data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]
    ),
    "cut short": lambda data: data[: len(data) // 2],
    "deleted": None,
}


def refused(root, arguments, capsys):
    with pytest.raises(SystemExit) as exit:
        finish(root, arguments)
    assert exit.value.code == 2
    return capsys.readouterr().err


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("records", [False, True], ids=["content", "records"])
def test_damaged_files_of_every_step_are_rebuilt(root, story, damage, records):
    finish(root, TRAIN)
    finish(root, PACK)
    packed = files(root / "packed")
    victims = [path for path in root.glob("cache/*/*/*") if (path.name == "entry.json") == records]
    assert {path.parts[-3] for path in victims} == {"store", "count", "learn", "select", "tokens"}
    before = {path: path.read_bytes() for path in victims}
    for path, data in before.items():
        path.write_bytes(DAMAGE[damage](data)) if DAMAGE[damage] else path.unlink()
    finish(root, TRAIN)
    finish(root, PACK)
    assert outputs(root) == story.new
    assert files(root / "packed") == packed
    assert {path: path.read_bytes() for path in victims} == before


def test_two_runs_share_a_cache(root, story):
    """The second needs the very entry that the first is building, so it has to wait."""
    with paused(root, TRAIN, "os.rename cache/learn/KEY 1"):
        second = Victim(root, [*TRAIN, "--out", "second"])
        second.wait_for("open cache/learn/KEY.lock 2")
    assert second.wait() == 0, second.output
    assert outputs(root) == outputs(root, "second/tokenizer") == story.new
    assert leftovers(root) == []


def test_a_second_run_into_one_folder_is_refused(root, story, capsys):
    with paused(root, TRAIN, "os.rename cache/count/KEY 1"):
        assert "Another run" in refused(root, [*TRAIN, "--vocab-size", "700"], capsys)
    assert outputs(root) == story.new


@pytest.mark.slow
def test_two_runs_share_an_output_dir(root, story):
    finish(root, [*TRAIN, "--output-dir", "model", "--vocab-size", "700"])
    first = [*TRAIN, "--output-dir", "model", "--vocab-size", "800"]
    with paused(root, first, "open .model.partial/.tokengraft-pending 1"):
        second = Victim(root, [*TRAIN, "--out", "second", "--output-dir", "model"])
        second.wait_for("open .model.lock 2")
    assert second.wait() == 0, second.output
    assert outputs(root, "model") == story.new


def test_the_closing_lines_leave_a_later_runs_tokenizer_alone(root, story, monkeypatch, capsys):
    train = tokengraft.train

    def overtaken(recipe, **parameters):
        first = train(recipe, **parameters)
        train(recipe, out="second", output_dir="model")
        return first

    monkeypatch.setattr(tokengraft, "train", overtaken)
    finish(root, [*TRAIN, "--output-dir", "model", "--vocab-size", "800"])
    assert "is no longer the one that" in capsys.readouterr().out
    assert outputs(root, "model") == story.new


@pytest.mark.parametrize("option", ["--out", "--output-dir"])
def test_other_files_are_kept(root, story, option):
    mine = dict.fromkeys(("notes.txt", "core/notes.txt", "tokenizer/model.safetensors", "data/a.txt"), b"mine")
    for name, content in mine.items():
        (root / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "mine" / name).write_bytes(content)
    for size in ("800", "900"):
        finish(root, [*TRAIN, option, "mine", "--vocab-size", size])
    assert files(root / "mine").items() >= mine.items()
    tokenizer = root / ("mine/tokenizer" if option == "--out" else "mine") / "tokenizer.json"
    assert tokenizer.read_bytes() == story.new["tokenizer.json"]


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ([*TRAIN, "--out", "mine"], "params.yml"),
        ([*TRAIN, "--out", "mine"], "tokenizer"),
        ([*TRAIN, "--out", "mine"], "tokenizer/tokenizer.json"),
        ([*TRAIN, "--out", "mine"], "corpus/manifest.json"),
        ([*TRAIN, "--output-dir", "mine"], "tokenizer_config.json"),
        ([*PACK, "--out", "mine"], "README.md"),
        ([*PACK, "--out", "mine"], "data/train-00000.parquet"),
    ],
)
def test_a_file_in_the_way_is_refused(root, capsys, arguments, name):
    (root / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
    (root / "mine" / name).write_bytes(b"mine")
    assert f"mine/{name}" in refused(root, arguments, capsys)
    assert files(root / "mine") == {name: b"mine"}


def test_packing_into_a_tokenizer_folder_is_refused(root, story, capsys):
    assert "another kind" in refused(root, [*PACK, "--out", "out/tokenizer"], capsys)
    assert outputs(root) == story.old


def test_a_tokenizer_does_not_replace_a_dataset(root, capsys):
    finish(root, PACK)
    before = files(root / "packed")
    assert "another kind" in refused(root, [*TRAIN, "--output-dir", "packed"], capsys)
    assert files(root / "packed") == before
