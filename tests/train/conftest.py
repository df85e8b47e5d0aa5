import itertools

import pytest
from support.text import write_made_up

import tokengraft

SMALL = {
    "bekko-v1": {"vocab_size": 1500, "english_core_size": 500},
    "balanced": {"vocab_size": 2500, "english_core_size": 700},
    "hindi-bpe": {"vocab_size": 1000},
    "kazakh-bpe": {"vocab_size": 1500},
    "extend": {"new_tokens": 300},
}


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_made_up(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    return write_made_up(tmp_path_factory.mktemp("dev"), lines=60, seed=1)


@pytest.fixture
def train(corpus, tmp_path):
    """Train a bundled recipe at a small size, each time into a new folder, with one cache for the test."""
    folders = (tmp_path / f"run{number}" for number in itertools.count())

    def train(recipe, **settings):
        usual = {"data": corpus, "cache_dir": tmp_path / "cache", "out": next(folders), **SMALL[recipe]}
        return tokengraft.train(recipe, **usual | settings)

    return train
