import pytest
from support import exports


@pytest.fixture(autouse=True)
def _no_tiktoken_cache(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


@pytest.fixture(scope="session")
def original():
    return exports.train_sentencepiece()


@pytest.fixture(scope="session")
def llama(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return exports.saved(folder, exports.llama_style(original), chat_template=exports.CHAT_TEMPLATE)


@pytest.fixture(scope="session")
def gpt(tmp_path_factory):
    return exports.saved(tmp_path_factory.mktemp("gpt"), exports.byte_bpe(), chat_template=exports.CHAT_TEMPLATE)


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return exports.saved(tmp_path_factory.mktemp("bert"), exports.wordpiece())
