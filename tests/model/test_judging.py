"""Each kind of model is judged as its users run it, and keeps what belongs to it."""

import json
import shutil

import numpy as np
import pytest
from support import models, needs

import tokengraft
from tokengraft._model.checkpoint import open_checkpoint
from tokengraft._tokenizer import load_tokenizer

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("model")]
LAYERS = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
HELD_OUT = models.ENGLISH[:8]


def saved(name, layout, folder, config=None, **settings):
    """A tiny model of this class, with weights large enough for its answers to depend on the text."""
    library, (tokenizer, ids) = needs.module("transformers"), models.save_tokenizer(layout, folder)
    needs.module("torch").manual_seed(0)
    given = {key: ids.get(key) for key in ("bos_token_id", "eos_token_id", "pad_token_id")}
    given |= LAYERS | {"vocab_size": tokenizer.get_vocab_size(), "initializer_range": 0.5} | settings
    kind = getattr(library, name)
    kind((config or kind.config_class)(**given)).save_pretrained(folder)
    return folder


def trimmed(base, corpus, tmp_path, **parameters):
    settings = {"model": base, "base_tokenizer": base, "new_tokens": None, "keep_tokens": 380, "tune_tokens": 0}
    return tokengraft.adapt(models.train("trim", base, corpus, tmp_path / "run", **settings | parameters))


@pytest.mark.parametrize(
    ("name", "task", "word"),
    [
        ("BertForSequenceClassification", "text-classification", "labels"),
        ("BertForTokenClassification", "token-classification", "entities"),
    ],
)
def test_agreement_is_that_of_the_pipeline(name, task, word, corpus, tmp_path):
    base = saved(name, "bert", tmp_path / "base", id2label={0: "B-Y", 1: "B-X", 2: "I-X"})
    adapted, options = (
        trimmed(base, corpus, tmp_path),
        {"aggregation_strategy": "simple"} if "token" in task else {},
    )
    before, after = (
        [
            found["label"] if "label" in found else [line[x["start"] : x["end"]].strip() for x in found]
            for line, found in zip(HELD_OUT, model(HELD_OUT), strict=True)
        ]
        for model in (
            needs.module("transformers").pipeline(task, str(x), **options) for x in (base, adapted.folder)
        )
    )
    agreement = np.mean([old == new for old, new in zip(before, after, strict=True)])
    assert adapted.record["languages"][0]["agreement"] == agreement < 1
    assert "got worse in English" in adapted.verdict() and word in adapted.verdict()
    assert adapted.cases and not {case["text"] for case in adapted.record["cases"]} & set(HELD_OUT)


def test_a_reranker_scores_pairs(corpus, tmp_path):
    base = saved("BertForSequenceClassification", "bert", tmp_path / "base", num_labels=1)
    queries = [" ".join(line.split()[:3]) for line in HELD_OUT]
    queries = [f"{query} {HELD_OUT[0].split()[0]}" for query in queries]
    passages = [f"{line} {HELD_OUT[0].split()[0]}" for line in HELD_OUT]  # so that BM25 finds them all
    pairs = [json.dumps({"query": query, "pos": line}) for query, line in zip(queries, passages, strict=True)]
    (tmp_path / "en.jsonl").write_text("\n".join(pairs))
    adapted = trimmed(base, corpus, tmp_path, retrieval_data=tmp_path / "en.jsonl")
    for folder, figure in ((base, "base_ndcg_at_10"), (adapted.folder, "ndcg_at_10")):
        model, same = needs.module("sentence_transformers").CrossEncoder(str(folder)), lambda scores: scores
        scores = [model.predict([(query, line) for line in passages], activation_fn=same) for query in queries]
        wanted = needs.module("sklearn.metrics").ndcg_score(np.eye(8), np.array(scores), k=10)
        assert adapted.record["languages"][0][figure] == pytest.approx(100 * wanted)


def test_prompts_keep_their_tokens_and_are_used_in_measuring(corpus, tmp_path):
    library, bare = needs.module("sentence_transformers"), saved("BertModel", "bert", tmp_path / "bare")
    tokenizer = load_tokenizer(bare)
    prompt = next(token for token in reversed(tokenizer.tokens) if token.isascii() and token.isalpha()) + " "
    old = models.sentence_encoder(bare, tmp_path / "base", prompts={"query": prompt})
    adapted = trimmed(tmp_path / "base", corpus, tmp_path)
    new = library.SentenceTransformer(str(adapted.folder))
    assert new.tokenizer.tokenize(prompt) == [prompt.strip()]
    cosines = new.similarity_pairwise(old.encode_query(HELD_OUT), new.encode_query(HELD_OUT))
    assert adapted.record["languages"][0]["cosine"] == pytest.approx(cosines.mean().item(), abs=1e-5)


def test_a_sparse_encoder_is_judged_on_its_output_and_gets_its_new_dimension(corpus, tmp_path):
    library = needs.module("sentence_transformers")
    old = library.SparseEncoder(str(saved("BertForMaskedLM", "bert", tmp_path / "bare")))
    old.encode("a")
    old.save(str(tmp_path / "base"), create_model_card=False)
    adapted = trimmed(tmp_path / "base", corpus, tmp_path)
    new = library.SparseEncoder(str(adapted.folder))
    assert new.get_embedding_dimension() == new.encode(HELD_OUT).shape[1] == 380
    assert adapted.record["kind"] == "sparse encoder" and 0 < adapted.record["languages"][0]["cosine"] < 0.95


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("GraniteForCausalLM", {"logits_scaling": 8.0}),
        ("CohereForCausalLM", {"logit_scale": 0.25}),
        ("Gemma2ForCausalLM", {"final_logit_softcapping": 2.0, "head_dim": 16, "num_key_value_heads": 2}),
    ],
)
def test_tuning_sees_the_logits_that_the_model_gives(name, settings, tmp_path):
    from tokengraft._model.network import Network

    network = Network(open_checkpoint(str(saved(name, "llama", tmp_path, **settings))))
    batch = network.batch(HELD_OUT[:1])
    bare = network.model.get_output_embeddings()(network.states(batch))
    own = network.model(batch.ids).logits
    assert np.allclose(network.finish(bare), own, atol=1e-3) and not np.allclose(bare, own, atol=0.1)


def test_a_multimodal_model_is_a_language_model_and_keeps_its_templates(corpus, tmp_path):
    library, folder = needs.module("transformers"), tmp_path / "base"
    size = models.save_tokenizer("llama", folder)[0].get_vocab_size()
    text, vision = (
        library.LlamaConfig(vocab_size=size, **LAYERS),
        library.CLIPVisionConfig(**LAYERS, image_size=32),
    )
    config = library.LlavaConfig(text_config=text, vision_config=vision, image_token_id=3)
    library.LlavaForConditionalGeneration(config).save_pretrained(folder)
    (folder / "additional_chat_templates").mkdir()
    templates = {"chat_template.jinja": "{{ messages[0].content }}", "additional_chat_templates/rag.jinja": "rag"}
    for name, template in templates.items():
        (folder / name).write_text(template)
    adapted = tokengraft.adapt(models.train("extend", folder, corpus, tmp_path / "run"), tune_tokens=1000)
    assert adapted.record["kind"] == "language model" and "bits_per_byte" in adapted.record["languages"][0]
    assert {name: (adapted.folder / name).read_text() for name in templates} == templates
    model = library.LlavaForConditionalGeneration.from_pretrained(adapted.folder)
    assert len(model.get_output_embeddings().weight) == size + 40


def test_a_sentence_encoder_keeps_its_length_limit_with_a_new_tokenizer(base, corpus, tmp_path):
    models.sentence_encoder(base("xlm-r"), tmp_path / "base", max_seq_length=128)
    made = models.train("wordpiece", None, corpus, tmp_path / "run", pad_token="<pad>")
    folder = tokengraft.adapt(made, model=tmp_path / "base", tune_tokens=0).folder
    model = needs.module("sentence_transformers").SentenceTransformer(str(folder))
    assert model.max_seq_length == 128 and model.encode(" ".join(models.ENGLISH)).shape == (32,)


def test_a_tokenizer_from_a_word_list_is_tuned_on_given_text(base, corpus, tmp_path):
    words = sorted({word for word in models.RUSSIAN[9].split() if word.isalpha()})
    made = tokengraft.train("extend", model=base("gpt2"), required_tokens=words, sources=[], out=tmp_path / "run")
    with pytest.raises(tokengraft.InputError, match="Give some with --data"):
        tokengraft.adapt(made)
    assert tokengraft.adapt(made, data=corpus / "train", tune_tokens=1000).record["tuning"]["tokens"] > 500


def test_auto_takes_a_size_that_leaves_the_model_no_worse(corpus, tmp_path):
    models.sentence_encoder(
        saved("BertModel", "bert", tmp_path / "bare", initializer_range=0.02), tmp_path / "base"
    )
    adapted = trimmed(tmp_path / "base", corpus, tmp_path, keep_tokens="auto", tune_tokens="auto")
    assert adapted.record["rows"] < adapted.record["base_rows"] and not adapted.worse()


def test_a_repair_is_kept_only_if_it_gains(corpus, tmp_path):
    models.sentence_encoder(
        saved("BertModel", "bert", tmp_path / "bare", initializer_range=0.02), tmp_path / "base"
    )
    plain = trimmed(tmp_path / "base", corpus, tmp_path)
    weights = (plain.folder / "model.safetensors").read_bytes()
    repaired = tokengraft.adapt(tmp_path / "run", tune_tokens=20_000)
    before, after = (sum(row["cosine"] for row in x.record["languages"]) for x in (plain, repaired))
    is_kept = bool(repaired.record["tuning"])
    assert is_kept == (after > before) == ((repaired.folder / "model.safetensors").read_bytes() != weights)
    assert after >= before


def test_a_model_too_large_for_this_machine_is_refused_before_any_work(base, corpus, tmp_path, monkeypatch):
    psutil = needs.module("psutil")
    with monkeypatch.context() as patch:
        patch.setattr("tokengraft._model.plan._MOST_HOURS", 0)
        with pytest.raises(tokengraft.InputError, match=r"would take.*tune_tokens=0"):
            models.train("extend", base("gpt2"), corpus, tmp_path / "run", model=base("gpt2"))
    monkeypatch.setattr(psutil, "virtual_memory", lambda own=psutil.virtual_memory(): own._replace(available=1000))  # noqa: B008
    with pytest.raises(tokengraft.InputError, match=r"GB of memory.*smaller model"):
        models.train("extend", base("gpt2"), corpus, tmp_path / "run", model=base("gpt2"))
    assert not (tmp_path / "run" / "tokenizer").exists()


def test_the_card_is_its_own_and_its_example_runs(base, run, tmp_path):
    folder = shutil.copytree(base("gpt2"), tmp_path / "base")
    (folder / "README.md").write_text("---\nlicense: mit\nlanguage: en\ntags: [onnx]\n---\nIt scores 99 on MMLU.")
    out = tokengraft.adapt(run("gpt2", "extend"), model=folder, out=tmp_path / "new", tune_tokens=0).folder
    card = needs.module("huggingface_hub").ModelCard.load(out / "README.md")
    assert (card.data.license, card.data.language, card.data.tags) == ("mit", ["en", "ru"], ["tokengraft"])
    assert "MMLU" not in card.text and "Bits per byte" in card.text and str(tmp_path) not in card.content
    names = {}
    exec(card.text.split("```python")[1].split("```")[0].replace("path/to/this/model", str(out)), names)
    assert names["model"].model.config.vocab_size == len(load_tokenizer(out).tokens)
