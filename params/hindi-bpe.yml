# A 10,000-token character BPE for Hindi, in the form that SentencePiece and llama.cpp run exactly.
recipe_id: hindi-bpe

sources:
  - {language: hi, dataset: wikimedia/wikipedia, config: 20231101.hi, column: text}
rows_per_language: 50_000
languages: [hi]  # with --data, only the Hindi files are read
core_language: null  # the core is only the special tokens, the 256 fallback bytes and the base alphabet

algorithm: bpe
vocab_size: 10_000
base_alphabet: U+0900-U+097F  # the Devanagari block
limit_alphabet: 1000  # rarer characters are spelled as bytes

# Two ways to tune the vocabulary on held-out text. Both need dev_data.
# dev_data: my-text/dev
# target_compression: 3.5  # stop at the smallest vocabulary with this many characters per token
# min_token_uses: 1  # replace tokens that the dev text never uses
