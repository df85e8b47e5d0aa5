# The recommended recipe: multilingual WordPiece behind a fixed English core. It keeps the marks that spell
# words, loses no word to [UNK], and spends its ids where they save the most tokens.
#
#   tokengraft run balanced --data corpus/ --set dev_data=dev/ --set eval_data=eval/
based_on: bekko-v1  # for its 41 Hub sources and their row limits, which --data replaces
recipe_id: balanced

algorithm: wordpiece
vocab_size: 200_000
english_core_size: 30_000  # null for no core
limit_alphabet: 16_000
max_length: null  # no truncation is saved

text_profile: script_aware  # script_aware_cased keeps case
fold_scripts: [latin, greek, arabic, hebrew]  # whose diacritics are optional
split_han: true  # joining Han gives fewer tokens, but worse retrieval

candidate_factor: 2  # learn twice the tokens needed, add their parts, and keep those that save most
equal_languages: true  # a language's share does not depend on the size of its text
damp_counts: true
language_weights: {}  # such as {hi: 2, de: 0.5}
fairness: 0.8  # move tokens to the languages that pay most
