import os

import pytest
from hypothesis import HealthCheck, settings
from support.books import private_jupyter

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

if os.environ.get(
    "PYTEST_XDIST_WORKER"
):  # the threads of torch and llama.cpp spin while another worker has the core
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("OMP_THREAD_LIMIT", "1")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    """Keep tests out of the user's own tokengraft cache, and leave the Hub's cache where it is."""
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    os.environ.setdefault("HF_HOME", os.path.expanduser(f"{cache}/huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("user-cache"))


@pytest.fixture(autouse=True, scope="session")
def _private_jupyter(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in private_jupyter(tmp_path_factory.mktemp("jupyter")).items():
            patch.setenv(name, value)
        yield
