"""Static models, held to model2vec, sentence-transformers, scikit-learn and a browser."""

import gzip
import json
import shutil

import numpy as np
import pytest
from support import models, needs
from support.books import SMALL, chromium, overflows, reading, serve_library, visit
from support.cli import tokengraft as command

import tokengraft
from tokengraft._static.folder import StaticModel
from tokengraft._static.report import OURS, RANDOM, Distillation

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("distill")]
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
QUICK = {"dimensions": 16, "teacher_tokens": 20_000}


@pytest.fixture(scope="module")
def teacher(base, tmp_path_factory):
    models.sentence_encoder(base("xlm-r"), folder := tmp_path_factory.mktemp("secret-teacher"))
    return folder


@pytest.fixture(scope="module")
def made(corpus, tmp_path_factory):
    return models.train("wordpiece", None, corpus, tmp_path_factory.mktemp("run"), max_length=16)


def test_both_libraries_give_the_same_vectors_and_cut_no_text(made, teacher, tmp_path):
    pairs = [(" ".join(line.split()[:3]), line) for line in dict.fromkeys(models.RUSSIAN[:30])]
    pairs = list(dict(pairs).items())
    (tmp_path / "ru.jsonl").write_text("\n".join(json.dumps({"query": q, "pos": p}) for q, p in pairs))
    result = tokengraft.distill(
        made, teacher=teacher, out=tmp_path / "a", retrieval_data=tmp_path / "ru.jsonl", **QUICK
    )
    long = " ".join(models.ENGLISH)
    texts = [*models.RUSSIAN[:3], "a 👍 [SEP] b", long, long + " " + " ".join(models.RUSSIAN)]
    first = needs.module("model2vec").StaticModel.from_pretrained(result.folder)
    second = needs.module("sentence_transformers").SentenceTransformer(str(result.folder))
    vectors = StaticModel.read(result.folder).vectors(texts)
    assert np.allclose(first.encode(texts), vectors, atol=1e-3) and np.allclose(
        second.encode(texts), vectors, atol=1e-3
    )
    assert vectors[-1] @ vectors[-2] < 0.99
    queries, passages = (first.encode(list(side)) for side in zip(*pairs, strict=True))
    wanted = needs.module("sklearn.metrics").ndcg_score(np.eye(len(pairs)), queries @ passages.T, k=10)
    assert result.mean(OURS, "retrieval") == pytest.approx(100 * wanted)
    assert not any(b"secret" in path.read_bytes() for path in result.folder.iterdir())


def test_a_stopped_run_resumes_to_the_same_bytes(made, teacher, tmp_path, monkeypatch):
    from tokengraft._static import teacher as module

    def distilled(name):
        settings = QUICK | {"out": tmp_path / name, "cache_dir": tmp_path / f"{name}-cache"}
        return (tokengraft.distill(made, teacher=teacher, **settings).folder / "model.safetensors").read_bytes()

    def save(*arguments):
        calls.append(1)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return real(*arguments)

    real, calls, stop = module.Teacher._save, [], 0
    monkeypatch.setattr(module, "_PART", 500)
    monkeypatch.setattr(module.Teacher, "_save", save)
    whole, parts = distilled("whole"), len(calls)
    calls, stop = [], 4
    with pytest.raises(KeyboardInterrupt):
        distilled("resumed")
    assert distilled("resumed") == whole and len(calls) == parts + 1


def test_a_wrong_teacher_or_too_little_text_is_refused(made, teacher, base, tmp_path):
    (tmp_path / "en.txt").write_text("\n".join(models.ENGLISH[:20]))
    for parameters, message in (
        ({}, "No teacher is named"),
        ({"teacher": base("gpt2")}, "no sentence encoder: it is a language model"),
        ({"teacher": base("bert")}, "no sentence encoder: .* no modules.json"),
        ({"teacher": teacher, "dimensions": 256}, "has only 32 dimensions"),
        ({"teacher": teacher, "data": tmp_path / "en.txt", "languages": "en"}, "at least 1,000 different phrases"),
        ({"teacher": teacher, "teacher_tokens": 100}, "teacher_tokens=100 has room for"),
    ):
        with pytest.raises(tokengraft.InputError, match=message):
            tokengraft.distill(made, out=tmp_path / "out", **QUICK | parameters)
    assert not (tmp_path / "out").exists()


def test_a_real_teacher_teaches_translations(tmp_path):
    needs.hub_tokenizer(MINILM)
    data = needs.shared_data()
    for name, source in (
        ("train/de", "train/de"),
        ("train/en", "train/en/reference"),
        ("dev/de",) * 2,
        ("dev/en",) * 2,
    ):
        (path := tmp_path / f"{name}.txt").parent.mkdir(exist_ok=True)
        with gzip.open(data / f"{source}.txt.gz") as file:
            path.write_bytes(b"".join(file.readlines()[: 6000 if "train" in name else 100]))
    run = tokengraft.train(
        "balanced", data=tmp_path / "train", vocab_size=4000, english_core_size=2000, out=tmp_path / "run"
    )
    result = tokengraft.distill(run, teacher=MINILM, teacher_tokens=50_000, eval_data=tmp_path / "dev")
    assert result.mean(OURS, "translations") > result.mean(RANDOM, "translations") + 15
    assert "is better than word overlap at matching translations" in result.verdict()


def test_word_lists_give_a_model_and_a_search_page_that_ranks_as_python_does(teacher, corpus, tmp_path):
    settings = [f"--set={name}={value}" for name, value in (SMALL | QUICK | {"teacher": teacher}).items()]
    printed = command("run", "demo", "--out", run := tmp_path / "run", *settings).stdout
    result = Distillation(run / "static", json.loads((run / "static" / "distillation.json").read_bytes()))
    assert result.verdict() in printed and "word lists alone" in printed
    shutil.unpack_archive(run / "book" / "downloads" / "static.zip", tmp_path)
    model = needs.module("model2vec").StaticModel.from_pretrained(tmp_path / "static")
    own = [*models.ENGLISH[:12], '<img src=x onerror="window.ran=1">']

    with chromium() as browser, reading(browser, width=390) as page:
        requests, loaded = serve_library(page), []
        page.on("request", lambda request: loaded.append(request.url))
        visit(page, run / "book" / "09_static_model.html")
        assert "word overlap" in page.inner_text("article") and "secret" not in page.content()
        visit(page, run / "book" / "search-lines.html")
        assert not requests and not [url for url in loaded if "data/search" in url]
        page.get_by_role("button", name="Start").click()
        assert "same ids as Python" in page.locator(".tg-status.tg-passed").inner_text(timeout=60_000)
        before = len(loaded)
        page.get_by_label("Query").fill("Brazil won the match 2-1.")
        assert page.locator(".tg-hits bdi").first.inner_text() == "Brazil won the match 2-1."
        page.get_by_label("Your own lines").fill("\n".join(own))
        for query in ("heavy rain", "भारी बारिश", own[-1]):
            page.get_by_label("Query").fill(query)
            cosines = dict(zip(own, model.encode(own) @ model.encode(query), strict=True))
            shown = [cosines[line] for line in page.locator(".tg-hits bdi").all_text_contents()]
            assert shown == pytest.approx(sorted(cosines.values(), reverse=True)[:10], abs=0.01)  # int8 rounds
        assert len(loaded) == before and page.evaluate("window.ran") is None and not overflows(page)
