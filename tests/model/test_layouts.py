"""Adapted folders, held to what transformers, sentence-transformers and model2vec compute from them."""

import json
import shutil

import numpy as np
import pytest
from support import models, needs
from support.cli import tokengraft as command
from support.text import write_lines

import tokengraft
from tokengraft._cli.outcome import model_outcome
from tokengraft._model.report import Adaptation
from tokengraft._support.markup import sentence_html

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("model")]
LOADERS = {"bert": "MaskedLM", "xlm-r": "MaskedLM", "gpt2": "CausalLM", "llama": "CausalLM", "t5": "Seq2SeqLM"}


def adapt(run, model, out, **parameters):
    return tokengraft.adapt(run, model=model, out=out, **{"tune_tokens": 0} | parameters)


def load(layout, folder):
    library = needs.module("transformers")
    loader = getattr(library, f"AutoModelFor{LOADERS[layout]}")
    model, problems = loader.from_pretrained(folder, output_loading_info=True, dtype="float32")
    assert not any(problems.values()), problems
    return model.requires_grad_(False), library.AutoTokenizer.from_pretrained(folder)


def outputs(model, ids):
    ids = needs.module("torch").tensor([ids])
    extra = {"labels": ids} if model.config.is_encoder_decoder else {}
    found = model(input_ids=ids, output_hidden_states=True, **extra)
    return (found.decoder_hidden_states if extra else found.hidden_states)[-1][0].numpy(), found.logits[0].numpy()


@pytest.mark.parametrize("job", ["extend", "trim"])
@pytest.mark.parametrize("layout", models.LAYOUTS)
def test_a_line_that_is_split_as_before_gives_the_same_states(layout, job, base, run, tmp_path):
    adapted = adapt(run(layout, job), base(layout), tmp_path, tune_tokens=1000, tune="rows")
    (old, old_tokenizer), (new, tokenizer) = load(layout, base(layout)), load(layout, tmp_path)
    assert new.config.vocab_size == len(tokenizer) == len(new.get_output_embeddings().weight)
    for role in ("bos", "eos", "pad"):
        assert getattr(new.config, f"{role}_token_id", None) == getattr(tokenizer, f"{role}_token_id")
    if new.can_generate():
        assert new.generation_config.eos_token_id == tokenizer.eos_token_id
    before, after = old_tokenizer.get_vocab(), tokenizer.get_vocab()
    old_ids, new_ids = np.array([(before[token], after[token]) for token in after if token in before]).T
    texts = [" ".join(line.split()[:words]) for line in models.ENGLISH[8:20] for words in (1, 3, 50)]
    same = [text for text in texts if old_tokenizer.tokenize(text) == tokenizer.tokenize(text)]
    assert len(same) > 5
    for text in same:
        wanted, found = outputs(old, old_tokenizer.encode(text)), outputs(new, tokenizer.encode(text))
        assert (wanted[0] == found[0]).all()
        assert np.allclose(wanted[1][:, old_ids], found[1][:, new_ids], atol=1e-5)
    assert (tmp_path / "LICENSE").read_text() == "Carried over."
    assert adapted.record["files_left_out"] == ["pytorch_model.bin"]
    assert 0 < adapted.record["tuning"]["tokens"] <= 1000


def untuned_and_tuned(made, folder, tuned, **parameters):
    """Each model's figures, by language."""
    settings = {"untuned": {"tune_tokens": 0}, "tuned": tuned}
    adapted = (tokengraft.adapt(made, out=folder / name, **parameters, **settings[name]) for name in settings)
    return [each.record["languages"] for each in adapted]


@pytest.mark.parametrize("layout", ["gpt2", "llama"])
def test_tuning_helps_a_language_model_and_keeps_its_english(layout, base, run, tmp_path):
    write_lines(text := tmp_path / "held-out", {"en": models.ENGLISH[:60], "ru": models.RUSSIAN[:60]})
    untuned, (english, russian) = untuned_and_tuned(
        run(layout, "extend"), tmp_path, {}, model=base(layout), eval_data=text
    )
    assert russian["bits_per_byte"] < 0.96 * untuned[1]["bits_per_byte"]
    assert english["bits_per_byte"] < 1.02 * english["base_bits_per_byte"]


def test_tuning_helps_a_real_encoder(tmp_path):
    """A random encoder's vector is mostly its positions, which no row can restore, so this needs a trained one."""
    needs.hub_tokenizer(name := "sentence-transformers/all-MiniLM-L6-v2")
    data = needs.shared_data()
    made = tokengraft.train(
        "extend", model=name, data=data / "train" / "de.txt.gz", new_tokens=30, out=tmp_path / "run"
    )
    [untuned], [tuned] = untuned_and_tuned(
        made, tmp_path, {"tune_tokens": 10_000}, eval_data=data / "dev" / "de.txt.gz"
    )
    assert 1 - tuned["changed_cosine"] < 0.7 * (1 - untuned["changed_cosine"])


def test_bits_per_byte_are_the_loss_of_transformers(base, run, tmp_path):
    row = adapt(run("llama", "extend"), base("llama"), tmp_path).record["languages"][1]
    for folder, figure in ((base("llama"), "base_bits_per_byte"), (tmp_path, "bits_per_byte")):
        model, tokenizer = load("llama", folder)
        lines = [tokenizer(line, return_tensors="pt").input_ids for line in models.RUSSIAN[:8]]
        nats = sum(model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in lines)
        assert row[figure] == pytest.approx(nats / np.log(2) / len("".join(models.RUSSIAN[:8]).encode()), rel=1e-4)


@pytest.mark.parametrize("layout", ["gpt2", "bert"])
def test_interrupted_tuning_resumes_to_the_same_bytes(layout, base, run, tmp_path, monkeypatch):
    from tokengraft._model import matching, next_token, tuning

    def tuned(name):
        folder = adapt(
            run(layout, "extend"),
            base(layout),
            tmp_path / name,
            tune_tokens=2000,
            cache_dir=str(tmp_path / f"{name}-cache"),
        ).folder
        return (folder / "model.safetensors").read_bytes()

    def loss(self, step):
        steps.append(step)
        if len(steps) == stop:
            raise KeyboardInterrupt
        return real(self, step)

    objective = next_token.NextToken if layout == "gpt2" else matching.Matching
    real, steps, stop = objective.loss, [], 0
    monkeypatch.setattr(tuning, "SAVE_SECONDS", 0)
    monkeypatch.setattr(objective, "loss", loss)
    whole, count = tuned("whole"), len(steps)
    steps, stop = [], 3
    with pytest.raises(KeyboardInterrupt):
        tuned("resumed")
    assert not (tmp_path / "resumed").exists()
    assert tuned("resumed") == whole
    assert len(steps) == count + 1
    assert tuned("resumed") == whole and len(steps) == count + 1  # from the cache


def test_a_tokenizer_from_nothing_keeps_shared_rows_and_the_positions(base, corpus, tmp_path):
    """XLM-R counts positions from the padding id, which moves."""
    made = models.train("wordpiece", None, corpus, tmp_path / "run", pad_token="<pad>")
    adapt(made, base("xlm-r"), tmp_path := tmp_path / "model")
    (old, old_tokenizer), (new, tokenizer) = load("xlm-r", base("xlm-r")), load("xlm-r", tmp_path)
    assert old.config.pad_token_id != new.config.pad_token_id == tokenizer.pad_token_id
    before = old_tokenizer.convert_tokens_to_ids(["<s>", "▁the", "s", "</s>"])
    after = tokenizer.convert_tokens_to_ids(["[CLS]", "the", "##s", "[SEP]"])
    assert (outputs(old, before)[0] == outputs(new, after)[0]).all()


def test_sentence_transformers_loads_it_and_agrees_with_the_report(base, run, tmp_path):
    library = needs.module("sentence_transformers")
    old = models.sentence_encoder(base("bert"), tmp_path / "base")
    pairs = [(" ".join(line.split()[:4]), line) for line in models.RUSSIAN[:30]]
    (tmp_path / "ru.jsonl").write_text("\n".join(json.dumps({"query": q, "pos": p}) for q, p in pairs))
    adapted = adapt(
        run("bert", "extend"), tmp_path / "base", tmp_path / "new", retrieval_data=str(tmp_path / "ru.jsonl")
    )
    new, row = library.SentenceTransformer(str(tmp_path / "new")), adapted.record["languages"][1]
    cosines = new.similarity_pairwise(*(model.encode(models.RUSSIAN[:8]) for model in (old, new)))
    assert 1 - row["cosine"] == pytest.approx(1 - cosines.mean().item(), abs=1e-6)
    scores = new.similarity(*(new.encode(list(texts)) for texts in zip(*pairs, strict=True))).numpy()
    ndcg = needs.module("sklearn.metrics").ndcg_score(np.eye(len(pairs)), scores, k=10)
    assert row["ndcg_at_10"] == pytest.approx(100 * ndcg, abs=0.01)


def test_a_static_model_keeps_the_direction_of_each_line(base, run, tmp_path):
    library, random = needs.module("model2vec"), np.random.default_rng(0)
    tokenizer = needs.module("tokenizers").Tokenizer.from_file(str(base("gpt2") / "tokenizer.json"))
    size = tokenizer.get_vocab_size()
    old = library.StaticModel(
        random.normal(size=(size, 8)), tokenizer, weights=random.random(size), normalize=True
    )
    old.save_pretrained(tmp_path / "base")
    adapted = adapt(run("gpt2", "extend"), tmp_path / "base", tmp_path / "new")
    new, row = library.StaticModel.from_pretrained(tmp_path / "new"), adapted.record["languages"][1]
    assert np.allclose(new.encode(models.RUSSIAN), old.encode(models.RUSSIAN), atol=1e-4)
    assert row["tokens"] < row["base_tokens"] and row["cosine"] == pytest.approx(1)


def test_a_models_own_code_is_never_run(base, run, tmp_path):
    folder = shutil.copytree(base("gpt2"), tmp_path / "base")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "not measured" in adapt(run("gpt2", "extend"), folder, tmp_path / "new").verdict()
    with pytest.raises(tokengraft.RunError, match="never run"):
        adapt(run("gpt2", "extend"), folder, tmp_path / "new", tune_tokens=500)
    assert not (tmp_path / "ran").exists()


def test_the_notebook_writes_the_runs_model(base, corpus, tmp_path):
    made = models.train("extend", base("gpt2"), corpus, tmp_path / "run")
    parameters = {"out": str(made.out), "model": str(base("gpt2")), "tune_tokens": 1000}
    notebook = needs.module("papermill").execute_notebook(
        needs.REPO / "notebooks" / "08_model.ipynb", tmp_path / "done.ipynb", parameters, progress_bar=False
    )
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.output_type == "stream"]
    shown = " ".join(output.data.get("text/plain", "") for output in outputs)
    assert (
        "40 are new and tuned" in shown
        and "After:" in shown
        and "Bits per byte" in shown
        and "still falling" in shown
    )
    assert "ok     model/ was made from this tokenizer" in command("verify", made.out).stdout
    command("book", made.out)
    verdict = Adaptation(made.out, json.loads((made.out / "model" / "adaptation.json").read_bytes())).verdict()
    for page in ("index.html", "08_model.html"):
        assert sentence_html(verdict) in (made.out / "book" / page).read_text(encoding="utf-8")
    said = model_outcome(tokengraft.load(made.out))
    assert (said[0], said[-1]) == (verdict.replace("`", ""), f"Model: {made.out / 'model'}")
