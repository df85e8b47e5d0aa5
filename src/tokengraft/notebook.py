"""What the notebooks call, apart from the tables and charts of `tokengraft.show`."""

from collections.abc import Mapping
from typing import Any

from tokengraft import _export, _pack
from tokengraft._analysis.analysis import Analysis, with_others
from tokengraft._analysis.text import EvaluationText
from tokengraft._corpus import Corpus
from tokengraft._model.report import Adaptation
from tokengraft._notebook import opening
from tokengraft._notebook.comparison import measure_comparison, open_comparison
from tokengraft._notebook.draft import Draft
from tokengraft._notebook.parameters import given_parameters
from tokengraft._notebook.run import Run, finished, inputs_of
from tokengraft._pipeline import products, stages
from tokengraft._pipeline.freshness import result_of
from tokengraft._pipeline.named_tokenizers import fresh_tokenizer
from tokengraft._pipeline.runner import commit
from tokengraft._pipeline.stage import Stage
from tokengraft._ship.shipping import Shipment
from tokengraft._static.report import Distillation
from tokengraft._steps import evaluation
from tokengraft._steps.survey import Survey, survey_of
from tokengraft._tokenizer import LoadedTokenizer

__all__ = [
    "adapt", "distill", "evaluation_text", "export", "export_formats", "find_run", "measure", "measure_comparison",
    "open_comparison", "open_run", "pack", "ship", "survey", "token_stream", "tokenizers_of",
]  # fmt: skip


def open_run(namespace: Mapping[str, Any]) -> Run:
    """The run that a notebook's parameters describe. Pass `globals()`, or a dict of parameters.

    Values come from `recipe`, then from the `params.yml` in the run folder `out`, then from the notebook.
    A parameter left at None is not given.
    """
    return opening.open_run(given_parameters(namespace))


def find_run(namespace: Mapping[str, Any]) -> Run:
    """Like `open_run`, but unless a `recipe` is named too, `out` must hold a run already."""
    return opening.find_run(given_parameters(namespace))


def survey(run: Run, corpus: Corpus) -> Survey:
    """Measure each source's lengths, scripts and repeats, and look for the evaluation text in it."""
    return survey_of(inputs_of(run), corpus)


def evaluation_text(run: Run) -> EvaluationText:
    """`eval_data`; else the rows that follow each source's row limit; else the bundled sample."""
    return evaluation.evaluation_text(inputs_of(run))


def tokenizers_of(run: Run) -> dict[str, LoadedTokenizer]:
    """The core, the merged tokenizer and the baselines, by name."""
    return with_others(finished(run).tokenizers(), run.params.baselines)


def measure(run: Run, text: EvaluationText | None = None) -> Analysis:
    """Measure the core, the merged tokenizer and the baselines, and write the run's `analysis` folder."""
    for baseline in run.params.baselines:
        fresh_tokenizer(baseline)
    return commit(finished(run), stages.ANALYSIS, text)


def export_formats(run: Run) -> list[str]:
    """The formats that the recipe names, or if it names none, all that can hold the run's tokenizer."""
    return products.export_formats(finished(run))


def export(run: Run, formats: list[str]) -> list[_export.Report]:
    """Write these formats into the run's `exports/`, checking each on the start of every source as well."""
    return commit(finished(run), stages.EXPORTS, formats)


def token_stream(run: Run) -> _pack.TokenStream:
    """Tokenize the run's training text with its own tokenizer."""
    return products.token_stream(finished(run))


def pack(run: Run, stream: _pack.TokenStream) -> _pack.Report:
    """Cut the stream into blocks, and save them as the dataset `packed/` in the run folder."""
    return commit(finished(run), stages.PACKED, stream)


def adapt(run: Run) -> Adaptation:
    """Fit the recipe's `model` to the run's tokenizer, tune and measure it, and write the run's `model/`.

    A finished run that has a model for its tokenizer gives that one, whatever `adapt` was told in making it.
    """
    return _made_or_kept(run, stages.MODEL)


def distill(run: Run) -> Distillation:
    """Distil the recipe's `teacher` into a static model with the run's tokenizer, and write the run's `static/`.

    A finished run that has one for its tokenizer gives that one.
    """
    return _made_or_kept(run, stages.STATIC)


def ship(run: Run) -> Shipment:
    """Write the run's model into `shipped/`, as the gguf or onnx that `exports` names, and check it."""
    if not result_of(finished(run), stages.MODEL):
        adapt(run)
    return _made_or_kept(run, stages.SHIPPED)


def _made_or_kept(run: Run, stage: Stage) -> Any:
    kept = None if isinstance(run, Draft) else result_of(finished(run), stage)
    return kept or commit(finished(run), stage)
