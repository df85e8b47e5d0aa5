# A byte-level BPE for a new multilingual language model. Any text decodes back exactly.
#
#   tokengraft run llm-bpe --data corpus/ --set dev_data=dev/ --set eval_data=eval/
recipe_id: llm-bpe

sources:  # --data replaces them
  - &wikipedia {language: en, dataset: wikimedia/wikipedia, config: 20231101.en, column: text}
  - {<<: *wikipedia, language: de, config: 20231101.de}
  - {<<: *wikipedia, language: fi, config: 20231101.fi}
  - {<<: *wikipedia, language: ru, config: 20231101.ru}
  - {<<: *wikipedia, language: el, config: 20231101.el}
  - {<<: *wikipedia, language: ar, config: 20231101.ar}
  - {<<: *wikipedia, language: hi, config: 20231101.hi}
  - {<<: *wikipedia, language: te, config: 20231101.te}
  - {<<: *wikipedia, language: th, config: 20231101.th}
  - {<<: *wikipedia, language: zh, config: 20231101.zh}
  - {<<: *wikipedia, language: ko, config: 20231101.ko}
  - {<<: *wikipedia, language: sw, config: 20231101.sw}
rows_per_language: 20_000
core_language: null  # the core is only the special tokens and the 256 bytes

algorithm: byte_bpe
text_profile: qwen35  # keeps combining marks inside words and digits apart, and llama.cpp runs it exactly
vocab_size: 64_000  # a multiple of 128, and every id fits in 16 bits

equal_languages: true  # a language's share does not depend on the size of its text
damp_counts: true
fairness: 0.85  # 1 makes every language cost the same

# With <|endoftext|>, which ends a document, these take ids 0 to 127. Your own special_tokens are added to them.
bos_token: <|startoftext|>
pad_token: <|pad|>
special_tokens: [
  <|im_start|>, <|im_end|>, <|fim_prefix|>, <|fim_middle|>, <|fim_suffix|>,
  <tool_call>, </tool_call>, <tool_response>, </tool_response>,
]
reserved_tokens: 116

# The token that ends an answer here, <|im_end|>, becomes the tokenizer's eos_token.
chat_template: |-
  {%- macro text_of(content) -%}
    {%- if content is string -%}
      {{- content -}}
    {%- elif content -%}
      {%- for part in content -%}{{- part['text'] -}}{%- endfor -%}
    {%- endif -%}
  {%- endmacro -%}
  {{- bos_token -}}
  {%- if tools -%}
    {{- '<|im_start|>tools' -}}
    {%- for tool in tools -%}{{- '\n' -}}{{- tool | tojson -}}{%- endfor -%}
    {{- '<|im_end|>\n' -}}
  {%- endif -%}
  {%- for message in messages -%}
    {%- set text = text_of(message['content']) -%}
    {{- '<|im_start|>' + message['role'] + '\n' -}}
    {%- if message['role'] == 'tool' -%}
      {{- '<tool_response>' + text + '</tool_response>' -}}
    {%- else -%}
      {{- text -}}
    {%- endif -%}
    {%- for entry in message['tool_calls'] or [] -%}
      {%- set call = entry['function'] or entry -%}
      {%- if text or not loop.first -%}{{- '\n' -}}{%- endif -%}
      {{- '<tool_call>{"name": "' + call['name'] + '", "arguments": ' -}}
      {%- if call['arguments'] is string -%}
        {{- call['arguments'] -}}
      {%- else -%}
        {{- call['arguments'] | tojson -}}
      {%- endif -%}
      {{- '}</tool_call>' -}}
    {%- endfor -%}
    {{- '<|im_end|>\n' -}}
  {%- endfor -%}
  {%- if add_generation_prompt -%}
    {{- '<|im_start|>assistant\n' -}}
  {%- endif -%}

# Runs of 2 to 8 tabs and of 2 to 32 spaces. Your own required_tokens are added to them.
required_tokens: [
  "\t\t", "\t\t\t", "\t\t\t\t", "\t\t\t\t\t", "\t\t\t\t\t\t", "\t\t\t\t\t\t\t", "\t\t\t\t\t\t\t\t",
  "  ", "   ", "    ", "     ", "      ", "       ", "        ", "         ", "          ", "           ",
  "            ", "             ", "              ", "               ", "                ",
  "                 ", "                  ", "                   ", "                    ",
  "                     ", "                      ", "                       ", "                        ",
  "                         ", "                          ", "                           ",
  "                            ", "                             ", "                              ",
  "                               ", "                                ",
]

# exports: [gguf, tiktoken]  # adds the export chapter
