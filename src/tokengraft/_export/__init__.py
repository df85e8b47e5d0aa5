"""Writing a tokenizer in the formats of other runtimes, and checking each file in its runtime."""

from tokengraft._export.exporting import export
from tokengraft._export.families import check_format
from tokengraft._export.report import Report

__all__ = ["Report", "check_format", "export"]
