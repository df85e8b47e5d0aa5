"""Carrying a model's weights and settings, byte for byte, over to a GGUF file with another tokenizer."""

import re
import shutil
import struct
from pathlib import Path
from typing import Any

from tokengraft._support.errors import InputError, import_extra

_EMBEDDING, _TEMPLATE = "token_embd.weight", "tokenizer.chat_template"
# Entries under `tokenizer.` that describe the model: its segment embeddings, and how a reranker joins two texts.
_OF_THE_MODEL = ("tokenizer.ggml.token_type_count", "tokenizer.ggml.add_sep_token")
_ID = re.compile(r"tokenizer\.ggml\.(?!bos|eos|unknown|padding|sep[ae]rator|cls|mask)(\w+)_token_id")
_COUNTS = struct.Struct("<QQ")  # of tensors and of metadata entries, after the magic number and the version
_COUNTS_AT = 8


class ModelFile:
    def __init__(self, path: Path) -> None:
        gguf = import_extra("gguf", "export")
        self.path = path
        try:
            self.reader: Any = gguf.GGUFReader(path)
            self.architecture: str = self.reader.fields["general.architecture"].contents()
        except OSError as error:
            raise InputError(
                f"Cannot read the model {path}: {error.strerror}. Give --model a model folder or a GGUF file."
            ) from error
        except (ValueError, LookupError, OverflowError) as error:
            raise InputError(
                f"{path} is not a whole GGUF model ({error}). Convert or download it again."
            ) from error
        fields = self.reader.fields
        self.chat_templates: dict[str, str] = {
            name.removeprefix(_TEMPLATE).removeprefix(".") or "default": field.contents()
            for name, field in fields.items()
            if f"{name}.".startswith(f"{_TEMPLATE}.")
        }
        if self.reader.endianess != gguf.GGUFEndian.LITTLE:
            raise InputError(f"{path} is big-endian. Convert it with gguf-convert-endian first.")
        if "split.count" in fields and fields["split.count"].contents() > 1:
            raise InputError(
                f"{path} is one part of a split model. Join the parts with llama-gguf-split --merge first."
            )

    def other_tokens(self) -> dict[str, str]:
        """The tokens that it names beyond a tokenizer's usual roles, such as `eot`, `eom` and `fim_pre`."""
        fields = self.reader.fields
        named = {found[1]: fields[found[0]].contents() for found in map(_ID.fullmatch, fields) if found}
        tokens = fields["tokenizer.ggml.tokens"].contents() if named and "tokenizer.ggml.tokens" in fields else []
        return {role: tokens[id] for role, id in named.items() if id < len(tokens)}

    def rows_for(self, tokens: int) -> int:
        rows = next((int(tensor.shape[-1]) for tensor in self.reader.tensors if tensor.name == _EMBEDDING), None)
        if rows is None:
            raise InputError(f"{self.path} has no {_EMBEDDING}. Give --model a GGUF file that holds the weights.")
        if rows < tokens:
            raise InputError(
                f"{self.path} has {rows:,} embedding rows and the tokenizer has {tokens:,} tokens. Use the "
                f"tokenizer that the model was trained with, or grow the model with `tokengraft adapt` and "
                "convert it again."
            )
        return rows

    def append_to(self, path: Path) -> None:
        """Complete a GGUF file that so far holds only the architecture's name and a tokenizer."""
        replaced = ("GGUF.", "tokenizer.", "general.architecture")
        fields = self.reader.fields.items()
        entries = [field for name, field in fields if name in _OF_THE_MODEL or not name.startswith(replaced)]
        with path.open("r+b") as out, self.path.open("rb") as model:
            out.seek(_COUNTS_AT)
            _, written = _COUNTS.unpack(out.read(_COUNTS.size))
            out.seek(_COUNTS_AT)
            out.write(_COUNTS.pack(len(self.reader.tensors), written + len(entries)))
            out.seek(0, 2)
            for field in entries + [tensor.field for tensor in self.reader.tensors]:
                out.writelines(part.tobytes() for part in field.parts)
            # A tensor's offset counts from the aligned start of the data, so it holds in the copy too.
            out.write(bytes(-out.tell() % int(self.reader.alignment)))
            model.seek(int(self.reader.data_offset))
            shutil.copyfileobj(model, out, 2**24)
