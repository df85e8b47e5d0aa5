"""The steps of the export notebook."""

from tokengraft._export.anatomy import Anatomy
from tokengraft._export.exporting import refusals, target_for, write_checked
from tokengraft._export.report import Report
from tokengraft._pipeline.run import Run

_DOCUMENTS_PER_SOURCE = 200
_CHARACTERS_PER_DOCUMENT = 2000


def export_formats(run: Run) -> list[str]:
    """The formats that the recipe names, or if it names none, all that can hold the run's tokenizer."""
    if run.params.exports:
        return list(dict.fromkeys(run.params.exports))
    return [format for format, refusal in refusals(Anatomy(run._tokenizer())).items() if refusal is None]


def export(run: Run, formats: list[str]) -> list[Report]:
    """Write these formats into the run's `exports/`, checking each on the start of every source as well."""
    anatomy = Anatomy(run._tokenizer())
    targets = {format: target_for(anatomy, format) for format in formats}
    texts = [
        text[:_CHARACTERS_PER_DOCUMENT]
        for source in run.corpus().sources
        for text in next(source.shards()).texts()[:_DOCUMENTS_PER_SOURCE]
    ]
    with run._writing("exports") as folder:
        return [
            write_checked(target, format, folder / target.file_name, texts, run.out / "exports" / target.file_name)
            for format, target in targets.items()
        ]
