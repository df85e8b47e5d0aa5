import gzip

import pytest
from support import needs

from tokengraft._analysis.metrics import measure_all
from tokengraft._params import Params
from tokengraft._steps.evaluation import given_text
from tokengraft._support.cache import Cache


@pytest.mark.slow
def test_real_news_is_aligned_and_a_hub_model_measures_as_transformers_counts_it():
    name, folder = "google-bert/bert-base-multilingual-cased", needs.shared_data() / "dev"
    loaded = needs.hub_tokenizer(name)
    theirs = needs.module("transformers").AutoTokenizer.from_pretrained(name)
    text = given_text(str(folder), Params())
    (measurement,) = measure_all({name: loaded}, text, Cache())
    assert text.aligned and len(text.lines) == 40
    for language, row in measurement.languages.items():
        lines = gzip.decompress((folder / f"{language}.txt.gz").read_bytes()).decode().split("\n")[:-1]
        batch = theirs(lines, add_special_tokens=False, return_offsets_mapping=True)
        spans = zip(sum(batch["input_ids"], []), sum(batch["offset_mapping"], []), strict=True)  # noqa: RUF017
        lost = sum(end - start for id, (start, end) in spans if id == theirs.unk_token_id)
        assert row["tokens"] == sum(map(len, batch["input_ids"]))
        assert row["unk_char_share"] == pytest.approx(lost / len("".join(lines)))
