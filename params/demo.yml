# A small multilingual tokenizer that needs no network: the balanced recipe, trained on the real word
# frequencies of the wordfreq package (Robyn Speer, CC BY-SA 4.0) and measured on a model-written sample.
based_on: balanced
recipe_id: demo

vocab_size: 64_000
english_core_size: 8000
fairness: 0  # it needs running text or parallel dev_data

rows_per_language: 20_000  # the most frequent words of each list
english_rows_per_source: 25_000
sources:
  - {language: ar, wordfreq: ar}
  - {language: bg, wordfreq: bg}
  - {language: bn, wordfreq: bn}
  - {language: ca, wordfreq: ca}
  - {language: cs, wordfreq: cs}
  - {language: da, wordfreq: da}
  - {language: de, wordfreq: de}
  - {language: el, wordfreq: el}
  - {language: en, wordfreq: en}
  - {language: es, wordfreq: es}
  - {language: fa, wordfreq: fa}
  - {language: fi, wordfreq: fi}
  - {language: fr, wordfreq: fr}
  - {language: he, wordfreq: he}
  - {language: hi, wordfreq: hi}
  - {language: hu, wordfreq: hu}
  - {language: id, wordfreq: id}
  - {language: it, wordfreq: it}
  - {language: ja, wordfreq: ja}
  - {language: ko, wordfreq: ko}
  - {language: nl, wordfreq: nl}
  - {language: "no", wordfreq: "no"}
  - {language: pl, wordfreq: pl}
  - {language: pt, wordfreq: pt}
  - {language: ro, wordfreq: ro}
  - {language: ru, wordfreq: ru}
  - {language: sk, wordfreq: sk}
  - {language: sl, wordfreq: sl}
  - {language: sv, wordfreq: sv}
  - {language: tr, wordfreq: tr}
  - {language: uk, wordfreq: uk}
  - {language: vi, wordfreq: vi}
  - {language: zh, wordfreq: zh}
