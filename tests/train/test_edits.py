"""An edit is a parameter: it survives later stages, other settings and a repeat."""

import nbformat
import pytest
from support import needs
from support.trained import tokens_of

import tokengraft
from tokengraft import InputError
from tokengraft._commands.verify import verify
from tokengraft.notebook import open_run

CORES = [("balanced", {}), ("bekko-v1", {}), ("kazakh-bpe", {"english_core_size": 600, "core_language": "en"})]


def words_of(vocabulary):
    """Two early tokens, which any later stage would want back."""
    return [token for token in vocabulary.tokens if token.isalpha() and len(token) > 2][:2]


def repeats(run, tmp_path):
    again = tokengraft.train(run.out / "params.yml", out=tmp_path / "again", cache_dir=tmp_path / "empty")
    return again.manifest()["tokenizer_sha256"] == run.manifest()["tokenizer_sha256"] and "Verified" in verify(
        run.out
    )


@pytest.mark.parametrize(("recipe", "settings"), CORES)
def test_tokens_dropped_from_the_core_stay_out(train, tmp_path, recipe, settings):
    run = open_run({"out": train(recipe, **settings).out})
    unwanted = words_of(run.core())
    for _ in range(2):  # as when a cell is run twice
        run.save_core(run.core().without(unwanted).without(unwanted))
    for changes in ({}, {"candidate_factor": 2}):
        later = open_run({"out": run.out} | changes)
        assert later.manifest()["edited_stages"] == ["core"]
        assert set(unwanted).isdisjoint(tokens_of(later)) and set(unwanted) <= set(later.params.drop_tokens)
        assert len(tokens_of(later)) == later.params.vocab_size
    assert repeats(later, tmp_path)
    assert not (run.out / "edits").exists()


@pytest.mark.parametrize(("recipe", "settings"), CORES)
def test_edits_of_all_three_kinds_in_one_notebook_repeat(train, tmp_path, recipe, settings):
    run = open_run({"out": train(recipe, **settings).out})
    core, counts = run.core().without(first := words_of(run.core())), run.counts()
    candidates = run.learn_candidates(core, counts)
    additions = run.select(core, candidates.without(second := words_of(candidates)), counts)
    additions = additions.without(third := additions.tokens[-1:])
    run.save_tokenizer(core, additions)
    assert tokens_of(run) == [*core.tokens, *additions.tokens]
    assert {*first, *second, *third}.isdisjoint(tokens_of(run))
    assert run.manifest()["repeatable"] and repeats(run, tmp_path)


def test_drop_tokens_may_be_a_file_and_leaves_the_size_alone(train, tmp_path):
    usual = train("balanced")
    unwanted = [*words_of(usual.core()), *words_of(usual.additions())]
    (tmp_path / "drop.txt").write_text("\r\n".join([*unwanted, "", "never-learned"]), encoding="utf-8-sig")
    run = train("balanced", drop_tokens=str(tmp_path / "drop.txt"))
    assert run.params.drop_tokens == [*unwanted, "never-learned"]
    assert set(unwanted).isdisjoint(tokens_of(run)) and len(tokens_of(run)) == len(tokens_of(usual))
    with pytest.raises(InputError, match=r"absent\.txt"):
        train("balanced", drop_tokens="absent.txt")
    with pytest.raises(InputError, match="fixed by the recipe"):
        train("balanced", drop_tokens=["[PAD]"])


def test_taking_a_token_off_the_list_brings_it_back(train):
    usual = train("bekko-v1")
    run = train("bekko-v1", drop_tokens=words_of(usual.core()))
    back = open_run({"out": run.out, "drop_tokens": "null"})
    assert back.manifest()["tokenizer_sha256"] == usual.manifest()["tokenizer_sha256"]


def test_a_misspelt_token_is_still_an_error(train):
    with pytest.raises(InputError, match="not among"):
        train("bekko-v1").core().without(["no such token"])


def test_additions_from_another_run_are_kept_but_marked(train):
    run, other = train("bekko-v1"), train("bekko-v1", vocab_size=1400)
    run.save_tokenizer(run.core(), other.additions())
    assert tokens_of(run) == tokens_of(other)
    assert (run.manifest()["repeatable"], run.params.drop_tokens) == (False, [])


def test_drop_tokens_in_a_first_cell_add_to_the_edits_and_an_empty_list_undoes_them(train):
    run = open_run({"out": train("balanced").out})
    by_hand, listed = words_of(run.core())
    run.save_core(run.core().without([by_hand]))
    assert {by_hand, listed}.isdisjoint(open_run({"out": run.out, "drop_tokens": [listed]}).vocabulary().token)
    assert {by_hand, listed} <= set(open_run({"out": run.out, "drop_tokens": []}).vocabulary().token)


@pytest.mark.parametrize(
    ("recipe", "typed"),
    [("balanced", str.upper), ("bekko-v1", str.title), ("kazakh-bpe", lambda word: f" {word}")],
)
def test_entries_are_spelled_as_tokens_and_one_that_matches_nothing_is_named(train, capsys, recipe, typed):
    usual = train(recipe).vocabulary()
    words = usual[usual.text.str.fullmatch("▁?[a-z]{3,}") & ~usual.token.str.startswith("##")]
    if recipe == "kazakh-bpe":
        words = words[words.text.str.startswith("▁")]
    token, text = words.iloc[0][["token", "text"]]
    run = train(recipe, drop_tokens=[typed(text.strip("▁")), "zzzqq"])
    assert run.params.drop_tokens == [token, "zzzqq"] and token not in tokens_of(run)
    assert "match nothing in the training text: 'zzzqq'." in capsys.readouterr().err


@pytest.mark.parametrize("name", ["05_analysis", "06_export", "07_pack", "08_model"])
def test_a_later_notebook_lists_the_runs_when_out_is_mistyped(train, tmp_path, name):
    run, cells = train("balanced"), nbformat.read(needs.REPO / "notebooks" / f"{name}.ipynb", 4).cells
    opening = next(cell.source for cell in cells if "(globals())" in cell.source and cell.cell_type == "code")
    with pytest.raises(InputError, match=f"There is no run in .* These are runs: .*{run.out.name}"):
        exec(opening, {"In": [], "out": str(tmp_path / "rum0")})
    assert not (tmp_path / "rum0").exists()
