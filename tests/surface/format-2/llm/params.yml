# Written by tokengraft: every parameter of this run. Run this file to repeat it.
# Checksum of what follows: d80057fd
format_version: 2
written_in: /tmp/format-2/llm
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
- "\t\t"
- "\t\t\t"
- "\t\t\t\t"
- "\t\t\t\t\t"
- "\t\t\t\t\t\t"
- "\t\t\t\t\t\t\t"
- "\t\t\t\t\t\t\t\t"
- '  '
- '   '
- '    '
- '     '
- '      '
- '       '
- '        '
- '         '
- '          '
- '           '
- '            '
- '             '
- '              '
- '               '
- '                '
- '                 '
- '                  '
- '                   '
- '                    '
- '                     '
- '                      '
- '                       '
- '                        '
- '                         '
- '                          '
- '                           '
- '                            '
- '                             '
- '                              '
- '                               '
- '                                '
drop_tokens: []
vacated_tokens: []
script_balanced: false
equal_languages: true
language_weights: {}
damp_counts: true
fairness: 0.85
base_tokenizer: null
new_tokens: null
keep_tokens: null
rank_by: model
keep_symbols: true
keep_core_segmentation: true
keep_served_languages: true
keep_languages: []
core_alphabet: ''
mark_aware: false
special_tokens:
- <|im_start|>
- <|im_end|>
- <|fim_prefix|>
- <|fim_middle|>
- <|fim_suffix|>
- <tool_call>
- </tool_call>
- <tool_response>
- </tool_response>
reserved_tokens: 2
bos_token: <|startoftext|>
eos_token: null
pad_token: <|pad|>
chat_template: "{%- macro text_of(content) -%}\n  {%- if content is string -%}\n \
  \   {{- content -}}\n  {%- elif content -%}\n    {%- for part in content -%}{{-\
  \ part['text'] -}}{%- endfor -%}\n  {%- endif -%}\n{%- endmacro -%}\n{{- bos_token\
  \ -}}\n{%- if tools -%}\n  {{- '<|im_start|>tools' -}}\n  {%- for tool in tools\
  \ -%}{{- '\\n' -}}{{- tool | tojson -}}{%- endfor -%}\n  {{- '<|im_end|>\\n' -}}\n\
  {%- endif -%}\n{%- for message in messages -%}\n  {%- set text = text_of(message['content'])\
  \ -%}\n  {{- '<|im_start|>' + message['role'] + '\\n' -}}\n  {%- if message['role']\
  \ == 'tool' -%}\n    {{- '<tool_response>' + text + '</tool_response>' -}}\n  {%-\
  \ else -%}\n    {{- text -}}\n  {%- endif -%}\n  {%- for entry in message['tool_calls']\
  \ or [] -%}\n    {%- set call = entry['function'] or entry -%}\n    {%- if text\
  \ or not loop.first -%}{{- '\\n' -}}{%- endif -%}\n    {{- '<tool_call>{\"name\"\
  : \"' + call['name'] + '\", \"arguments\": ' -}}\n    {%- if call['arguments'] is\
  \ string -%}\n      {{- call['arguments'] -}}\n    {%- else -%}\n      {{- call['arguments']\
  \ | tojson -}}\n    {%- endif -%}\n    {{- '}</tool_call>' -}}\n  {%- endfor -%}\n\
  \  {{- '<|im_end|>\\n' -}}\n{%- endfor -%}\n{%- if add_generation_prompt -%}\n \
  \ {{- '<|im_start|>assistant\\n' -}}\n{%- endif -%}"
max_length: null
dev_data: null
eval_data: null
retrieval_data: null
baselines: []
model_width: null
model_parameters: null
model: null
tune_tokens: auto
tune: null
teacher: null
dimensions: 256
teacher_tokens: auto
publish_tokenizer: true
publish_text: false
exports: []
pack: false
pack_format: parquet
packing: null
block_size: 2048
prepend_bos: false
append_eos: true
render_chats: true
shuffle: true
pack_weights: {}
validation_share: 0.05
seed: 42
dataset_license: null
workers: null
scheduler: null
cache_dir: ../cache
output_dir: null
