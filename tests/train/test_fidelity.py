"""Other people's tokenizers: what extending must keep, and what every command must refuse. transformers judges."""

import inspect
import json
from unittest.mock import Mock

import pytest
from support import exports, needs
from support.text import made_up_lines, write_lines
from support.trained import ids_of, raw, saved
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from tokengraft import InputError
from tokengraft._algorithms.alphabets import alphabet_of
from tokengraft._analysis.bundled import whole_sample
from tokengraft._commands.tokenize import tokenization
from tokengraft._commands.verify import verify
from tokengraft._export import export
from tokengraft._pack import pack
from tokengraft._params import Params
from tokengraft._support.errors import RunError
from tokengraft._tokenizer import classes, load_tokenizer
from tokengraft._tokenizer.probes import probes

GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|endoftext|>"}
FLAGS = {"lstrip": False, "rstrip": False, "normalized": False, "single_word": False, "special": True}


def auto(folder):
    return needs.module("transformers").AutoTokenizer.from_pretrained(folder)


@pytest.fixture
def base(tmp_path):
    """A folder with a tokenizer of 450 tokens, which `change` may edit as JSON, and these other files."""

    def base(config=GENERIC, tokenizer=None, change=None, **files):
        folder, spec = tmp_path / "base", json.loads((tokenizer or exports.byte_bpe()).to_str())
        if change:
            change(spec)
        for name, content in {"tokenizer.json": spec, "tokenizer_config.json": config, **files}.items():
            (folder / name).parent.mkdir(exist_ok=True, parents=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return folder

    return base


@pytest.fixture
def extend(train):
    return lambda folder, **settings: train("extend", base_tokenizer=folder, **{"new_tokens": 90} | settings)


def with_added(index, in_model=False):
    def change(spec):
        spec["added_tokens"].append({"id": index, "content": "<|stop|>"} | FLAGS)
        spec["model"]["vocab"] |= {"<|stop|>": index} if in_model else {}

    return change


@pytest.mark.slow
def test_our_facts_about_classes_are_those_of_transformers():
    transformers = needs.module("transformers")
    theirs = needs.module("transformers.models.auto.tokenization_auto")
    for model_type, name in classes.BY_MODEL_TYPE.items():
        generic = theirs.TOKENIZER_MAPPING_NAMES[model_type] in ("TokenizersBackend", "MistralCommonBackend")
        assert name == (classes.GENERIC if generic else theirs.TOKENIZER_MAPPING_NAMES[model_type]), model_type
    for name, defaults in classes.DEFAULTS.items():
        kind = getattr(transformers, name)
        arguments = inspect.signature(
            (kind.__base__ if name == "DistilBertTokenizer" else kind).__init__
        ).parameters
        expected = {key: x.default for key, x in arguments.items() if key.endswith("_token") and x.default}
        expected |= {"padding_side": kind.padding_side, "model_input_names": kind.model_input_names}
        assert {
            "padding_side": "right",
            "model_input_names": ["input_ids", "attention_mask"],
        } | defaults == expected
    for model_type, regex in classes.FORCED.items():
        assert model_type in theirs.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
        assert (
            regex == inspect.getmodule(getattr(transformers, classes.BY_MODEL_TYPE[model_type])).PRETOKENIZE_REGEX
        )


@pytest.mark.parametrize(
    "files",
    [
        {"config": GENERIC | {"added_tokens_decoder": {"450": {"content": "<|call|>"} | FLAGS}}},
        {"config": GENERIC | {"additional_special_tokens": ["<|call|>"]}},
        {"config": GENERIC | {"pad_token": "<|call|>"}},
        {"added_tokens.json": {"<|call|>": 450}},
    ],
)
@pytest.mark.slow
def test_a_token_that_only_the_settings_name_keeps_its_id(base, extend, files):
    folder = base(**files)
    run = extend(folder)
    assert auto(folder).encode("<|call|>") == auto(run.tokenizer_path).encode("<|call|>") == [450]
    assert tokenization(load_tokenizer(folder), "<|call|>")["ids"] == raw(run).encode("<|call|>").ids == [450]
    assert saved(run, "new_token_pieces.json")["tokens"][0]["id"] == 451
    assert "ok     each of the base's 451 tokens has its id" in verify(run.out)


def test_a_class_keeps_its_padding_and_its_way_with_chat_prompts(base, extend):
    tokenizer = exports.llama_style(exports.train_sentencepiece())
    config = {"tokenizer_class": "LlamaTokenizer", "pad_token": "<unk>", "chat_template": exports.CHAT_TEMPLATE}
    run = extend(folder := base(config, tokenizer))
    before, after, chat = auto(folder), auto(run.tokenizer_path), [{"role": "user", "content": "hello"}]
    assert after(["a", "a b c"], padding=True) == before(["a", "a b c"], padding=True)
    assert after.padding_side == "left"
    assert after.apply_chat_template(chat) == before.apply_chat_template(chat)
    prompt = before.apply_chat_template(chat, tokenize=False)
    assert before.apply_chat_template(chat)["input_ids"] != tokenizer.encode(prompt, add_special_tokens=False).ids
    assert verify(run.out).count("ok     AutoTokenizer gives the base's") == 6

    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"tokenizer_class": classes.GENERIC}))
    with pytest.raises(RunError, match=r"FAILED .* padding.*'right' and this folder 'left'(.|\n)*FAILED .* chat"):
        verify(run.tokenizer_path)


@pytest.mark.parametrize(("config", "inputs"), [({"tokenizer_class": "DistilBertTokenizer"}, 2), ({}, 3)])
def test_the_class_keeps_its_inputs_whether_it_is_named_or_the_models(base, extend, config, inputs):
    folder = base(config, exports.wordpiece(), **{"config.json": {"model_type": "distilbert"}})
    run = extend(folder, special_tokens=["max_shard_size"], new_tokens=200)
    assert auto(run.tokenizer_path)("the ferry", "leaves") == auto(folder)("the ferry", "leaves")
    assert len(auto(run.tokenizer_path)("the ferry")) == inputs
    assert auto(run.tokenizer_path).mask_token_id == auto(folder).mask_token_id == 300  # only the class has it
    assert "FAILED" not in verify(run.out)


def test_an_added_token_has_the_pieces_of_its_text(extend):
    bert = needs.hub_tokenizer("google-bert/bert-base-uncased")
    row = saved(
        extend(bert.path.parent, special_tokens=["max_shard_size"], new_tokens=200), "new_token_pieces.json"
    )
    assert [bert.tokens[index] for index in row["tokens"][0]["pieces"]] == ["max", "_", "sha", "##rd", "_", "size"]


@pytest.mark.parametrize(
    "extra", [exports.MARKERS, dict(zip(["a_token", "b_token"], exports.MARKERS, strict=True))]
)
def test_special_tokens_and_named_templates_stay(base, extend, extra):
    templates = {"chat_template.jinja": b"{{ messages }}", "additional_chat_templates/tools.jinja": b"tools"}
    run = extend(
        base(GENERIC | {"extra_special_tokens": extra, "vocab_size": 450}, **templates), special_tokens="<n>"
    )
    after = auto(run.tokenizer_path)
    assert set(after.all_special_tokens) == {"<|endoftext|>", "<n>", *exports.MARKERS}
    assert after.chat_template == {"default": "{{ messages }}", "tools": "tools"}
    assert "vocab_size" not in saved(run, "tokenizer_config.json")
    assert "FAILED" not in verify(run.out)


def test_ids_after_a_gap_are_kept_and_a_doubtful_one_is_refused(base, extend):
    run = extend(base(change=with_added(460, in_model=True)))
    assert (raw(run).encode("<|stop|>").ids, raw(run).get_vocab_size()) == ([460], 461 + 90)
    assert "FAILED" not in verify(run.out)
    with pytest.raises(InputError, match=r"the id 460, but .* load it as 450\..*model\.vocab"):
        extend(base(change=with_added(460)))
    assert saved(extend(base(change=with_added(450))), "new_token_pieces.json")["fewest_rows"] == 450


def test_a_class_that_transformers_forces_is_reported(base, extend, capsys):
    qwen = exports.byte_bpe(classes.QWEN2_REGEX)
    qwen.normalizer, model = normalizers.NFC(), {"model_type": "qwen2"}
    folder = base({"tokenizer_class": "Qwen2Tokenizer"}, qwen, **{"config.json": model})
    assert load_tokenizer(extend(folder).out).overruled is None
    run, hindi = extend(folder, mark_aware=True), made_up_lines("hi", 20)
    assert "PreTrainedTokenizerFast.from_pretrained" in capsys.readouterr().err
    assert "PreTrainedTokenizerFast.from_pretrained" in verify(run.out)
    (run.tokenizer_path / "config.json").write_text(json.dumps(model))
    works = needs.module("transformers").PreTrainedTokenizerFast.from_pretrained(run.tokenizer_path)
    assert works(hindi)["input_ids"] == ids_of(raw(run), hindi) != auto(run.tokenizer_path)(hindi)["input_ids"]


def test_dropped_text_is_counted_and_not_packed(base, tmp_path):
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    loaded = load_tokenizer(base({"eos_token": "</s>"}, tokenizer))
    assert [tokenization(loaded, text)["unknown_characters"] for text in ("ab a", "ab भारत")] == [0, 4]
    text = write_lines(tmp_path / "text", {"en": ["ab a"] * 9, "hi": ["ab भारत"] * 9})
    assert pack(loaded, Params(data=str(text / "en.txt"), block_size=3), tmp_path / "en").facts["tokens"] == 27
    with pytest.raises(InputError, match=r"would silently drop .* 'तभरा'"):
        pack(loaded, Params(data=str(text), block_size=3), tmp_path / "both")


@pytest.mark.parametrize("recipe", ["kazakh-bpe", "hindi-bpe", "balanced"])
@pytest.mark.slow
def test_keep_languages_protects_russian_and_a_note_offers_it(train, extend, tmp_path, capsys, recipe):
    first = train(recipe, languages=["en", "ru"], base_alphabet="")
    data, russian = write_lines(tmp_path / "uk", {"uk": made_up_lines("uk")}), made_up_lines("ru", 200, seed=5)
    russian = [line for line in russian if not set("іїєґ") & set(line.lower())]
    free = extend(first.out, data=data, keep_served_languages=False)
    assert "keep_languages=" in (note := capsys.readouterr().err)
    assert "ru" in note.split("keep_languages=")[1].strip(".\n").split(",")
    assert ids_of(raw(free), russian) != ids_of(raw(first), russian)
    kept = extend(first.out, data=data, keep_languages="ru")
    assert ids_of(raw(kept), russian) == ids_of(raw(first), russian)
    assert "ok     the 12 sample lines in ru are split as before" in verify(kept.out)
    assert [source["language"] for source in saved(kept, "manifest.json")["sources"]] == ["uk"]
    with pytest.raises(InputError, match="hi"):
        extend(first.out, data=data, languages="hi")


def test_each_alphabet_holds_the_letters_of_its_sample():
    for language, lines in whole_sample().items():
        assert {x for x in "".join(lines) if x.isalpha() and not x.isascii()} <= alphabet_of(language), language


def test_a_special_token_that_would_not_decode_is_refused(train):
    with pytest.raises(InputError, match="would not decode to itself"):
        train("kazakh-bpe", special_tokens=["<|türkçe|>"])
    tokenizer = raw(train("kazakh-bpe", special_tokens=["<|қазақ|>"]))
    assert tokenizer.decode(tokenizer.encode("<|қазақ|>").ids, skip_special_tokens=False) == "<|қазақ|>"


def test_a_file_that_fails_to_download_is_an_error(monkeypatch, tmp_path):
    needs.hub_tokenizer("openai-community/gpt2")
    hub, client = needs.module("huggingface_hub"), needs.module("huggingface_hub._snapshot_download")

    def download(repo, filename, **options):
        if filename == "tokenizer_config.json":
            raise hub.errors.LocalEntryNotFoundError("the connection broke")
        return hub.hf_hub_download(repo, filename, **options)

    monkeypatch.setattr(client, "hf_hub_download", download)
    with pytest.raises(InputError, match="the connection broke"):
        load_tokenizer("openai-community/gpt2")


def test_a_mirror_that_names_a_commit_which_it_lacks_gives_its_main_branch(monkeypatch):
    wanted = needs.hub_tokenizer("openai-community/gpt2")
    hub, lacking, asked = needs.module("huggingface_hub"), "f" * 40, []
    listing = hub.HfApi.list_repo_tree

    def list_repo_tree(self, *arguments, **options):
        asked.append(options.get("revision"))
        if options.get("revision") == lacking:
            raise hub.errors.HfHubHTTPError("Not found", response=Mock(status_code=404, headers={}))
        return listing(self, *arguments, **options)

    monkeypatch.setattr(hub.HfApi, "repo_info", lambda *_, **__: Mock(sha=lacking))
    monkeypatch.setattr(hub.HfApi, "list_repo_tree", list_repo_tree)
    found = load_tokenizer("openai-community/gpt2")
    assert asked[0] == lacking
    assert (found.path, found.settings) == (wanted.path, wanted.settings)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model_type": "unigram", "size": 380},
        {"model_type": "unigram", "size": 130, "byte_fallback": False, "normalization_rule_name": "nmt_nfkc"}
        | {"remove_extra_whitespaces": True, "user_defined_symbols": ["<sep>"]},
        {"add_dummy_prefix": False, "user_defined_symbols": ["\n", "▁▁"]},
    ],
)
@pytest.mark.slow
def test_a_sentencepiece_model_gives_its_own_ids(extend, tmp_path, options):
    original = exports.train_sentencepiece(**options)
    (path := tmp_path / "small.model").write_bytes(original.serialized_model_proto())
    loaded, english = load_tokenizer(path), [*made_up_lines("en", 50), " a  b\n<sep>c\t ", ""]
    texts = [*english, *exports.SAMPLE, *made_up_lines("hi", 50), *made_up_lines("ru", 20)]
    assert exports.mismatches(texts, original.encode(texts), exports.own_ids(loaded, texts)) == []
    assert (loaded.name, loaded.special_id("eos")) == ("small", original.eos_id())
    run = extend(path, keep_languages="en")
    assert ids_of(raw(run), english) == original.encode(english)
    assert "FAILED" not in verify(run.out)


def test_other_forms_say_how_to_convert(tmp_path):
    with pytest.raises(InputError, match=r"AutoTokenizer.from_pretrained\(.*save_pretrained"):
        load_tokenizer(tmp_path)
    for content, message in (
        (b"IQ== 0\nIg== 1\n", "rank file.*convert_tiktoken"),
        (b"\xff", "not a SentencePiece"),
    ):
        (tmp_path / "tokenizer.model").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_tokenizer(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "xlm-roberta"}')
    with pytest.raises(InputError, match="its class may renumber"):
        load_tokenizer(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config": {"eos_token": 5}}, r"tokenizer_config\.json has 5 as eos_token"),
        ({"config": {"eos_token": {"a": 1}}}, r"tokenizer_config\.json has"),
        ({"special_tokens_map.json": {"additional_special_tokens": 7}}, r"special_tokens_map\.json has 7"),
        ({"chat_template.jinja": b"\xe9t\xe9"}, r"chat_template\.jinja is not UTF-8"),
        ({"change": lambda x: x["model"]["vocab"].update(zzz=7)}, r"tokenizer\.json .* share the id 7"),
        ({"change": lambda x: x["model"]["vocab"].update(zzz=3 * 10**9)}, r"tokenizer\.json .* 3,000,000,000"),
        ({"tokenizer": Tokenizer(models.WordPiece({"a": 0}))}, r"tokenizer\.json .* unknown token '\[UNK\]'"),
    ],
)
def test_a_broken_file_is_named(base, tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        export(load_tokenizer(base(**files)), "vocab", tmp_path / "out")


def test_an_endless_template_is_refused(base):
    endless = b"{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    with pytest.raises(InputError, match="does not finish"):
        probes(load_tokenizer(base(**{"chat_template.jinja": endless})))
