"""What the export chapter shows."""

from collections import defaultdict

from tokengraft._export import portability as portability_report
from tokengraft._export.exporting import refusals
from tokengraft._export.report import Report
from tokengraft._notebook.run import Run, finished
from tokengraft._tokenizer.probes import probes
from tokengraft._views import display

_EXAMPLES = 6
_SHOWN_IDS = 4


def export_fit(run: Run) -> None:
    """Which formats can hold the run's tokenizer, and why the others cannot."""
    display.table(
        [
            {"Format": format, "Holds this tokenizer": refusal is None, "Why not": refusal}
            for format, refusal in refusals(finished(run).tokenizer()).items()
        ]
    )


def export_checks(reports: list[Report]) -> None:
    """How each export fared in its runtime, and the known differences that it showed."""
    if not reports:
        return display.warning("No format can hold this tokenizer, so nothing was exported.")
    display.table(
        [
            {"Format": report.format, "Checked in": report.runtime if report.check else "not verified"}
            | {"Texts": report.check and report.check.texts, "Same ids": report.check and report.check.identical}
            for report in reports
        ]
    )
    for report in reports:
        if report.check is None:
            display.warning(f"`{report.format}`: {report.verdict}")
    differences = [
        {"Runtime": report.runtime, "Known difference": each.cause}
        | {"Texts": each.texts if report.check else None, "Shortest": each.example and each.example[:80]}
        for report in reports
        for each in report.differences
    ]
    if differences:
        display.note("These differences lie in the runtimes, and no file could remove them:")
        with display.quoting():
            display.table(differences)
        with display.quoting(False):
            display.table([{key: row[key] for key in row if key != "Shortest"} for row in differences])
    elif all(report.check for report in reports):
        display.note("Every text gave the same ids in every runtime.")


def export_usage(reports: list[Report]) -> None:
    """The files of each export, and code that loads them."""
    for report in reports:
        names = ", ".join(f"`{file.name}`" for file in report.files)
        display.note(f"For {report.runtime}: {names}. {' '.join(report.notes)}")
        display.code(report.usage)
    if reports and reports[0].end_token:
        token, index = reports[0].end_token
        display.note(f"The end token is `{token}`, with id {index}.")


def portability(run: Run) -> None:
    """What a port or another loader is likely to get wrong about the run's tokenizer."""
    findings = portability_report.portability(finished(run).tokenizer())
    if not findings:
        return display.note("This tokenizer has none of these hazards.")
    for finding in findings:
        count = f" There are {len(finding.cases):,}." if len(finding.cases) > 1 else ""
        display.note(finding.problem + count)
        if finding.cases:
            display.tokens([("For example", list(finding.cases[:_EXAMPLES]))])


def conformance(run: Run) -> None:
    """The topics of conformance.json, each with its first text and how that text's ids begin."""
    loaded, topics = finished(run).tokenizer(), defaultdict(list)
    for topic, text in probes(loaded):
        topics[topic].append(text)
    rows = []
    for topic, texts in topics.items():
        example = next(text for text in texts if text.strip())
        ids = loaded.tokenizer.encode(example, add_special_tokens=False).ids
        start = " ".join(map(str, ids[:_SHOWN_IDS])) + " …" * (len(ids) > _SHOWN_IDS)
        rows.append({"Topic": topic, "Texts": len(texts), "For example": example[:80], "Ids": start})
    display.table(rows)
