"""What the display primitives show, as a browser draws it in a book built around one notebook."""

import contextlib

import pytest
from support.books import outputs, overflows, reading, tooltip, visit, write_notebook

from tokengraft import show
from tokengraft._book import job
from tokengraft._commands.init import init
from tokengraft._support.markup import CHART_MIME
from tokengraft._support.output import publishing
from tokengraft._views import display

TEXT = "</script><script>window.ran=1</script> {{ x }} $a$ :::{note} *b*"
CELL = f"""
import sys
import altair as alt, pandas as pd
from tokengraft._support.progress import bar, say
from tokengraft._views import display

text = {TEXT!r}
with bar("Counting", 3) as progress:
    progress.update(3)
say("A note for the terminal")
print("A library's log", file=sys.stderr)
rows = pd.DataFrame({{"name": ["हिन्दी", "العربية"], "text": text, "tokens": [1200, 34]}})
title = "A title so long that it cannot fit on one line of a phone, nor of a desktop page, without breaking"
bars = alt.Chart(rows, title=title, width=640).mark_bar().encode(y="name", x="tokens", tooltip=["text"])
display.chart(bars)
display.table(rows)
display.note(text)
display.warning(text)
display.bullets([text])
display.code(text)
display.tokens([(text, ["[CLS]", "ال", "##عربية"]), ("Hindi", ["हि", "##न्दी", "\\n"])])
display.note(f"Saved in {{out}}/metrics.csv")
"""


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    init(folder)
    prose = "# Gallery\n\nSee [publishing](../book/publishing.md) and [the corpus](01_corpus.ipynb)."
    write_notebook(folder / "notebooks" / "gallery.ipynb", CELL, title=prose)
    with contextlib.chdir(folder), publishing(folder / "out") as output:
        return job.report("gallery", {}, output, "A <b>report</b>")


def test_users_text_stays_text(gallery, browser):
    with reading(browser) as page:
        visit(page, gallery)
        assert page.locator(".cell_output").inner_text().count(TEXT) == 7
        assert TEXT in tooltip(page, page.locator(".tg-chart"))
        assert page.evaluate("window.ran") is None
        assert page.locator(".navbar-brand b").count() == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_shows_the_whole_chart_in_the_pages_own_ink(gallery, browser, scheme):
    with reading(browser, 390, scheme) as page:
        visit(page, gallery)
        assert not overflows(page)
        assert page.locator(".tg-chart").evaluate("box => box.scrollWidth <= box.clientWidth")
        ink = page.locator("article p").first.evaluate("p => getComputedStyle(p).color")
        assert page.locator(".role-axis-label text").first.evaluate("t => getComputedStyle(t).fill") == ink
        assert page.locator(".tg td").first.evaluate("td => getComputedStyle(td).color") == ink


def test_the_menu_opens_on_a_phone(gallery, browser):
    with reading(browser, 390) as page:
        visit(page, gallery)
        page.locator(".primary-toggle:visible").click()
        page.locator(".bd-sidebar-primary").get_by_role("link", name="Publish a book").click(timeout=20_000)
        page.wait_for_url("**/publishing.html")


def test_arabic_tokens_run_from_right_to_left(gallery, browser):
    with reading(browser) as page:
        visit(page, gallery)
        arabic, hindi = (
            [chip.bounding_box()["x"] for chip in row.locator("bdi").all()]
            for row in page.locator(".tg-chips").all()
        )
        assert arabic == sorted(arabic, reverse=True)
        assert hindi == sorted(hindi)


def test_a_report_holds_the_pages_it_links_to_and_no_log_or_full_path(gallery, browser):
    assert {path.stem for path in gallery.parent.glob("*.html")} == {"index", "publishing", "search"}
    with reading(browser) as page:
        visit(page, gallery)
        shown = page.locator(".cell_output").inner_text()
    assert "Saved in path/to/out/metrics.csv" in shown
    assert "library's log" not in shown


def test_the_executed_copy_has_a_chart_with_a_picture_and_no_progress(gallery):
    kept = outputs(gallery.parents[1] / "notebooks" / "gallery.ipynb")
    assert [output.text for output in kept if output.output_type == "stream"] == ["A library's log\n"]
    shown = [output.data for output in kept if output.output_type == "display_data"]
    assert set(shown[0]) == {CHART_MIME, "image/png", "text/plain"}
    assert len(shown) == 8


def test_a_table_shows_row_labels_but_not_row_numbers(capsys):
    import pandas as pd

    frame = pd.DataFrame({"tokens": [1, 3, 8]})
    show.table(frame.describe())
    assert "mean\t4.00" in capsys.readouterr().out.splitlines()
    show.table(frame[frame.tokens > 1])
    assert capsys.readouterr().out.splitlines() == ["tokens", "3", "8"]
    show.table(frame.tokens[1:])
    assert capsys.readouterr().out.splitlines() == ["tokens", "3", "8"]
    show.table(frame.groupby("tokens").agg(tokens=("tokens", "size")))
    assert "8\t1" in capsys.readouterr().out.splitlines()


def test_a_table_formats_numbers_and_says_what_it_left_out(monkeypatch):
    import pandas as pd

    shown = []
    monkeypatch.setattr(display, "_display", shown.append)
    frame = pd.DataFrame({"language": ["de", "hi", "th"], "tokens": [12000, 7, 1], "share": [0.25, None, 1]})
    display.table(frame.set_index("language"), {"share": ".0%"}, max_rows=2)
    assert shown[0]["text/plain"] == "language\ttokens\tshare\nde\t12,000\t25%\nhi\t7\t–"
    assert "The first 2 of 3 rows" in shown[0]["text/html"]
