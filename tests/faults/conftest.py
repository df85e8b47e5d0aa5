import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.faults import TRAIN, Victim, finish, outputs, prepare


@dataclass(frozen=True)
class Story:
    """A folder with an earlier tokenizer and no cache, and what an undisturbed TRAIN does there."""

    start: Path
    old: dict
    new: dict
    points: list[str]


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story")
    start = prepare(folder / "start")
    finish(start, [*TRAIN, "--vocab-size", "800"])
    shutil.rmtree(start / "cache")
    undisturbed = shutil.copytree(start, folder / "undisturbed")
    run = Victim(undisturbed, TRAIN)
    assert run.wait() == 0, run.output
    assert outputs(start) != outputs(undisturbed)
    return Story(start, outputs(start), outputs(undisturbed), run.points)


@pytest.fixture
def root(story, tmp_path):
    return shutil.copytree(story.start, tmp_path / "root")
