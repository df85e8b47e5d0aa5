"""The dataset card, and the code that it shows."""

import json
from pathlib import Path
from typing import Any

import yaml

from tokengraft._pack.chunks import MAX_CHUNK
from tokengraft._pack.report import MANIFEST, Report, code_span
from tokengraft._support.wording import counted
from tokengraft._text.languages import base_language, is_well_known

_HUB = "https://huggingface.co"
_TEMPLATE = Path(__file__).with_name("card.md.jinja")
_SIZE_CATEGORIES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M", "100M<n<1B", "n>1B")


def dataset_card(report: Report) -> str:
    """README.md, with the front matter that the Hub and `load_dataset` read."""
    import jinja2

    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"code": code_span, "number": "{:,}".format}
    return environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        report.facts,
        report=report,
        card_data=yaml.safe_dump(_front_matter(report.facts), sort_keys=False, allow_unicode=True).strip(),
        usage=usage("path/to/this/folder", report.facts),
        counted=counted,
        hub=_HUB,
        manifest=MANIFEST,
        max_chunk=MAX_CHUNK,
    )


def usage(folder: str, facts: dict[str, Any]) -> str:
    def path(name: str) -> str:
        return json.dumps(folder + name, ensure_ascii=False)

    if facts["pack_format"] == "flat":
        return f'import numpy as np\n\nids = np.memmap({path("/train.bin")}, dtype="{facts["dtype"]}", mode="r")'
    if facts["pack_format"] == "megatron":
        return (
            "from megatron.core.datasets.indexed_dataset import IndexedDataset\n\n"
            f"dataset = IndexedDataset({path('/train')})  # the prefix to give to --train-data-path\n"
            "document = dataset[0]"
        )
    shape = ", ".join(f'"{name}": [...]' for name in _columns(facts))
    return (
        f"from datasets import load_dataset\n\ndataset = load_dataset({path('')})\n"
        f'block = dataset["train"][0]  # {{{shape}}}'
    )


def _columns(facts: dict[str, Any]) -> list[str]:
    return ["input_ids", "labels", *["seq_lengths"] * (facts["packing"] == "best_fit")]


def _front_matter(facts: dict[str, Any]) -> dict[str, Any]:
    sources, splits = facts["sources"], facts["splits"]
    stated = {
        "language": sorted(filter(is_well_known, {base_language(x["language"]) for x in sources} - {"und"})),
        "license": facts["dataset_license"],
        "source_datasets": sorted({x["dataset"] for x in sources if "dataset" in x}),
        "task_categories": ["text-generation"],
        "size_categories": [_SIZE_CATEGORIES[min(max(len(str(sum(splits.values()))) - 3, 0), 7)]],
        "tags": ["tokengraft", "pretokenized"],
    }
    if facts["pack_format"] == "parquet":
        files = [{"split": name, "path": f"data/{name}-*.parquet"} for name in splits]
        stated["configs"] = [{"config_name": "default", "data_files": files}]
        stated["dataset_info"] = {
            "features": [{"name": name, "list": "int32"} for name in _columns(facts)],
            "splits": [  # in Arrow, each of the two columns has its ids and an offset
                {"name": name, "num_bytes": 8 * (facts["split_tokens"][name] + blocks), "num_examples": blocks}
                for name, blocks in splits.items()
            ],
        }
    return {key: value for key, value in stated.items() if value}
