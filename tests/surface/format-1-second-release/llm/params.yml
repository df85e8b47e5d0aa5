# Written by tokengraft: every parameter of this run. Run this file to repeat it.
# Checksum of what follows: 6d9bac85
format_version: 1
written_in: /tmp/release-2/llm
recipe_id: llm-bpe
sources: []
data: ../text
languages: []
core_language: null
rows_per_language: null
english_rows_per_source: null
encoding: null
text_column: null
language_column: null
document: line
text_profile: qwen35
split_regex: null
fold_scripts:
- latin
- greek
- arabic
- hebrew
split_han: true
max_words: null
algorithm: byte_bpe
vocab_size: 340
english_core_size: null
min_frequency: 2
limit_alphabet: null
base_alphabet: ''
candidate_factor: 1.0
target_compression: null
min_token_uses: 0
required_tokens:
- '  '
drop_tokens: []
vacated_tokens: []
script_balanced: false
equal_languages: true
language_weights: {}
damp_counts: true
fairness: 0.75
base_tokenizer: null
new_tokens: null
keep_tokens: null
keep_languages: []
keep_core_segmentation: true
core_alphabet: ''
mark_aware: false
special_tokens:
- <|im_start|>
- <|im_end|>
- <|fim_prefix|>
- <|fim_middle|>
- <|fim_suffix|>
reserved_tokens: 2
bos_token: <|startoftext|>
eos_token: null
pad_token: <|pad|>
chat_template: "{{- bos_token -}}\n{%- for message in messages -%}\n  {{- '<|im_start|>'\
  \ + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' -}}\n{%- endfor\
  \ -%}\n{%- if add_generation_prompt -%}\n  {{- '<|im_start|>assistant\\n' -}}\n\
  {%- endif -%}"
max_length: null
dev_data: null
eval_data: null
retrieval_data: null
baselines: []
model: null
tune_tokens: 0
publish_tokenizer: true
exports: []
pack: false
pack_format: parquet
packing: null
block_size: 32
prepend_bos: false
append_eos: true
render_chats: true
validation_share: 0.05
seed: 42
dataset_license: null
workers: null
scheduler: null
cache_dir: ../cache
output_dir: null
