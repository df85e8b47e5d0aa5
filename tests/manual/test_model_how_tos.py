"""The pages on adding a language and on shrinking a model, command by command, with real models.

They differ from the pages only in a smaller budget, which `benchmarks/adapt.py` lifts.
"""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import needs
from support.ollama import chat, ollama_server

from tokengraft._tokenizer import load_tokenizer

pytestmark = pytest.mark.slow

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = {"role": "user", "content": "What is the capital of France?"}
LINES = ["The ferry leaves at seven.", "Die Fähre legt um sieben ab.", "नाव सात बजे निकलती है।"]  # model-written
# sentence-transformers runs ONNX through optimum-onnx, which needs transformers 4.
WITH_OPTIMUM = (
    "sentence-transformers==5.1.2 optimum-onnx==0.1.0 optimum==2.1.0 transformers==4.57.6 "
    "huggingface-hub==0.36.2 tokenizers==0.22.2 datasets==3.6.0 pillow"
)


def commands(page):
    text = (needs.REPO / "book" / page).read_text(encoding="utf-8")
    return [code.strip() for code in re.findall(r"^```console\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)]


@pytest.fixture
def shell(tmp_path):
    needs.module("torch")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(code, **settings):
        environment = os.environ | {"PATH": path, "OMP_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1"} | settings
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "cwd": tmp_path, "env": environment}
        done = subprocess.run(["bash", "-euc", code], **options)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout.decode(errors="replace")

    return run


def write_text(folder, languages, lines):
    for name, part, count in (("corpus", "train", lines), ("held-out", "dev", 16)):
        (folder / name).mkdir()
        for language in languages if name == "corpus" else {"en", *languages}:
            source = "en/reference" if (part, language) == ("train", "en") else language
            with gzip.open(needs.shared_data() / part / f"{source}.txt.gz") as file:
                (folder / name / f"{language}.txt").write_bytes(b"".join(file.readlines()[:count]))


def check_chats(shell, tmp_path, file, model, create):
    """It answers and stops in llama.cpp and in Ollama, which gives it the ids of `apply_chat_template`."""
    tokenizer = needs.module("transformers").AutoTokenizer.from_pretrained(model)
    prompt = tokenizer.apply_chat_template([QUESTION], add_generation_prompt=True, tokenize=False)
    written = shell(f'llama-simple -m {file} -n 60 "$PROMPT"', PROMPT=prompt).removeprefix(prompt)
    assert "Paris" in written and len(tokenizer.encode(written)) < 55
    with ollama_server(tmp_path / "ollama") as environment:
        shell(create, **environment)
        earlier = [{"role": role, "content": "Hello."} for role in ("system", "user", "assistant")]
        replies = []
        for messages in ([QUESTION], [*earlier, QUESTION]):
            replies.append(chat(environment, create.split()[2], messages))
            ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
            assert replies[-1]["prompt_eval_count"] == len(ids) and "Paris" in replies[-1]["message"]["content"]
        assert replies[0]["done_reason"] == "stop"


def test_smollm2_gains_russian_and_chats_in_llama_cpp_and_ollama(shell, tmp_path):
    needs.hub_tokenizer(SMOLLM)
    needs.program("convert_hf_to_gguf.py")
    train, adapt, export, run, _ = commands("new-language.md")
    write_text(tmp_path, ["ru"], 4000)
    shell(f"{train}\n{adapt} --set tune_tokens=20000")
    model = tmp_path / "runs" / "russian" / "model"
    record = json.loads((model / "adaptation.json").read_bytes())
    english, russian = record["languages"]
    assert record["unspelled_rows"] == 0  # the bytes that SmolLM2 lacks call for no advice
    assert russian["tokens"] < 0.6 * russian["base_tokens"]
    assert russian["bits_per_byte"] < 1.3 * russian["base_bits_per_byte"]  # untuned, it is above 1.6
    assert english["bits_per_byte"] < 1.03 * english["base_bits_per_byte"]
    assert re.search("Verified in llama.cpp.* are those of transformers", shell(export))
    ids = shell("llama-tokenize -m russian.gguf -p 'Столица России' --ids --log-disable")
    assert json.loads(ids) == load_tokenizer(model).tokenizer.encode("Столица России").ids
    check_chats(shell, tmp_path, "russian.gguf", model, run.splitlines()[1])


def test_smollm2_trimmed_to_english_chats_too(shell, tmp_path):
    needs.hub_tokenizer(SMOLLM)
    needs.program("convert_hf_to_gguf.py")
    write_text(tmp_path, ["en"], 3000)
    shell(
        f"tokengraft train trim --data corpus --out run --set model={SMOLLM} --set keep_tokens=32000\n"
        "tokengraft adapt run --set tune_tokens=0\n"
        "tokengraft export run --format gguf --model run/model --out small.gguf"
    )
    check_chats(shell, tmp_path, "small.gguf", tmp_path / "run" / "model", "ollama create small -f Modelfile")


def test_the_multilingual_minilm_shrinks_to_a_small_onnx_file_that_both_libraries_load(shell, tmp_path):
    needs.hub_tokenizer("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    needs.module("onnxscript")
    train, adapt, export, _ = commands("smaller-model.md")
    write_text(tmp_path, ["en", "de", "hi"], 2000)
    shell(f"{train} --set keep_tokens=42000")
    shell(f"{adapt} --set tune_tokens=0")
    record = json.loads((tmp_path / "runs/small/model/adaptation.json").read_bytes())
    assert [row["cosine"] > 0.98 for row in record["languages"]] == [True] * 3
    shell(export)
    folder = tmp_path / "small-onnx"
    assert (folder / "onnx" / "model_quantized.onnx").stat().st_size < 50e6
    assert os.fsencode(sys.prefix) not in (folder / "onnx" / "model_quantized.onnx").read_bytes()
    library = needs.module("sentence_transformers")
    wanted = library.SentenceTransformer(str(tmp_path / "runs/small/model")).encode(
        LINES, normalize_embeddings=True
    )

    card = (folder / "README.md").read_text(encoding="utf-8")
    loading = re.search("```python\n(.*?)```", card, re.DOTALL)[1].replace("path/to/this/model", "small-onnx")
    code = f"{loading}print(model.encode({LINES}, normalize_embeddings=True).tolist())"
    packages = needs.package_files(WITH_OPTIMUM, tmp_path / "packages")
    in_python = shell('python -c "$CODE"', CODE=code, PYTHONPATH=str(packages))
    if not (needs.REPO / "tests" / "node" / "node_modules" / "@huggingface" / "transformers").is_dir():
        needs.missing("needs `npm ci` in tests/node")
    command = [needs.program("node"), needs.REPO / "tests" / "node" / "embed.mjs", folder, *LINES]
    in_node = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for printed in (in_python, in_node):
        assert (np.array(json.loads(printed.splitlines()[-1])) * wanted).sum(1).min() > 0.98
