# Graft new languages onto a pretrained tokenizer. Every id of the base stays, and its languages are protected.
#
#   tokengraft run extend --data corpus/ --set model=HuggingFaceTB/SmolLM2-135M-Instruct
recipe_id: extend

base_tokenizer: openai-community/gpt2  # a Hub name, a folder or a SentencePiece .model; WordPiece, BPE or Unigram
new_tokens: 4000

sources:  # --data replaces them
  - {language: hi, dataset: wikimedia/wikipedia, config: 20231101.hi, column: text}
rows_per_language: 20_000

keep_core_segmentation: true  # false lets new tokens change any text that the base knew
keep_served_languages: true  # false protects only the core language of a multilingual base
keep_languages: []  # languages in which no word at all may be split in a new way
mark_aware: false  # true stops the base's regex from cutting words at vowel signs
candidate_factor: 4  # for a WordPiece or Unigram base: learn four times the tokens, and keep the best
