"""Using a published book as its reader would, with nothing but its address."""

import contextlib
import json

from support import needs
from support.books import serve_library, visit

TYPED = [
    "The kettle isn't on the 3rd shelf.\n  Größe: 1,234",
    "यह किताब मेरी है और वह तुम्हारी है। 👍🏽",
    '<img src=x onerror="window.ran=1"><script>window.ran=1</script> &amp; __proto__',
]


def run_snippet(code, folder):
    """The names that the code defines, when it is run in `folder`."""
    names = {}
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        exec(code, names)
    return names


def downloaded(page, address, folder):
    """What the front page's code loads."""
    needs.module("transformers")
    visit(page, address)
    return run_snippet(page.locator("#how-to-load-it pre").first.inner_text(), folder)["tokenizer"]


def start_trying(page, address):
    """Start the "Try it" page, and return what it says of its checks."""
    visit(page, f"{address}try-it.html")
    page.get_by_role("button", name="Start").click()
    return page.locator(".tg-status.tg-passed, .tg-status.tg-warning").inner_text(timeout=120_000)


def shown_ids(page):
    """Those of the tokenizer, and those of its core."""
    return [json.loads(text) for text in page.locator(".tg-ids").all_inner_texts()]


def check_trying(page, address, merged, core):
    """The page gives what the library gives, for typed text and for each sample. Both are `LoadedTokenizer`s."""
    serve_library(page)
    assert "same ids as Python" in start_trying(page, address)
    box, samples = page.get_by_label("Text to tokenize"), page.get_by_label("Sample")

    def check(special=False):
        text = box.input_value()
        expected = [x.tokenizer.encode(text, add_special_tokens=special).ids for x in (merged, core)]
        assert text and shown_ids(page) == expected
        assert page.locator(".tg-count strong").all_inner_texts() == [f"{len(ids)} tokens" for ids in expected]
        known = [id for id in expected[0] if id != merged.unknown_id]
        chips = page.locator(".tg-result").first.locator("span:not(.tg-unknown) > bdi").all_text_contents()
        assert chips == [merged.spelling.readable(id).replace("\n", r"\n") for id in known]

    for index in range(samples.locator("option").count() - 1):
        samples.select_option(index=index)
        check()
    for text in TYPED:
        box.fill(text)
        check()
    page.get_by_label("Add special tokens").check()
    check(special=True)
    assert page.evaluate("window.ran") is None and not page.locator("#tg-try :is(img, script)").count()
