"""What the analysis chapter and the comparison show. Every sentence is computed from the figures."""

from collections import Counter

from tokengraft._analysis import bundled
from tokengraft._analysis.analysis import CORE, HEAVY_LOSS, Analysis
from tokengraft._analysis.retrieval import AS_TYPED, MEAN, UNACCENTED
from tokengraft._support.errors import InputError
from tokengraft._support.markup import VERDICT
from tokengraft._support.wording import counted, listed, percent, quoted
from tokengraft._text.names import all_spoken, language_label, over, spoken
from tokengraft._views import display
from tokengraft._views import metric_charts as charts
from tokengraft._views.metric_charts import Metric

_METRICS = {
    "tokens_per_line": Metric("How many tokens does a line take?", "Tokens per line", ".1f"),
    "bytes_per_token": Metric(
        "How much text does a token carry?", "UTF-8 bytes per token", ".2f", better="Higher"
    ),
    "characters_per_token": Metric(
        "How many characters does a token carry?", "Characters per token", ".2f", better="Higher"
    ),
    "tokens_per_word": Metric(
        "Into how many tokens does a word fall?",
        "Tokens per word",
        ".2f",
        "No language here puts spaces between its words, so tokens per word is not defined.",
    ),
    "premium_over_english": Metric(
        "What does the same content cost, against English?",
        "Tokens, as a multiple of English's",
        ".2f",
        "The premium needs English and its translations, aligned line by line. This text is not that.",
    ),
    "unk_char_share": Metric(
        "How much text is dropped, or becomes the unknown token?",
        "Share of characters lost (logarithmic)",
        ".2%",
        "In the languages charted above, no character is lost.",
        rewards_loss=False,
        ticks=(0, 0.0001, 0.001, 0.01, 0.1, 1),
    ),
    "merged_word_share": Metric(
        "How many words does normalisation make the same as another?",
        "Share of distinct words",
        ".1%",
        "Normalisation makes no two words the same, leaving case aside.",
        rewards_loss=False,
    ),
}
_MOST_SCRIPTS, _SMALLEST_SHARE, _MOST_EXAMPLES = 14, 0.005, 12


def verdict(analysis: Analysis) -> None:
    """The findings, and the text that they rest on."""
    display.bullets(analysis.findings, VERDICT)
    text = analysis.text
    lines, languages = sum(size.lines for size in text.sizes.values()), len(text.lines)
    sentence = f"Measured on {text.origin}: {counted(lines, 'line')} in {counted(languages, 'language')}."
    if text.aligned:
        sentence += " The lines are translations of each other, so languages can be compared."
    elif text.parallel:
        odd = all_spoken(language for language in text.lines if language not in text.parallel)
        sentence += f" All but {odd} are translations of each other. Only they count for the premium and Gini."
    elif languages > 1:
        sentence += (
            " The lines are not aligned across languages: compare tokenizers, not one language with another."
        )
    if left_out := languages - len(analysis.charted):
        sentence += f" The charts leave out {left_out} languages that were not trained, which `metrics.csv` has."
    display.note(sentence)


def by_language(analysis: Analysis, column: str) -> None:
    """Chart one column of metrics.csv, such as `tokens_per_line`."""
    if column not in _METRICS:
        raise InputError(f"There is no chart of {column!r}. Choose one of: {', '.join(_METRICS)}.")
    metric, lead = _METRICS[column], analysis.lead
    names = list(analysis.measurements if column in ("tokens_per_line", "unk_char_share") else analysis.usable)
    order = list(analysis.column(lead, column, analysis.charted))
    if not metric.rewards_loss:  # these are zero for most languages
        order = [x for x in order if any(analysis.measurements[name].languages[x][column] for name in names)]
    if not order:
        return (display.not_applicable if metric.rewards_loss else display.note)(metric.absent)
    display.chart(charts.language_chart(analysis, names, column, metric, order))
    sentences = [_range(analysis, lead, column)]
    if left_out := [language for language in analysis.charted if language not in order]:
        reason = "It is not defined for" if metric.rewards_loss else "Every tokenizer has zero for"
        sentences.append(f"{reason} {all_spoken(left_out)}.")
    display.note(" ".join(sentences))
    if column == "merged_word_share":
        with display.quoting():
            _merged_examples(analysis, names)


def overall(analysis: Analysis) -> None:
    """Gini, Rényi efficiency, unused and unreachable tokens, and changed lines."""
    figures = {name: measurement.overall for name, measurement in analysis.measurements.items()}
    titles = {
        "vocab_size": ("Tokens in the vocabulary (fewer need less memory)", ","),
        "gini": (f"Gini over {len(analysis.text.parallel)} languages (lower is more even)", ".3f"),
        "renyi_efficiency": ("Rényi efficiency (higher is more even use of the tokens)", ".3f"),
        "unused_tokens": ("Tokens that this text does not use (lower is better)", ","),
        "unreachable_tokens": ("Tokens that no text was found to give (lower is better)", ","),
    }
    if len(analysis.charted) < len(analysis.text.lines):  # it would be about languages that were not trained
        del titles["gini"]
    means = {name: analysis.mean(name, "tokens_per_line") for name in analysis.usable}
    scope = over(analysis.focus).replace("`", "")
    panels = {f"Tokens per line {scope} (lower is better)": (".1f", means)}
    for column, (title, number_format) in titles.items():
        if values := {name: row[column] for name, row in figures.items() if row[column] is not None}:
            panels[title] = (number_format, values)
    if analysis.subject and analysis.english_core and analysis.text.english:
        changed = figures[analysis.subject]["english_changed_lines"]
        title = f"English lines that are not split as by the {analysis.start} (lower is better)"
        panels[title] = (",", {analysis.subject: changed})
    display.chart(charts.overall_chart(analysis, panels))
    lead = analysis.measurements[analysis.lead]
    tokens = sum(row["tokens"] for row in lead.languages.values())
    sentences = [] if analysis.text.parallel else ["Gini needs aligned text in two or more languages."]
    if tokens < 10 * lead.overall["vocab_size"]:
        sentences.append(
            f"The text is only {counted(tokens, 'token')} long, so many tokens go unused for that alone."
        )
    if lead.unreachable:
        examples = listed(map(lead.tokenizer.spelling.readable, lead.unreachable[::-1]), 5)
        sentences.append(f"For {quoted(lead.name)}, no text was found that gives {examples}.")
    display.note(" ".join([*sentences, *_changes(analysis)]) or f"No token of {quoted(lead.name)} is unreachable.")


def scripts(analysis: Analysis) -> None:
    """The share of the vocabulary that each script holds."""
    names, lead = list(analysis.usable), analysis.measurements[analysis.lead]
    largest: Counter[str] = Counter()
    for name in names:
        measurement = analysis.measurements[name]
        largest.update({x: count / measurement.scripts.total() for x, count in measurement.scripts.items()})
    visible = [script for script, share in largest.most_common(_MOST_SCRIPTS) if share >= _SMALLEST_SHARE]
    shown = sorted(visible, key=lambda script: -lead.scripts[script])
    groups = {script: [script] for script in shown}
    if others := [script for script in largest if script not in groups]:
        groups["Other scripts"] = others
    rows = []
    for name in names:
        measurement = analysis.measurements[name]
        for label, members in groups.items():
            tokens = sum(measurement.scripts[script] for script in members)
            used = sum(measurement.used_scripts[script] for script in members)
            share = tokens / measurement.scripts.total()
            rows.append({"tokenizer": name, "script": label, "tokens": tokens, "used": used, "share": share})
    display.chart(charts.script_chart(analysis, names, rows, list(groups)))
    script, tokens = lead.scripts.most_common(1)[0]
    display.note(
        f"The largest group in {quoted(lead.name)} is {script}, with {percent(tokens / lead.scripts.total())} of "
        f"the vocabulary. This text uses {lead.used_scripts[script]:,} of those {tokens:,} tokens."
    )


def heatmap(analysis: Analysis) -> None:
    """Tokens per line for every language and tokenizer."""
    names, lead = list(analysis.usable), analysis.lead
    if len(names) < 2:
        return display.not_applicable("There is nothing to compare with. Name runs or Hub models in `baselines`.")
    reference, rows, wins = analysis.column(lead, "tokens_per_line", analysis.charted), [], Counter[str]()
    for language, cost in reference.items():
        cells: list[dict] = []
        for name in names:
            row = analysis.measurements[name].languages[language]
            value, lost = row["tokens_per_line"], row["unk_char_share"]
            cells.append(
                {"language": charts.row_label(analysis, language), "tokenizer": name, "value": value}
                | {"ratio": value / cost if value and cost else 1, "lost": lost}
                | {"label": f"{value:.1f}{'*' if lost > HEAVY_LOSS else ''}"}
            )
        whole = [cell for cell in cells if cell["lost"] <= HEAVY_LOSS]
        wins.update(cell["tokenizer"] for cell in whole if cell["value"] == min(x["value"] for x in whole))
        rows += cells
    display.chart(charts.heatmap_chart(rows, names, [row["language"] for row in rows[:: len(names)]], lead))
    if wins:
        places = ", ".join(f"{quoted(name)} in {counted(count, 'language')}" for name, count in wins.most_common())
        display.note(f"The fewest tokens, among those that keep the text and counting ties: {places}.")


def retrieval(analysis: Analysis) -> None:
    """Differences in nDCG@10 from the reference tokenizer, with their intervals."""
    if not analysis.retrieval:
        return display.not_applicable("To measure this, set `retrieval_data` to files of `query` and `pos` pairs.")
    reference = analysis.retrieval[0]["reference"]
    names = [name for name in analysis.usable if name != reference]
    means = {(row["tokenizer"], row["queries"]): row for row in analysis.retrieval if row["language"] == MEAN}
    if names:
        display.chart(charts.retrieval_chart(analysis, [x for x in analysis.retrieval if x["tokenizer"] in names]))
    display.table(
        [
            {
                "Tokenizer": name,
                "Mean nDCG@10": means[name, AS_TYPED]["ndcg_at_10"],
                "With unaccented queries": means[name, UNACCENTED]["ndcg_at_10"],
            }
            for name in [reference, *names]
        ],
        {"Mean nDCG@10": ".1f", "With unaccented queries": ".1f"},
    )
    judged = [analysis.subject] if analysis.subject else names
    alarms = {name: list(dict.fromkeys(row["language"] for row in analysis.alarms(name))) for name in judged}
    worse = [f"{quoted(name)} in {all_spoken(languages)}" for name, languages in alarms.items() if languages]
    if worse:
        display.warning(f"Clearly worse than {quoted(reference)}: {'; '.join(worse)}.")
    elif names:
        display.note(f"With {listed(judged)}, no language is clearly worse than with {quoted(reference)}.")
    if analysis.bare_core and reference == CORE:
        display.note(
            "The core alone is an easy reference. Name the tokenizer that you would replace in `baselines`."
        )


def side_by_side(analysis: Analysis, languages: list[str] | None = None, line: int | None = None) -> None:
    """One line of each language as every tokenizer splits it. By default, up to four scripts and a short line."""
    text, lead = analysis.text, analysis.lead
    if languages is None:
        costs = analysis.column(lead, "tokens_per_line", analysis.focus)
        dearest = {text.sizes[language].script: language for language in reversed(costs)}
        languages = [language for language in costs if language in dearest.values()][:3]
        if text.english and (analysis.english_core or text.english in analysis.focus):
            languages = [*dict.fromkeys([text.english, *languages])]
    if unknown := [language for language in languages if language not in text.lines]:
        raise InputError(f"The evaluation text has no {unknown[0]!r}. It has: {', '.join(text.lines)}.")
    for language in languages:
        lines = text.lines[language]
        is_parallel = {languages[0], language} <= set(text.parallel)  # then all show the same line
        row = _short_line(analysis, languages[0] if is_parallel else language) if line is None else line
        if not 0 <= row < len(lines):
            raise InputError(f"There is no line {row} in {language}. Choose from 0 to {len(lines) - 1}.")
        shown = lines[row] if len(lines[row]) <= 300 else lines[row][:300] + "…"
        with display.quoting():
            _splits(analysis, language, shown)
    with display.quoting(False):
        display.note("These lines are from the bundled sample, which is model-written.")
        for language, lines in bundled.examples_for(languages).items():
            _splits(analysis, language, lines[0])


def _splits(analysis: Analysis, language: str, line: str) -> None:
    tokenizers = {name: each.tokenizer for name, each in analysis.measurements.items()}
    display.tokens([(language_label(language), line), *display.splits(tokenizers, line)])


def _range(analysis: Analysis, name: str, column: str) -> str:
    values, metric = analysis.column(name, column, analysis.charted), _METRICS[column]
    texts = [
        f"{percent(value) if '%' in metric.format else format(value, metric.format)} in {spoken(language)}"
        for language, value in values.items()
    ]
    if not any(values.values()):
        return f"With {quoted(name)} this is zero throughout."
    if len(texts) == 1:
        return f"With {quoted(name)} this is {texts[0]}."
    if not metric.rewards_loss:
        return f"With {quoted(name)} the highest is {texts[0]}."
    return f"With {quoted(name)} this runs from {texts[-1]} to {texts[0]}."


def _merged_examples(analysis: Analysis, names: list[str]) -> None:
    name = max(
        [analysis.lead, *names],
        key=lambda x: any(analysis.column(x, "merged_word_share", analysis.charted).values()),
    )
    merged = analysis.measurements[name].merged_words
    heading, rows = f"Words that {name} makes the same", []
    for language, share in analysis.column(name, "merged_word_share", analysis.charted).items():
        if share:
            examples = ";  ".join(" = ".join(group[:4]) for group in merged[language].examples)
            rows.append({"Language": language_label(language), "Share": share, heading: examples})
    display.table(rows, {"Share": ".1%"}, max_rows=_MOST_EXAMPLES)


def _changes(analysis: Analysis) -> list[str]:
    language, name = analysis.text.english, analysis.subject
    if not (language and name and analysis.english_core):
        return []
    row = analysis.measurements[name].languages[language]
    lines, changed, longer = counted(row["lines"], "English line"), row["changed_lines"], row["longer_lines"]
    if not changed:
        return [f"Each of the {lines} is split exactly as by the {analysis.start}."]
    return [f"{changed:,} of {lines} are not split as by the {analysis.start}, and {longer:,} became longer."]


def _short_line(analysis: Analysis, language: str) -> int:
    """Of the first lines, the one that is nearest to 60 characters."""
    lines = analysis.text.lines[language]
    shared = analysis.text.shared_rows.tolist() if language in analysis.text.parallel else []
    rows = shared or [row for row, line in enumerate(lines) if line.strip()]
    return min(rows[:50], key=lambda row: abs(len(lines[row]) - 60))
