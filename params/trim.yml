# Cut a pretrained multilingual tokenizer down to your languages. `model` then shrinks the model to match.
#
#   tokengraft run trim --data corpus/ --set languages=en,de,hi
recipe_id: trim

base_tokenizer: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2  # WordPiece, BPE or Unigram
keep_tokens: auto  # the smallest size that leaves the base's model no worse, or a number
new_tokens: null  # tokens to learn from your text, in the rows that trimming frees

sources:
  - {language: en, dataset: wikimedia/wikipedia, config: 20231101.en, column: text}
  - {language: de, dataset: wikimedia/wikipedia, config: 20231101.de, column: text}
  - {language: hi, dataset: wikimedia/wikipedia, config: 20231101.hi, column: text}
rows_per_language: 20_000
english_rows_per_source: 20_000

equal_languages: true  # a language's share does not depend on the size of its text
language_weights: {}  # such as {hi: 2}

# model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2  # adds the chapter that writes the smaller model
