"""A language model's folder as one GGUF file, with a Modelfile beside it."""

import shlex
import shutil
import subprocess
from pathlib import Path

from tokengraft._export.check import shown, vocabulary_texts
from tokengraft._export.exporting import earlier_export
from tokengraft._export.llama_cpp import cause_of
from tokengraft._export.target import sidecar_of
from tokengraft._export.to_gguf import Gguf
from tokengraft._model.checkpoint import Checkpoint
from tokengraft._ship.converter import convert
from tokengraft._ship.modelfile import modelfile
from tokengraft._support.errors import RunError
from tokengraft._support.files import write_text
from tokengraft._support.output import unstaged
from tokengraft._tokenizer.chat import rendered_chat, turn_end

_PROGRAM = "llama-simple"
_QUESTION, _TOKENS = "What is the capital of France?", 8
_TIE = 0.25  # in logits: rounding may put a token first that is this close to the best


class GgufModel(Gguf):
    file_name = "model.gguf"

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint.tokenizer)
        self.checkpoint, loaded = checkpoint, checkpoint.tokenizer
        named = checkpoint.settings("generation_config.json").get("eos_token_id")
        ends = [loaded.roles.get("eos"), loaded.ids.get(turn_end(loaded.settings, loaded.added) or "")]
        ends += named if isinstance(named, list) else [named]
        self.stops = [id for id in dict.fromkeys(ends) if id is not None]
        others = [id for id in self.stops if id != loaded.roles.get("eos")]
        self.other_ids = dict(zip(("eot", "eom"), others, strict=False))

    def files(self, path: Path) -> list[Path]:
        """The Modelfile takes the model's name if the folder has another's."""
        plain = unstaged(path).with_name("Modelfile")
        is_taken = plain.exists() and plain.name not in earlier_export(sidecar_of(unstaged(path)))
        return [path, path.with_name(f"{path.stem}.Modelfile" if is_taken else plain.name)]

    def write(self, path: Path) -> None:
        weights = path.with_name(f"{path.name}.weights")
        convert(self.checkpoint, weights, path.stem)
        self.copy_of(weights)
        super().write(path)
        weights.unlink()
        penalty = float(self.checkpoint.settings("generation_config.json").get("repetition_penalty") or 1)
        write_text(self.files(path)[1], modelfile(path.name, self.loaded, self.stops, penalty))

    def usage(self, path: Path) -> str:
        file, settings = (shlex.quote(str(each)) for each in self.files(path))
        return f"llama-cli -m {file}\nollama create my-model -f {settings} && ollama run my-model"

    def check_model(self, path: Path) -> str:
        """llama.cpp must write what `transformers` does: after a question, and after the last tokens by id."""
        if shutil.which(_PROGRAM) is None:
            return f"The model was not run: put llama.cpp's {_PROGRAM} on PATH to check what it writes."
        import torch

        from tokengraft._model.network import Network

        network, loaded = Network(self.checkpoint), self.loaded
        network.model.to(network.device)
        question = rendered_chat(loaded.settings, [{"role": "user", "content": _QUESTION}]) or _QUESTION
        same = total = 0
        for prompt in (question, f"A {vocabulary_texts(loaded)[-1].strip()}".replace("\0", "")):
            ids = loaded.tokenizer.encode(prompt).ids
            prompt_end = b"".join(map(self._spelled, ids[-3:]))
            rest = _generated(path, prompt).partition(prompt_end)[2].removesuffix(b"\n")
            for _ in range(_TOKENS):
                with torch.inference_mode():
                    best = network.forward(network.padded([ids]))[0, -1, : len(loaded.tokens)].topk(20)
                close = best.indices[best.values >= best.values[0] - _TIE].tolist()
                chosen = next((id for id in close if self._opens(id, rest)), None)
                if chosen is None:
                    before, written = loaded.tokenizer.decode(ids)[-60:], rest.decode(errors="replace")
                    raise RunError(
                        "llama.cpp does not write what transformers does, so nothing was written. After "
                        f"{shown(before)} it wrote {shown(written)} in place of {shown(loaded.tokens[close[0]])}. "
                        "Is llama.cpp up to date?"
                    )
                same, total = same + (chosen == close[0]), total + 1
                if chosen in self.stops:
                    break
                ids, rest = [*ids, chosen], rest.removeprefix(self._spelled(chosen))
        ties = "" if same == total else ", and the others are near ties"
        return f"Of its first {total} greedy tokens on two prompts, {same} are those of transformers{ties}."

    def _opens(self, id: int, text: bytes) -> bool:
        """Whether the text can start with this token. A stop token writes nothing."""
        return not text if id in self.stops else text.startswith(self._spelled(id))

    def _spelled(self, id: int) -> bytes:
        return self.loaded.spelling.utf8(id, self.loaded.tokens[id])


def _generated(path: Path, prompt: str) -> bytes:
    """The prompt, and its continuation."""
    done = subprocess.run([_PROGRAM, "-m", str(path), "-n", str(_TOKENS), prompt], capture_output=True)
    if done.returncode:
        cause = cause_of(done.stderr.decode(errors="replace"), done.returncode)
        raise RunError(f"{_PROGRAM} cannot run the model, so nothing was written: {cause!r}.")
    return done.stdout
