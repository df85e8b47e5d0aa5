"""The verdict on a comparison or a sweep, in which no tokenizer is the subject."""

from tokengraft._analysis.analysis import HEAVY_LOSS, Analysis
from tokengraft._support.wording import listed, percent, quoted
from tokengraft._text.names import all_spoken, over, spoken

EMBEDDING_WIDTH = 768


def embedding_megabytes(vocab_size: int, width: int = EMBEDDING_WIDTH) -> float:
    """The size of a float32 embedding matrix.

    >>> embedding_megabytes(200_000)
    614.4
    """
    return vocab_size * width * 4 / 1e6


def ranking(analysis: Analysis) -> list[str]:
    findings = [_cheapest(analysis), _losses(analysis), _fairest(analysis), _last_step(analysis)]
    for name in analysis.measurements:
        findings += [
            f"{quoted(name)} retrieves {-row['difference']:.1f} points of nDCG@10 worse than "
            f"{quoted(row['reference'])} in {spoken(row['language'])}, with queries {row['queries']}."
            for row in analysis.alarms(name)[:1]
        ]
    if analysis.text.is_sample:
        findings.append(
            "These figures rest on a few model-written sentences. Set `eval_data` to use your own text."
        )
    return [finding for finding in findings if finding]


def _cheapest(analysis: Analysis) -> str:
    costs = {name: analysis.mean(name, "tokens_per_line") for name in analysis.measurements}
    whole = [name for name in costs if analysis.mean(name, "unk_char_share") <= HEAVY_LOSS] or list(costs)
    best, *others = sorted(whole, key=costs.__getitem__)
    text = f"{quoted(best)} takes {costs[best]:.1f} tokens per line {over(analysis.focus)}"
    if others:
        text += f". Next is {quoted(others[0])}, with {costs[others[0]]:.1f}"
    if lossy := [name for name in costs if name not in whole]:
        return f"{text}. Left out for losing over {percent(HEAVY_LOSS)} of the characters: {listed(lossy)}."
    return f"{text}."


def _losses(analysis: Analysis) -> str:
    share, name, language = max(
        (share, name, language)
        for name in analysis.measurements
        for language, share in analysis.column(name, "unk_char_share", analysis.focus).items()
    )
    if not share:
        return f"No character is lost in {all_spoken(analysis.focus, 8)}."
    return f"The worst loss of characters is {percent(share)} of {spoken(language)}, by {quoted(name)}."


def _fairest(analysis: Analysis) -> str | None:
    if not analysis.gini_applies:
        return None
    whole = [name for name in analysis.measurements if analysis.mean(name, "unk_char_share") <= HEAVY_LOSS]
    ranked = sorted((analysis.measurements[name].overall["gini"], name) for name in whole)
    if len(ranked) < 2 or ranked[0][0] == ranked[-1][0]:
        return None
    (low, even), (high, uneven) = ranked[0], ranked[-1]
    return (
        f"Languages are served most evenly by {quoted(even)} (Gini {low:.3f}), "
        f"and least by {quoted(uneven)} ({high:.3f})."
    )


def _last_step(analysis: Analysis) -> str | None:
    """What the largest size buys over the one before it, each at its best."""
    costs: dict[int, float] = {}
    for name in sorted(analysis.swept, key=lambda name: -analysis.mean(name, "tokens_per_line")):
        costs[analysis.measurements[name].overall["vocab_size"]] = analysis.mean(name, "tokens_per_line")
    if len(costs) < 2:
        return None
    small, large = sorted(costs)[-2:]
    saving = 1 - costs[large] / costs[small]
    return (
        f"Going from {small:,} to {large:,} tokens {'saves' if saving >= 0 else 'adds'} "
        f"{percent(abs(saving))} of the tokens per line, for {embedding_megabytes(large - small):,.1f} MB "
        f"more of embeddings ({EMBEDDING_WIDTH} float32 numbers a token)."
    )
