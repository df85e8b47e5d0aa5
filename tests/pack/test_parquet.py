"""Our Parquet files, as PyArrow reads them."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import example, given
from hypothesis import strategies as st

from tokengraft._pack.parquet import write_parquet
from tokengraft._tokenizer.rows import Rows

ROW = st.lists(st.sampled_from([0, 1, 255, 256, 2**16, 2**31 - 1, -100]), min_size=1, max_size=70)
GROUP = st.lists(st.tuples(ROW, ROW), min_size=1, max_size=3)


@given(st.lists(GROUP, min_size=1, max_size=4))
@example([[([7], [8])]] * 15)  # from 15 items on, Thrift writes a list's length in another way
@example([[([7], [8])]] * 200)
@example([[(list(range(70_000)), [1]), ([2], [3, 4])]])
def test_pyarrow_reads_what_was_written(groups):
    def columns(group):
        ids, other = (Rows.of(rows) for rows in zip(*group, strict=True))
        return {"input_ids": ids, "labels": ids, "other": other}

    file, rows = io.BytesIO(), [row for group in groups for row in group]
    assert write_parquet(file, map(columns, groups)) == len(rows)
    parquet = pq.ParquetFile(file)
    assert parquet.read().to_pylist() == [{"input_ids": ids, "labels": ids, "other": other} for ids, other in rows]
    assert parquet.schema_arrow.types == [pa.list_(pa.int32())] * 3
    assert (parquet.metadata.num_rows, parquet.num_row_groups) == (len(rows), len(groups))
