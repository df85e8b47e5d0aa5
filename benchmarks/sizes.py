"""The size that `llm-bpe` advises from one training, beside the costs of five real trainings.

python benchmarks/sizes.py DATA [WORK]

DATA holds train/ and eval/.
"""

import sys
from pathlib import Path

import tokengraft
from tokengraft._analysis.sizing import TYPICAL
from tokengraft._notebook.run import finished
from tokengraft._steps.evaluation import given_text
from tokengraft._steps.size_curve import size_curve
from tokengraft._tokenizer.encoded import encode

LANGUAGES = ["en", "de", "fi", "ru", "el", "ar", "hi", "te", "th", "zh", "ko", "sw"]
SIZES = (8000, 16_000, 32_000, 64_000, 128_000)

if __name__ == "__main__":
    data, work = Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else "runs/benchmarks/sizes")
    settings = {"data": data / "train", "eval_data": data / "eval", "languages": LANGUAGES, "out": work}
    tokens = {}
    for size in SIZES:
        run = finished(tokengraft.train("llm-bpe", vocab_size=size, **settings))
        text = given_text(str(data / "eval"), run.params).lines
        tokens[size] = sum(len(encode(run.tokenizer(), text[language]).ids) for language in LANGUAGES)
    for model in TYPICAL[:2]:
        shape = {"model_width": model.width, "model_parameters": model.parameters}
        run = finished(tokengraft.train("llm-bpe", **shape, **settings))
        curve = size_curve(run.inputs, run.core(), run.additions(), run.tokenizer())
        costs = {size: count * (model.parameters + model.width * size) for size, count in tokens.items()}
        print(curve.advice(model, run.params.vocab_size))
        print(", ".join(f"{size:,}: {cost / min(costs.values()):.3f}" for size, cost in costs.items()), flush=True)
