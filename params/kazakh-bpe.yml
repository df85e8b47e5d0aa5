# A 32,000-token byte-level BPE for training a language model. Any text decodes back exactly.
recipe_id: kazakh-bpe

sources:
  - {language: kk, dataset: wikimedia/wikipedia, config: 20231101.kk, column: text}
rows_per_language: 100_000
core_language: null  # the core is only <|endoftext|> and the 256 bytes

algorithm: byte_bpe
text_profile: qwen35  # keeps combining marks inside words; gpt2 is the other choice
vocab_size: 32_000

# exports: [gguf, tiktoken]  # adds the export chapter
# pack: true  # adds the chapter that packs the text into a dataset
