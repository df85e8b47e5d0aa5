recipe_id: balanced
text_profile: script_aware
vocab_size: 200_000
english_core_size: 30_000
candidate_factor: 2
equal_languages: true
damp_counts: true
fairness: 0.8
