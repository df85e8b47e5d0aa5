"""What adapting a model did, and whether the model got worse."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokengraft._support.wording import counted, named, percent, quoted, text_table
from tokengraft._text.names import all_spoken, language_label, spoken

RECORD = "adaptation.json"
# Beyond these, the model is worse.
_BITS_RATIO, _COSINE, _CHANGED_COSINE, _NDCG_POINTS, _LOST_SHARE = 1.01, 0.99, 0.96, 0.5, 0.001
_AGREEMENT = 0.98
# The share of each allowance that the search for a size may use, since other text will differ from its own.
_MARGIN = 0.25
_ANSWERS = {
    "classifier": "labels",
    "tagger": "lines' entities",
    "reranker": "top results",
    "question answerer": "answers",
}
_COLUMNS = {
    "tokens": ("Tokens", ","),
    "bits_per_byte": ("Bits per byte", ".3f"),
    "agreement": ("Agreement", ".1%"),
    "cosine": ("Cosine", ".4f"),
    "changed_cosine": ("On changed lines", ".4f"),
    "ndcg_at_10": ("nDCG@10", ".1f"),
}


@dataclass(frozen=True)
class Adaptation:
    """An adapted model. `record` is its adaptation.json."""

    folder: Path
    record: dict[str, Any] = field(repr=False)
    cases: list[dict[str, str]] = field(default_factory=list, repr=False)  # the user's lines that changed most

    def __str__(self) -> str:
        lines = [self.summary(), self.method(), *text_table(self.table()), self.verdict(), *self.advice()]
        return "\n".join([*(line.replace("`", "") for line in lines), f"Model: {self.folder}"])

    def summary(self) -> str:
        x = self.record
        new_rows = x["rows"] - x["kept_rows"]
        tuned = f"tuned on {x['tuning']['tokens']:,} tokens" if x["tuning"] else "not tuned"
        new = f"{new_rows:,} are new and {tuned}" if new_rows else "none is new"
        if x["tuning"] and x["tuning"].get("layers"):
            layers = "The layers were tuned too." if new_rows else f"The layers were {tuned}."
        else:
            layers = "Every other weight is the base's."
        name = "The model" if x["model"] == "base" else quoted(x["model"])
        return (
            f"{name} went from {x['base_rows']:,} rows to {x['rows']:,}, and from "
            f"{x['base_megabytes']:,.1f} MB to {x['megabytes']:,.1f} MB. Of the rows, {x['kept_rows']:,} are "
            f"the base's, and {new}. {layers}"
        )

    def method(self) -> str:
        return f"Measured on {self.record['measured_on']}. An arrow leads from the base's figure to the result's."

    def table(self) -> list[dict[str, str]]:
        return [
            {
                "Language": language_label(row["language"]),
                "Lines": f"{row['lines']:,}",
                "Changed": f"{row['changed_lines']:,}",
            }
            | {
                title: " → ".join(format(row[name], pattern) for name in (f"base_{key}", key) if name in row)
                for key, (title, pattern) in _COLUMNS.items()
                if key in row
            }
            for row in self.record["languages"]
        ]

    def worse(self) -> dict[str, str]:
        """The languages in which the model got worse, and how."""
        found = {row["language"]: losses(row, self.record["kind"]) for row in self.record["languages"]}
        return {language: ", and ".join(ways) for language, ways in found.items() if ways}

    def verdict(self) -> str:
        said = [f"The model got worse in {spoken(language)}: {how}." for language, how in self.worse().items()]
        if self.record["not_measured"]:
            said.append(f"The model's quality was not measured. {self.record['not_measured']}")
        if said:
            return " ".join(said)
        rows, kind = self.record["languages"], self.record["kind"]
        opening = f"The model is no worse in {all_spoken(row['language'] for row in rows)}"
        if kind == "language model":
            ratios = (f"{x['bits_per_byte'] / x['base_bits_per_byte']:.3f}" for x in rows)
            return f"{opening}: it needs {named(ratios)} times the base's bits per byte."
        if "agreement" in rows[0]:
            least = min(row["agreement"] for row in rows)
            return f"{opening}: at least {least:.1%} of the {_ANSWERS[kind]} agree with the base's."
        least = min(row["cosine"] for row in rows)
        return f"{opening}: its vectors stay close to the base's, with a mean cosine of at least {least:.3f}."

    def advice(self) -> list[str]:
        x, said = self.record, []
        new, tuning, worse = x["rows"] > x["kept_rows"], x["tuning"], self.worse()
        if new and not tuning and x["kind"] != "static" and (worse or x["not_measured"]):
            said.append("Untuned rows make a model worse on text that uses them. Set `tune_tokens=auto`.")
        elif new and worse:
            more = "Give more text or raise `tune_tokens`, add" if tuning else "Add"
            more = "Set `tune=layers`, add" if tuning and not tuning.get("layers") else more
            said.append(f"{more} fewer tokens, or go on training the whole model on text in {all_spoken(worse)}.")
        if worse and x["kept_rows"] < x["base_rows"] and (not new or x["rows"] < x["base_rows"]):
            said.append(f"Raise `keep_tokens` above {x['kept_rows']:,}, or give more text in {all_spoken(worse)}.")
        if tuning and tuning["unseen_rows"]:
            said.append(f"The tuning text lacked {counted(tuning['unseen_rows'], 'new token')}.")
        if x["unspelled_rows"]:
            said.append(
                f"The base cannot spell {counted(x['unspelled_rows'], 'new token')}, so it has nothing to teach "
                "about them. Their rows start near the mean of all rows."
            )
        return said + x["notes"]


def total_loss(row: dict[str, Any]) -> float:
    """One number by which two results compare. Lower is better."""
    retrieval = (row.get("base_ndcg_at_10", 0) - row.get("ndcg_at_10", 0)) / 100
    bits = row.get("bits_per_byte", 1) / row.get("base_bits_per_byte", 1)
    return bits - row.get("cosine", 1) - row.get("agreement", 1) + retrieval


def losses(row: dict[str, Any], kind: str = "", with_margin: bool = False) -> list[str]:
    """The ways in which the model got worse in one language."""
    found, share = [], _MARGIN if with_margin else 1
    ratio = row.get("bits_per_byte", 1) / row.get("base_bits_per_byte", 1)
    if ratio - 1 > share * (_BITS_RATIO - 1):
        found.append(f"it needs {ratio:.2f} times the bits per byte")
    if round(1 - row.get("agreement", 1) - share * (1 - _AGREEMENT), 9) > 0:
        found.append(f"only {row['agreement']:.1%} of the {_ANSWERS.get(kind, 'outputs')} agree with the base's")
    if 1 - row.get("cosine", 1) > share * (1 - _COSINE):
        found.append(f"its vectors have a mean cosine of {row['cosine']:.3f} to the base's")
    elif row.get("changed_cosine", 1) < _CHANGED_COSINE and not (with_margin or row.get("only_trimmed")):
        found.append(f"lines that are split differently have a mean cosine of {row['changed_cosine']:.3f}")
    fall = row.get("base_ndcg_at_10", 0) - row.get("ndcg_at_10", 0)
    if fall > _NDCG_POINTS:
        found.append(f"retrieval fell by {fall:.1f} points of nDCG@10")
    lost = (row["lost_characters"] - row["base_lost_characters"]) / max(row["characters"], 1)
    if lost > _LOST_SHARE:
        found.append(f"{percent(lost)} more of the characters become the unknown token")
    return found
