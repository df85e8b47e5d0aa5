"""What adapting a model did, and whether the model got worse."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokengraft._support.wording import counted, percent, quoted
from tokengraft._text.names import all_spoken, language_label, spoken

RECORD = "adaptation.json"
# Beyond these, the model is worse.
_BITS_RATIO, _COSINE, _CHANGED_COSINE, _NDCG_POINTS, _LOST_SHARE = 1.01, 0.99, 0.96, 0.5, 0.001
_COLUMNS = {
    "tokens": ("Tokens", ","),
    "bits_per_byte": ("Bits per byte", ".3f"),
    "cosine": ("Cosine", ".4f"),
    "changed_cosine": ("On changed lines", ".4f"),
    "ndcg_at_10": ("nDCG@10", ".1f"),
}


@dataclass(frozen=True)
class Adaptation:
    """An adapted model. `record` is its adaptation.json."""

    folder: Path
    record: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        rows = self.table()
        columns = list(dict.fromkeys(column for row in rows for column in row))
        cells = [columns, *([row.get(column, "") for column in columns] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        lines = [self.summary(), self.method(), *table, self.verdict(), *self.advice()]
        return "\n".join([*(line.replace("`", "") for line in lines), f"Model: {self.folder}"])

    def summary(self) -> str:
        x = self.record
        tuned = f"tuned on {x['tuning']['tokens']:,} tokens" if x["tuning"] else "not tuned"
        new = (
            f"{x['rows'] - x['kept_rows']:,} are new and {tuned}" if x["rows"] > x["kept_rows"] else "none is new"
        )
        return (
            f"{quoted(x['model'])} went from {x['base_rows']:,} rows to {x['rows']:,}, and from "
            f"{x['base_megabytes']:,.1f} MB to {x['megabytes']:,.1f} MB. Of the rows, {x['kept_rows']:,} are "
            f"the base's, and {new}."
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
        return {row["language"]: how for row in self.record["languages"] if (how := ", and ".join(_losses(row)))}

    def verdict(self) -> str:
        said = [f"The model got worse in {spoken(language)}: {how}." for language, how in self.worse().items()]
        if self.record["not_measured"]:
            said.append(f"The model's quality was not measured. {self.record['not_measured']}")
        if said:
            return " ".join(said)
        languages = all_spoken(row["language"] for row in self.record["languages"])
        if self.record["kind"] == "language model":
            return f"In {languages}, bits per byte are at most {_BITS_RATIO} times the base's."
        return f"In {languages}, the vectors stay close to the base's, with a mean cosine of {_COSINE} or more."

    def advice(self) -> list[str]:
        x, said = self.record, []
        new, tuning, worse = x["rows"] > x["kept_rows"], x["tuning"], self.worse()
        if new and not tuning and x["kind"] != "static" and (worse or x["not_measured"]):
            said.append("Untuned rows make a model worse on text that uses them. Set `tune_tokens=100000`.")
        elif new and worse:
            more = "Raise `tune_tokens`, add" if tuning else "Add"
            said.append(f"{more} fewer tokens, or go on training the whole model on text in {all_spoken(worse)}.")
        if worse and x["kept_rows"] < x["base_rows"] and (not new or x["rows"] < x["base_rows"]):
            said.append(
                f"Keep more of the base's tokens, or give more text in {all_spoken(worse)} to choose them by."
            )
        if tuning and tuning["unseen_rows"]:
            said.append(f"The tuning text lacked {counted(tuning['unseen_rows'], 'new token')}.")
        if x["unspelled_rows"]:
            said.append(
                f"The base cannot spell {counted(x['unspelled_rows'], 'new token')}, so it has nothing to teach "
                "about them. Their rows start near the mean of all rows."
            )
        return said + x["notes"]


def _losses(row: dict[str, Any]) -> list[str]:
    found = []
    if "bits_per_byte" in row and row["bits_per_byte"] > _BITS_RATIO * row["base_bits_per_byte"]:
        found.append(f"it needs {row['bits_per_byte'] / row['base_bits_per_byte']:.2f} times the bits per byte")
    if row.get("cosine", 1) < _COSINE:
        found.append(f"its vectors have a mean cosine of {row['cosine']:.3f} to the base's")
    elif row.get("changed_cosine", 1) < _CHANGED_COSINE:
        found.append(f"lines that are split differently have a mean cosine of {row['changed_cosine']:.3f}")
    if (fall := row.get("base_ndcg_at_10", 0) - row.get("ndcg_at_10", 0)) > _NDCG_POINTS:
        found.append(f"retrieval fell by {fall:.1f} points of nDCG@10")
    if (lost := (row["lost_characters"] - row["base_lost_characters"]) / row["characters"]) > _LOST_SHARE:
        found.append(f"{percent(lost)} more of the characters become the unknown token")
    return found
