"""What distilling made, and whether it does better than word overlap."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from tokengraft._support.wording import named, quoted, text_table
from tokengraft._text.names import all_spoken

RECORD = "distillation.json"
OURS, TEACHER, RANDOM, OVERLAP = "This model", "The teacher", "Random rows", "BM25"
TITLES = {"retrieval": "Retrieval", "across": "Across languages", "translations": "Translations"}
_JOBS = {
    "retrieval": "retrieval within a language",
    "across": "retrieval across languages",
    "translations": "matching translations",
}


@dataclass(frozen=True)
class Distillation:
    """A static embedding model. `record` is its distillation.json."""

    folder: Path
    record: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        lines = [self.summary(), *text_table(self.table()), self.method(), self.verdict(), *self.advice()]
        return "\n".join([*(line.replace("`", "") for line in lines), f"Static model: {self.folder}"])

    def summary(self) -> str:
        x = self.record
        return (
            f"The static model has {x['rows']:,} rows of {x['dimensions']} dimensions, for "
            f"{all_spoken(x['languages'])}. It was fitted to the vectors that "
            f"{quoted(x['teacher']) if x['teacher'] else 'its teacher'} gave {x['texts']:,} "
            f"{'phrases and lines' if x['has_running_text'] else 'words'}."
        )

    def table(self) -> list[dict[str, str]]:
        return [
            {"Method": row["name"]}
            | {
                title: f"{self.mean(row['name'], key):.1f}"
                for key, title in TITLES.items()
                if key in row["scores"]
            }
            | {"MB": f"{row['megabytes']:,.1f}" if row["megabytes"] else ""}
            | {"Lines a second": f"{row['lines_per_second']:,.0f}" if row.get("lines_per_second") else ""}
            for row in self.record["methods"]
        ]

    def mean(self, name: str, figure: str) -> float:
        """Over the languages."""
        return fmean(next(x for x in self.record["methods"] if x["name"] == name)["scores"][figure].values())

    @property
    def measured(self) -> list[str]:
        return [figure for figure in TITLES if figure in self.record["methods"][0]["scores"]]

    def method(self) -> str:
        pivot = self.record["pivot"]
        meanings = {
            "retrieval": "Retrieval is the nDCG@10 of each query among its language's passages.",
            "across": "Across languages, the queries are asked of their passages' translations.",
            "translations": f"Translations is the percentage of lines that find their {all_spoken([pivot])} line "
            f"first, in {self.record['measured_on']}.",
        }
        return " ".join([*map(meanings.__getitem__, self.measured), "Speed is that of the machine that made it."])

    def verdict(self) -> str:
        if not self.measured:
            return "The static model's quality was not measured."
        sides: dict[bool, list[str]] = {True: [], False: []}
        for figure in self.measured:
            ours, theirs = self.mean(OURS, figure), self.mean(OVERLAP, figure)
            sides[ours > theirs].append(f"{_JOBS[figure]} ({ours:.1f} against BM25's {theirs:.1f})")
        return " ".join(
            f"The static model is {'better' if is_better else 'no better'} than word overlap at {named(jobs)}."
            for is_better, jobs in sides.items()
            if jobs
        )

    def advice(self) -> list[str]:
        x, said = self.record, []
        if "retrieval" not in self.measured:
            said.append("Set `retrieval_data` to measure it on your own queries.")
        elif self.mean(OURS, "retrieval") <= self.mean(OVERLAP, "retrieval"):
            said.append("Where a query shares words with its answer, search with BM25 as well.")
        if not x["has_running_text"]:
            said.append("It learned from word lists alone. Running text, given with `--data`, makes a better one.")
        return said
