"""The benchmarks. Each returns a Markdown table, and the first line of its docstring is its help."""

import importlib.util
import json
import sys
from pathlib import Path

from bench import Bench, Job, megabytes, ours, peer
from measure import Cost, cores, table

V1_SIZE, V1_CORE, OTHER_SIZES, BPE_SIZE = 200_000, 30_000, (150_000, 250_000), 32_000
WARM_SIZE = 24_000  # holds the alphabet of many languages
WORD_CUTS = (50_000, 20_000)
BASELINES = {"mBERT": "google-bert/bert-base-multilingual-cased", "XLM-R": "FacebookAI/xlm-roberta-base"}
ENCODER, TRIMMED_SIZE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 60_000


def train(bench: Bench) -> str:
    """The v1 recipe and `balanced`, against the stock trainer."""
    text, size, core = bench.text(), bench.size(V1_SIZE), bench.size(V1_CORE)
    stock = bench.cost("stock-v1", peer("stock_v1", text, size, core), bench.slow_repeats)
    v1 = _v1_cost(bench)
    _warm(bench, "balanced", _balanced(bench, bench.text("dev"), WARM_SIZE))
    costs = {"Stock `WordPieceTrainer`, v1 recipe": stock, "`train bekko-v1`": v1}
    for other in map(bench.size, OTHER_SIZES):
        job = _v1(bench, cache=bench.folder("v1") / "cache", vocab_size=other)
        costs[f"Then {other:,} tokens, from its cache"] = bench.cost(f"size-{other}", job)
    costs["`train balanced`, tuned on dev text"] = bench.cost("balanced", _balanced(bench), bench.slow_repeats)
    note = "Every ratio is to the first row. The stock trainer caches nothing, so a rerun costs it that again."
    return table(f"{size:,} WordPiece tokens from {megabytes(text)}", _rows(costs, stock), note)


def bpe(bench: Bench) -> str:
    """A byte BPE, against gigabpe and SentencePiece."""
    text, size = bench.text(), bench.size(BPE_SIZE)
    costs = {}
    if importlib.util.find_spec("gigabpe"):
        costs["gigabpe"] = bench.cost("gigabpe", peer("gigabpe", text, size))
    costs["`train kazakh-bpe`"] = _bpe_cost(bench, "qwen35")
    costs["The same with `text_profile=gpt2`"] = _bpe_cost(bench, "gpt2", bench.slow_repeats)
    if importlib.util.find_spec("sentencepiece"):
        job = peer("sentencepiece", text, size, cores())
        costs["SentencePiece BPE"] = bench.cost("sentencepiece", job, 1, bench.limit)
    note = (
        "Every ratio is to the first row. gigabpe splits by GPT-2's regex and writes only a "
        "tokenizer; tokengraft also stores the text and its counts. SentencePiece merges characters instead of "
        "bytes, normalises the text, and skips long lines."
    )
    return table(f"{size:,} BPE tokens from {megabytes(text)}", _rows(costs, next(iter(costs.values()))), note)


def tenfold(bench: Bench) -> str:
    """The v1 recipe on ten times the text, with new words as in real text."""
    base, grown = _v1_cost(bench), bench.grown_text(10)
    large = bench.cost("tenfold", _v1(bench, grown), bench.slow_repeats)
    rows = []
    for name, text, cost in (("v1", bench.text(), base), ("tenfold", grown, large)):
        words = _distinct_words(bench, name)
        extra = {"Distinct words": f"{words:,}", "Memory a word": f"{cost.peak / words:,.0f} B"}
        rows.append({"Text": megabytes(text)} | cost.cells(base) | extra)
    return table("Ten times the text", rows, "Distinct words are summed over the sources.")


def max_words(bench: Bench) -> str:
    """What cutting rare words saves in memory, and costs in tokens per line."""
    base = _v1_cost(bench)
    rows = [{"`max_words`": "unset"} | base.cells(base) | _quality(bench, "v1")]
    for cut in map(bench.size, WORD_CUTS):
        cost = bench.cost(f"cut-{cut}", _v1(bench, max_words=cut), bench.slow_repeats)
        rows.append({"`max_words`": f"{cut:,}"} | cost.cells(base) | _quality(bench, f"cut-{cut}"))
    return table("Cutting rare words", rows, "`bekko-v1`. Tokens per line are the mean over the evaluation text.")


def overhead(bench: Bench) -> str:
    """Start-up, compiling the kernels, and what `run` adds to `train`."""
    base = _v1_cost(bench)
    cold = bench.cost("cold", _v1(bench), 1, NUMBA_CACHE_DIR=str(bench.folder("cold") / "numba"))
    run = bench.cost("run", _v1(bench, command="run", eval_data=bench.text("eval")), bench.slow_repeats)
    usage = bench.cost("help", lambda _: [sys.executable, "-m", "tokengraft", "--help"], max(bench.repeats, 5))
    rows = [{"": "`tokengraft --help`"} | usage.cells(), {"": "`train bekko-v1`"} | base.cells()]
    for label, cost in (("Its first run, which compiles the kernels", cold), ("`run bekko-v1`", run)):
        rows.append({"": label} | cost.cells() | {"On top of `train`": f"{cost.seconds - base.seconds:.1f} s"})
    return table("Fixed costs", rows)


def pack(bench: Bench) -> str:
    """Packing with a byte BPE, against bare encoding by gigatoken, snaptokens and `tokenizers` 1.0."""
    text, tokenizer = bench.text(), _bpe_tokenizer(bench)
    job, apart = peer("gigatoken", text, tokenizer), bench.apart("gigatoken==0.10.0")
    costs = {"gigatoken 0.10.0, encoding only": bench.cost("gigatoken", job, PYTHONPATH=apart)}
    if importlib.util.find_spec("snaptokens") and _snaptokens_agrees(bench, tokenizer):
        costs["snaptokens, encoding only"] = bench.cost("snaptokens", peer("snaptokens", text, tokenizer))
    costs["`tokenizers` 1.0, encoding only"] = _bare_cost(bench, "bpe", tokenizer)
    costs["`tokengraft pack`"] = _pack_cost(bench, "pack", tokenizer)
    costs["The same with `pack_format=flat`"] = _pack_cost(bench, "flat", tokenizer, pack_format="flat")
    costs["The same with `packing=best_fit`"] = _pack_cost(bench, "best-fit", tokenizer, packing="best_fit")
    note = "Every ratio is to the first row. Packing also checks the text, shuffles it and writes the files."
    return table(f"Packing {megabytes(text)} with a byte BPE", _rows(costs, next(iter(costs.values()))), note)


def pack_others(bench: Bench) -> str:
    """Packing with mBERT's WordPiece and XLM-R's Unigram, against bare encoding by `tokenizers` 1.0."""
    from huggingface_hub import hf_hub_download

    rows = []
    for name, repository in BASELINES.items():
        tokenizer = Path(hf_hub_download(repository, "tokenizer.json"))
        bare, packing = _bare_cost(bench, name, tokenizer), _pack_cost(bench, f"pack-{name}", tokenizer)
        rows += _rows({f"{name}: `tokenizers` 1.0, encoding only": bare, f"{name}: `pack`": packing}, bare)
    return table(f"Packing {megabytes(bench.text())} with WordPiece and Unigram", rows)


def pack_recipe(bench: Bench) -> str:
    """Packing, against the `datasets.map` recipe. It runs only when named."""
    text, tokenizer = bench.text(), _bpe_tokenizer(bench)
    job, env = peer("datasets_map", text, tokenizer, cores()), {"TOKENIZERS_PARALLELISM": "false"}
    recipe = bench.cost("datasets", job, bench.slow_repeats, HF_HUB_OFFLINE="1", **env)
    costs = {"`datasets.map`": recipe, "`tokengraft pack`": _pack_cost(bench, "pack", tokenizer)}
    return table(f"Packing {megabytes(text)} into Parquet", _rows(costs, recipe))


def pack_growth(bench: Bench) -> str:
    """The memory of packing ten times the text."""
    _pack_cost(bench, "pack", _bpe_tokenizer(bench))
    rows = [_pack_row(bench, "pack", bench.text()), _pack_row(bench, "pack-tenfold", bench.grown_text(10))]
    return table("Packing more text", rows)


def run(bench: Bench) -> str:
    """`run balanced` with dev text, evaluation text and two baselines, against an earlier release."""
    settings = {"eval_data": bench.text("eval"), "baselines": ",".join(BASELINES.values())}
    small = _balanced(bench, bench.text("dev"), WARM_SIZE, "run", **settings)
    costs = _against_release(bench, "run", _balanced(bench, command="run", **settings), small)
    tokenizers = {_tokenizer(bench, name).read_bytes() for name in ("run", "run-released")}
    note = f"The two tokenizers are {'the same' if len(tokenizers) == 1 else 'DIFFERENT'}."
    return table(f"A whole run on {megabytes(bench.text())}", costs, note)


def measuring(bench: Bench) -> str:
    """`adapt` of a trimmed encoder, against an earlier release. It needs the `model` extra."""
    settings = {"languages": "en,de,hi", "keep_tokens": TRIMMED_SIZE, "base_tokenizer": ENCODER}
    bench.cost("trim", ours("train", "trim", bench.text(), **settings), 1, PYTHONPATH=bench.released())

    def job(**texts: Path) -> Job:
        given = {"tune_tokens": 0, "cache_dir": bench.folder("trim") / "cache"} | texts
        options = ["--model", ENCODER, "--out", "out", *(f"--set={key}={value}" for key, value in given.items())]
        return lambda _: [sys.executable, "-m", "tokengraft", "adapt", bench.folder("trim") / "out", *options]

    whole = job(eval_data=bench.text("eval"), retrieval_data=bench.data / "retrieval")
    costs = _against_release(bench, "measuring", whole, job())
    for row, name in zip(costs, ("measuring-released", "measuring"), strict=True):
        languages = json.loads((bench.folder(name) / "out" / "adaptation.json").read_bytes())["languages"]
        for figure, heading, digits in (("cosine", "Cosines", 4), ("ndcg_at_10", "nDCG@10", 2)):
            row[heading] = ", ".join(f"{language[figure]:.{digits}f}" for language in languages)
    return table(f"Measuring the multilingual MiniLM at {TRIMMED_SIZE:,} tokens, in three languages", costs)


def _against_release(bench: Bench, name: str, job: Job, small: Job) -> list[dict[str, str]]:
    costs = {}
    sides = {f"Commit {bench.release}": (f"{name}-released", {"PYTHONPATH": bench.released()}), "Now": (name, {})}
    for label, (own_name, env) in sides.items():
        bench.cost(f"warm-{own_name}", small, 1, **env)
        costs[label] = bench.cost(own_name, job, bench.slow_repeats, **env)
    return _rows(costs, next(iter(costs.values())))


def _snaptokens_agrees(bench: Bench, tokenizer: Path) -> bool:
    bench.cost("snaptokens-ids", peer("snaptokens_mismatches", bench.text("eval"), tokenizer), 1)
    mismatches = json.loads((bench.folder("snaptokens-ids") / "mismatches.json").read_bytes())
    if mismatches:
        print(f"snaptokens is left out: its ids differ on {mismatches:,} evaluation lines.", file=sys.stderr)
    return not mismatches


def _bare_cost(bench: Bench, name: str, tokenizer: Path) -> Cost:
    job = peer("bare_encode", bench.text(), tokenizer)
    return bench.cost(f"bare-{name}", job, PYTHONPATH=bench.apart("tokenizers==1.0.0"))


def _pack_cost(bench: Bench, name: str, tokenizer: Path, **settings: object) -> Cost:
    _warm(bench, name, ours("pack", tokenizer, bench.text("eval"), **settings))
    return bench.cost(name, ours("pack", tokenizer, bench.text(), **settings))


def _rows(costs: dict[str, Cost], baseline: Cost) -> list[dict[str, str]]:
    return [{"": label} | cost.cells(baseline) for label, cost in costs.items()]


def _v1(bench: Bench, text: Path | None = None, command: str = "train", **settings: object) -> Job:
    sizes = {"vocab_size": bench.size(V1_SIZE), "english_core_size": bench.size(V1_CORE)}
    return ours(command, "bekko-v1", text or bench.text(), **sizes | settings)


def _balanced(
    bench: Bench, text: Path | None = None, size: int | None = None, command: str = "train", **settings: object
) -> Job:
    sizes = {"vocab_size": size or bench.size(V1_SIZE), "english_core_size": 1000 if text else bench.size(V1_CORE)}
    return ours(command, "balanced", text or bench.text(), dev_data=bench.text("dev"), **sizes | settings)


def _bpe(bench: Bench, text: Path | None = None, **settings: object) -> Job:
    defaults = {"vocab_size": bench.size(BPE_SIZE), "languages": ""}
    return ours("train", "kazakh-bpe", text or bench.text(), **defaults | settings)


def _warm(bench: Bench, name: str, job: Job) -> None:
    """An untimed run on little text, after which the kernels that it uses are compiled and on disk."""
    bench.cost(f"warm-{name}", job, 1)


def _v1_cost(bench: Bench) -> Cost:
    _warm(bench, "v1", _v1(bench, bench.text("dev"), vocab_size=WARM_SIZE, english_core_size=1000))
    return bench.cost("v1", _v1(bench))


def _bpe_cost(bench: Bench, profile: str, runs: int | None = None) -> Cost:
    _warm(bench, profile, _bpe(bench, bench.text("dev"), vocab_size=1000, text_profile=profile))
    return bench.cost(profile, _bpe(bench, text_profile=profile), runs)


def _tokenizer(bench: Bench, name: str) -> Path:
    return bench.folder(name) / "out" / "tokenizer" / "tokenizer.json"


def _bpe_tokenizer(bench: Bench) -> Path:
    _bpe_cost(bench, "qwen35", 1)
    return _tokenizer(bench, "qwen35")


def _distinct_words(bench: Bench, name: str) -> int:
    manifest = json.loads((bench.folder(name) / "out" / "corpus" / "manifest.json").read_bytes())
    return sum(source["distinct_words"] for source in manifest["sources"])


def _quality(bench: Bench, name: str) -> dict[str, str]:
    def per_line(run: str) -> float:
        bench.cost(f"eval-{run}", peer("tokens_per_line", bench.text("eval"), _tokenizer(bench, run)), 1)
        return json.loads((bench.folder(f"eval-{run}") / "tokens.json").read_bytes())

    return {
        "Distinct words": f"{_distinct_words(bench, name):,}",
        "Tokens per line": f"{per_line(name):.2f}",
        "Change": f"{per_line(name) / per_line('v1') - 1:+.2%}",
    }


def _packed_tokens(bench: Bench, name: str) -> int:
    return json.loads((bench.folder(name) / "out" / "packing.json").read_bytes())["tokens"]


def _pack_row(bench: Bench, name: str, text: Path) -> dict[str, str]:
    cost = bench.cost(name, ours("pack", _bpe_tokenizer(bench), text), 1)
    return {"Text": megabytes(text), "Tokens": f"{_packed_tokens(bench, name):,}"} | cost.cells()


USUAL = (train, bpe, tenfold, max_words, overhead, pack, pack_others, pack_growth, run)
ALL = {function.__name__.replace("_", "-"): function for function in (*USUAL, pack_recipe, measuring)}
