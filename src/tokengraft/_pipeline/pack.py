"""The steps of the packing notebook."""

from tokengraft._pack import Report, TokenStream, build_encoder, tokenize_corpus, write_dataset
from tokengraft._pipeline.run import Run


def token_stream(run: Run) -> TokenStream:
    """Tokenize the run's training text with its own tokenizer."""
    return tokenize_corpus(build_encoder(run._tokenizer(), run.params), run.corpus(), run.params, run._cache)


def pack(run: Run, stream: TokenStream) -> Report:
    """Cut the stream into blocks, and save them as the dataset `packed/` in the run folder."""
    with run._writing("packed") as folder:
        return Report(run.out / "packed", write_dataset(stream, run.params, folder))
