# The bekko-v1 recipe on few rows, to try the whole path before streaming all of its text.
#
#   tokengraft run bekko-small
#   tokengraft run bekko-small --data corpus/ --rows-per-language 1000
based_on: bekko-v1
recipe_id: bekko-small

vocab_size: 30000  # Chinese, Japanese and Korean need thousands of these for their characters alone
english_core_size: 3000

rows_per_language: 1000
english_rows_per_source: 2000
