import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tokengraft._text.texts import Texts
from tokengraft._tokenizer.rows import Rows

ROW = st.lists(st.integers(0, 2), max_size=3)


@given(st.lists(st.text("a\0é", max_size=4), max_size=5))
def test_texts_keep_their_bytes_and_bounds(texts):
    joined = Texts.from_texts(texts)
    assert joined.data.tobytes() == "".join(texts).encode()
    assert joined.sizes().tolist() == [len(text.encode()) for text in texts]


@given(st.lists(st.tuples(ROW, ROW), min_size=1, max_size=6))
def test_rows_differ_where_lists_do(pairs):
    def rows(lists):
        return Rows(np.array([id for row in lists for id in row], np.int32), np.array(list(map(len, lists))))

    ours, theirs = map(rows, zip(*pairs, strict=True))
    assert ours.differing(theirs).tolist() == [a != b for a, b in pairs]


@given(st.lists(st.lists(st.integers(0, 1), max_size=40), min_size=1, max_size=5), st.data())
def test_rows_of_any_type_are_gathered_as_lists_are(lists, data):
    joins = data.draw(st.lists(st.lists(st.integers(0, len(lists) - 1), max_size=3), max_size=4))
    numbers, rows = Rows.of(joins), Rows.of(lists)
    for dtype in (np.int32, np.uint16, bool):
        gathered = Rows(rows.ids.astype(dtype), rows.lengths).gather(numbers.ids, numbers.lengths)
        assert [row.tolist() for row in gathered.lines()] == [
            [x for n in join for x in lists[n]] for join in joins
        ]
