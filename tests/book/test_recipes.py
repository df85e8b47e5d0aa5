"""The chapters differ by algorithm and by core, so each kind of recipe is run to its book, and read."""

import shutil

import pytest
from support import needs
from support.books import reading, served, visit
from support.cli import tokengraft
from support.site import TYPED, check_trying, downloaded, run_snippet
from support.text import write_made_up

from tokengraft._runs.folder import open_finished

PACKING = ["--set=pack=true", "--set=block_size=64"]
MODEL = ["--set=model_width=64", "--set=model_parameters=128000"]
RECIPES = {
    "extend": (["--set=new_tokens=200", "--set=exports=tiktoken"], "vocabulary of openai-community/gpt2"),
    "hindi-bpe": (["--vocab-size=800", "--set=exports=sentencepiece"], "not trained"),
    "kazakh-bpe": (["--vocab-size=800", *PACKING, *MODEL], "not trained"),
}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_runs_to_a_book_that_describes_it(recipe, tmp_path, browser):
    if recipe == "extend":
        needs.hub_tokenizer("openai-community/gpt2")
    flags, core = RECIPES[recipe]
    write_made_up(tmp_path / "text", ("en", "hi"))
    tokengraft("run", recipe, "--data", "text", "--set=languages=hi", "--out", "out", *flags, cwd=tmp_path)
    tokengraft("verify", "out", cwd=tmp_path)
    own, pages, reader = open_finished(tmp_path / "out").tokenizers(), {}, tmp_path / "reader"
    expected = [own["merged"].tokenizer.encode(text).ids for text in TYPED]
    with (
        served(tmp_path / "out" / "book", tmp_path / "server") as address,
        reading(browser, allowed=address) as page,
    ):
        check_trying(page, address, own["merged"], own["core"])
        chapters = sorted((tmp_path / "out" / "book").glob("0*.html"))
        shutil.rmtree(tmp_path / "out")
        assert downloaded(page, address, reader)(TYPED).input_ids == expected
        assert page.locator(f".tg-contents a[href='{chapters[-1].name}']").count() == 1
        for path in chapters:
            visit(page, address + path.name)
            pages[path.name[:2]] = page.locator("article").inner_text()
        snippet = page.locator(".tg .highlight:has(.copybtn) pre").last.inner_text()
        if "07" in pages:
            assert "first copy packed/" in pages["07"] and "packed/packing.json" in pages["07"]
            assert 'load_dataset("packed")' in snippet
            assert "Which size makes this text cheapest" in pages["05"] and "at width 64" in pages["05"]
        else:
            with page.expect_download() as download:
                page.get_by_role("link", name="exports.zip").click()
            shutil.unpack_archive(download.value.path(), reader, "zip")
            assert (
                run_snippet(snippet, reader)["tokenizer"].encode(TYPED[1])
                == own["merged"].tokenizer.encode(TYPED[1], add_special_tokens=False).ids
            )
    assert len(pages) == 6
    assert core in pages["02"]
    assert "characters of the training text" in pages["03"]
    assert "checks hold" in pages["04"]
    assert "tokens per line in Hindi (hi)" in pages["05"]
