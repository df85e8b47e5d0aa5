import pytest
from support.books import SMALL_FLAGS, chromium
from support.cli import tokengraft


def pytest_itemcollected(item):
    """Tests that share a costly run go to one worker."""
    for name in {"small_run", "gallery"}.intersection(item.fixturenames):
        item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(scope="session")
def small_run(tmp_path_factory, _private_cache, _private_jupyter):
    """A whole run of a small recipe, started in an empty folder: its run folder and the finished process."""
    folder = tmp_path_factory.mktemp("small")
    return folder / "my run", tokengraft("run", "demo", "--out", "my run", *SMALL_FLAGS, cwd=folder)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started
