"""The tables, charts and computed sentences of the notebooks. Each function displays, and returns nothing."""

# ruff: noqa: F401

from tokengraft._views.analysis import by_language, heatmap, overall, retrieval, scripts, side_by_side, verdict
from tokengraft._views.compare import trade_off
from tokengraft._views.core import (
    core_contents,
    first_merges,
    merge_counts,
    setting,
    text_profile,
    trimmed_sizes,
    trimming,
)
from tokengraft._views.corpus import (
    corpus_warnings,
    document_lengths,
    script_mix,
    skipped_rows,
    sources,
    word_counts,
)
from tokengraft._views.display import chart, table
from tokengraft._views.export import conformance, export_checks, export_fit, export_usage, portability
from tokengraft._views.extension import (
    base_limits,
    candidates,
    fairness_trade,
    language_shares,
    likeliest_splits,
    selection,
    token_parts,
)
from tokengraft._views.merge import before_and_after, checks, token_use, tokenizer_files
from tokengraft._views.model import (
    model_cases,
    model_effect,
    model_rows,
    model_tuning,
    model_usage,
    model_verdict,
    model_writings,
)
from tokengraft._views.model_checks import numbers_and_indentation, rare_tokens, round_trips
from tokengraft._views.pack import packed_block, packed_dataset, packed_usage, token_stream
from tokengraft._views.playground import playground
from tokengraft._views.shipped import shipped_checks, shipped_usage
from tokengraft._views.sizing import vocabulary_size
from tokengraft._views.static import (
    static_by_language,
    static_figures,
    static_model,
    static_neighbours,
    static_usage,
    static_verdict,
)
from tokengraft._views.twins import twinned as _twinned

__all__ = sorted(name for name in globals() if not name.startswith("_"))

# Done here for all, so that no view can reach a book with the user's names in it.
globals().update({name: _twinned(globals()[name]) for name in __all__})
