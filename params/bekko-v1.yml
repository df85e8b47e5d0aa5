# hotchpotch's recipe for the tokenizer of Bekko Static Embedding Multilingual v1: an English WordPiece core,
# with 39 more languages appended to it. It streams 41 sources from the Hub once, and then works from the cache.
#
#   tokengraft run bekko-v1                  the recipe's own text
#   tokengraft run bekko-v1 --data corpus/   the same settings on your text
recipe_id: bekko-multilingual-wp200k-en30k-uncased

algorithm: wordpiece
text_profile: bert        # lowercases, strips accents, and makes each Han character a word
vocab_size: 200000
english_core_size: 30000  # these ids never move
min_frequency: 2
limit_alphabet: 16000
script_balanced: false    # true gives each group of scripts about the weight of the Latin group
max_length: 512           # saved as truncation in tokenizer.json

# Each source gives its first rows that hold text. The rows after them are the evaluation text.
rows_per_language: 32768
english_rows_per_source: 32768

sources:
  # English, for the core: Wikipedia and FineWeb. The other sources repeat the settings under `&bekko`.
  - &bekko
    dataset: hotchpotch/bekko-embedding-v1-unsupervised
    revision: 4db86946dc042f8f97b675bbdbe281287c254138
    split: train
    column: pos
    language: en
    config: hotchpotch-wikipedia-multilingual-ir-pairs__enwiki-20251202-v1.1.0__qd
  - {<<: *bekko, language: en, config: hotchpotch-fineweb-ir-simulated-search-queries__english__qd}

  # Ten languages from Wikipedia retrieval pairs.
  - {<<: *bekko, language: ar, config: hotchpotch-wikipedia-multilingual-ir-pairs__arwiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: de, config: hotchpotch-wikipedia-multilingual-ir-pairs__dewiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: es, config: hotchpotch-wikipedia-multilingual-ir-pairs__eswiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: fr, config: hotchpotch-wikipedia-multilingual-ir-pairs__frwiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: it, config: hotchpotch-wikipedia-multilingual-ir-pairs__itwiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: ja, config: hotchpotch-wikipedia-multilingual-ir-pairs__jawiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: ko, config: hotchpotch-wikipedia-multilingual-ir-pairs__kowiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: pt, config: hotchpotch-wikipedia-multilingual-ir-pairs__ptwiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: ru, config: hotchpotch-wikipedia-multilingual-ir-pairs__ruwiki-20251202-v1.1.0__qd}
  - {<<: *bekko, language: zh, config: hotchpotch-wikipedia-multilingual-ir-pairs__zhwiki-20251202-v1.1.0__qd}

  # Twenty-nine languages from FineWiki.
  - {<<: *bekko, language: bg, config: huggingfacefw-finewiki__bg__qd}
  - {<<: *bekko, language: bn, config: huggingfacefw-finewiki__bn__qd}
  - {<<: *bekko, language: ca, config: huggingfacefw-finewiki__ca__qd}
  - {<<: *bekko, language: cs, config: huggingfacefw-finewiki__cs__qd}
  - {<<: *bekko, language: da, config: huggingfacefw-finewiki__da__qd}
  - {<<: *bekko, language: el, config: huggingfacefw-finewiki__el__qd}
  - {<<: *bekko, language: et, config: huggingfacefw-finewiki__et__qd}
  - {<<: *bekko, language: fa, config: huggingfacefw-finewiki__fa__qd}
  - {<<: *bekko, language: fi, config: huggingfacefw-finewiki__fi__qd}
  - {<<: *bekko, language: he, config: huggingfacefw-finewiki__he__qd}
  - {<<: *bekko, language: hi, config: huggingfacefw-finewiki__hi__qd}
  - {<<: *bekko, language: hr, config: huggingfacefw-finewiki__hr__qd}
  - {<<: *bekko, language: hu, config: huggingfacefw-finewiki__hu__qd}
  - {<<: *bekko, language: id, config: huggingfacefw-finewiki__id__qd}
  - {<<: *bekko, language: nl, config: huggingfacefw-finewiki__nl__qd}
  - {<<: *bekko, language: "no", config: huggingfacefw-finewiki__no__qd}
  - {<<: *bekko, language: pl, config: huggingfacefw-finewiki__pl__qd}
  - {<<: *bekko, language: ro, config: huggingfacefw-finewiki__ro__qd}
  - {<<: *bekko, language: sk, config: huggingfacefw-finewiki__sk__qd}
  - {<<: *bekko, language: sl, config: huggingfacefw-finewiki__sl__qd}
  - {<<: *bekko, language: sr, config: huggingfacefw-finewiki__sr__qd}
  - {<<: *bekko, language: sv, config: huggingfacefw-finewiki__sv__qd}
  - {<<: *bekko, language: sw, config: huggingfacefw-finewiki__sw__qd}
  - {<<: *bekko, language: te, config: huggingfacefw-finewiki__te__qd}
  - {<<: *bekko, language: th, config: huggingfacefw-finewiki__th__qd}
  - {<<: *bekko, language: tr, config: huggingfacefw-finewiki__tr__qd}
  - {<<: *bekko, language: uk, config: huggingfacefw-finewiki__uk__qd}
  - {<<: *bekko, language: vi, config: huggingfacefw-finewiki__vi__qd}
  - {<<: *bekko, language: yo, config: huggingfacefw-finewiki__yo__qd}
