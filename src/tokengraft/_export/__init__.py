"""Writing a tokenizer in the formats of other runtimes, and checking each file in its runtime."""

from tokengraft._export.families import check_format

__all__ = ["check_format"]
