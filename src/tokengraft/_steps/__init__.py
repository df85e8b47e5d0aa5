"""From parameters and text to vocabularies. These steps use the cache, and never touch a run folder."""
