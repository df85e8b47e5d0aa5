"""The benchmarks. Each returns a Markdown table, and the first line of its docstring is its help."""

import importlib.util
import json
import math
import sys
from pathlib import Path

from bench import Bench, Job, megabytes, ours, peer
from measure import Cost, cores, table

V1_SIZE, V1_CORE, OTHER_SIZES, BPE_SIZE = 200_000, 30_000, (150_000, 250_000), 32_000
WARM_SIZE = 24_000  # holds the alphabet of many languages
WORD_CUTS = (50_000, 20_000)
LARGE_PACK_TOKENS = 500_000_000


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
    """Packing, against bare encoding and the `datasets.map` recipe."""
    text, tokenizer = bench.text(share=0.5), _bpe_tokenizer(bench)
    bare = bench.cost("bare", peer("bare_encode", text, tokenizer))
    recipe = peer("datasets_map", text, tokenizer, cores())
    costs = {
        "Bare `encode_batch_fast`": bare,
        "`tokengraft pack`": bench.cost("pack", ours("pack", tokenizer, text)),
        "`datasets.map`, tokenize and group": bench.cost(
            "datasets", recipe, bench.slow_repeats, HF_HUB_OFFLINE="1", TOKENIZERS_PARALLELISM="false"
        ),
    }
    note = "Every ratio is to the first row, which writes nothing. Packing includes storing the text."
    return table(f"Packing {megabytes(text)} with a byte BPE", _rows(costs, bare), note)


def pack_growth(bench: Bench) -> str:
    """The memory of packing as the corpus grows."""
    rows = [_pack_row(bench, "pack", bench.text(share=0.5)), _pack_row(bench, "pack-all", bench.text())]
    return table("Packing more text", rows)


def pack_large(bench: Bench) -> str:
    """Packing 500 million tokens. It runs only when named."""
    rows = [_pack_row(bench, "pack-all", bench.text())]
    times = math.ceil(LARGE_PACK_TOKENS * bench.share / _packed_tokens(bench, "pack-all"))
    text = bench.grown_text(max(times, 10))  # the tenfold text is reused if it is enough
    return table("Packing a large corpus", [*rows, _pack_row(bench, "pack-large", text)])


def _rows(costs: dict[str, Cost], baseline: Cost) -> list[dict[str, str]]:
    return [{"": label} | cost.cells(baseline) for label, cost in costs.items()]


def _v1(bench: Bench, text: Path | None = None, command: str = "train", **settings: object) -> Job:
    sizes = {"vocab_size": bench.size(V1_SIZE), "english_core_size": bench.size(V1_CORE)}
    return ours(command, "bekko-v1", text or bench.text(), **sizes | settings)


def _balanced(bench: Bench, text: Path | None = None, size: int | None = None) -> Job:
    size = size or bench.size(V1_SIZE)
    settings = {
        "vocab_size": size,
        "english_core_size": 1000 if text else bench.size(V1_CORE),
        "dev_data": bench.text("dev"),
    }
    return ours("train", "balanced", text or bench.text(), **settings)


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


USUAL = (train, bpe, tenfold, max_words, overhead, pack, pack_growth)
ALL = {function.__name__.replace("_", "-"): function for function in (*USUAL, pack_large)}
