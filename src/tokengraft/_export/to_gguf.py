"""A GGUF file for llama.cpp: the vocabulary alone, or a model's weights with this vocabulary."""

import re
import shlex
import shutil
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tokengraft._export import byte_level, llama_cpp, named_splits
from tokengraft._export.gguf_model import ModelFile
from tokengraft._export.pieces import LEADING_SPACE, Kind, Piece, read_pieces, read_spacing
from tokengraft._export.ranks import rank_tokens
from tokengraft._export.target import Encoder, Target, encode_around
from tokengraft._export.to_sentencepiece import SentencePiece
from tokengraft._support.errors import import_extra
from tokengraft._text.profiles import WORD_START
from tokengraft._tokenizer import LoadedTokenizer, Unfit
from tokengraft._tokenizer.chat import chat_templates, missing_markers

_BESIDE_ADDED = (
    "spacing beside an added token: llama.cpp matches it plainly, and treats what follows as a new text"
)
_BY_NAME = "an ordinary token with a name such as <|endoftext|>: llama.cpp takes it for a special token"
_APPROXIMATED = "the split regex: llama.cpp runs a simpler form of it, which cuts some text in other places"
_ONLY_SPACES = "a text of nothing but spaces: llama.cpp's Unigram puts no ▁ before it"
NO_NAME = "llama.cpp takes split regexes by name, and has none that cuts text in the same places"
NO_BYTES = "llama.cpp's Unigram has no byte fallback, and needs an unknown token"
MARKS_NOTE = (
    "With this split, llama.cpp (as of build 9222) cuts words at combining marks, so it gives other ids for most "
    "text in scripts such as Devanagari and Thai. It runs the qwen35 split exactly."
)
_MODELS = {"byte_bpe": "gpt2", "bpe": "llama", "unigram": "t5"}  # llama.cpp's names for the families
_NEVER = -10_000.0  # the score of an unused piece, which llama.cpp's Unigram would otherwise emit
_LOOKS_SPECIAL = re.compile(r"<(?!0x)[^<>]+>")


class Gguf(Target):
    families, why_no_other = tuple(_MODELS), "llama.cpp would normalise the text its own way, and give other ids"
    runtime = "llama.cpp"
    file_name = "tokenizer.gguf"
    how_to_install = f"put llama.cpp's {llama_cpp.PROGRAM} on PATH"

    def __init__(self, loaded: LoadedTokenizer) -> None:
        super().__init__(loaded)
        self.model: ModelFile | None = None
        self.other_ids: dict[str, int] = {}  # those that only a model names, such as `eot` for the end of a turn
        self.templates = chat_templates(loaded.config)
        self.by_bytes = loaded.family == "byte_bpe"
        self.pre_tokenizer = "default"
        self.pieces = self._byte_pieces() if self.by_bytes else self._character_pieces()
        for content, token in loaded.added.items():
            if self.pieces[token["id"]].kind not in (Kind.UNKNOWN, Kind.BYTE):
                kind = Kind.CONTROL if token["special"] else Kind.USER_DEFINED
                self.pieces[token["id"]] = Piece(content, 0.0, kind)
        cut_out = (Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED)
        self.whole = {piece.text: index for index, piece in enumerate(self.pieces) if piece.kind in cut_out}
        emitted = (Kind.CONTROL, Kind.USER_DEFINED)  # only where the text holds them, unlike the unknown token
        self.separator = llama_cpp.separator_among(
            [piece.text for kind in emitted for piece in self.pieces if piece.kind == kind]
        )
        self.takes_many_texts = self.separator is not None
        self._note_special_ids()

    def _byte_pieces(self) -> list[Piece]:
        loaded = self.loaded
        byte_level.require_plain_text(loaded)
        names = named_splits.names_for(loaded.tokenizer.pre_tokenizer)
        if not names:
            raise Unfit(NO_NAME)
        if not loaded.merges:
            raise Unfit("llama.cpp needs at least one merge")
        alike = [name for name in names if (name in named_splits.WHOLE_WORDS) == loaded.model["ignore_merges"]]
        if not alike and rank_tokens([t for t in loaded.ids if t not in loaded.added], loaded.merges).stranded:
            raise Unfit(
                f"only one of the tokenizer and llama.cpp's {names[0]} looks whole words up before merging"
            )
        self.pre_tokenizer = (alike or names)[0]
        self.approximations = named_splits.approximations(self.pre_tokenizer)
        self.expected = byte_level.expected_differences(loaded) + [_APPROXIMATED] * bool(self.approximations)
        self.notes += [MARKS_NOTE] * (self.pre_tokenizer in named_splits.CUTS_AT_MARKS)
        return [Piece(token, 0.0, Kind.NORMAL if token in loaded.ids else Kind.UNUSED) for token in loaded.tokens]

    def _character_pieces(self) -> list[Piece]:
        self.spacing = spacing = read_spacing(self.loaded)
        if self.loaded.family == "unigram":
            if self.loaded.model["byte_fallback"] or "unk" not in self.loaded.roles:
                raise Unfit(NO_BYTES)
            self.expected = [_BESIDE_ADDED]
            pieces, _ = read_pieces(self.loaded, spacing)
            return [Piece(each.text, _NEVER, each.kind) if each.kind == Kind.UNUSED else each for each in pieces]
        if spacing.table or spacing.collapses:
            raise Unfit("llama.cpp would skip the tokenizer's normalisation")
        if not self.loaded.model["byte_fallback"]:
            raise Unfit("llama.cpp needs byte fallback, which the tokenizer lacks")
        pieces, stranded = read_pieces(self.loaded, spacing)
        for token, parts in stranded.items():
            if parts == 2:
                raise Unfit(f"llama.cpp would emit the token {token!r}, which the tokenizer's merges never make")
        rules = ("lstrip", "rstrip", "single_word", "normalized")
        if spacing.prefix_once or any(token[rule] for token in self.loaded.added.values() for rule in rules):
            self.expected = [_BESIDE_ADDED] + [LEADING_SPACE] * spacing.prefix_once
        return pieces

    def _note_special_ids(self) -> None:
        for role, side, added in zip(("bos", "eos"), ("before", "after"), self.loaded.frame, strict=True):
            if role not in self.loaded.roles:
                self.notes.append(
                    f"The tokenizer has no {role}_token, so llama.cpp will assume an id of its own for it."
                )
            if added and added != [self.loaded.roles.get(role)]:
                self.notes.append(
                    f"The tokenizer puts ids {added} {side} each text. llama.cpp will not: add them yourself."
                )

    def copy_of(self, model: Path) -> None:
        """Write the tokenizer into a copy of this model."""
        self.model = ModelFile(model)
        spare = range(len(self.pieces), self.model.rows_for(len(self.pieces)))
        self.pieces += [Piece(f"[PAD{index}]", _NEVER, Kind.UNUSED) for index in spare]
        if spare:
            self.notes.append(
                f"The model has {spare.stop:,} embedding rows for {spare.start:,} tokens, so the rest got unused "
                "placeholders. If its embedding was not padded, this is the wrong tokenizer."
            )
        for role, token in self.model.other_tokens().items():
            if token in self.loaded.ids:
                self.other_ids[role] = self.loaded.ids[token]
            else:
                self.notes.append(f"The model's {role} token is left out, as this tokenizer lacks {token}.")
        missing = missing_markers({"chat_template": self.model.chat_templates}, self.loaded.added)
        if not missing:
            self.templates = self.templates or self.model.chat_templates
        elif not self.templates:
            self.notes.append(f"The model's chat template is left out, as this tokenizer lacks {missing[0]}.")

    def write(self, path: Path) -> None:
        gguf = import_extra("gguf", "export")
        writer = gguf.GGUFWriter(path, self.model.architecture if self.model else "llama")
        try:
            self._describe(writer)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
        finally:
            writer.close()
        if self.model:
            self.model.append_to(path)

    def _describe(self, writer: Any) -> None:
        writer.add_tokenizer_model(_MODELS[self.loaded.family])
        writer.add_tokenizer_pre(self.pre_tokenizer)
        writer.add_token_list([piece.text for piece in self.pieces])
        writer.add_token_types([int(piece.kind) for piece in self.pieces])
        if self.by_bytes:
            writer.add_token_merges([f"{left} {right}" for left, right in self.loaded.merges])
        else:
            writer.add_token_scores([piece.score for piece in self.pieces])
            writer.add_add_space_prefix(self.spacing.prefix)
        if self.loaded.family == "unigram":
            writer.add_remove_extra_whitespaces(self.spacing.collapses)
            writer.add_precompiled_charsmap(self.spacing.table)
        roles = self.loaded.roles
        for role in ("bos", "eos", "unk", "pad", "sep", "mask"):
            if role in roles:
                getattr(writer, f"add_{role}_token_id")(roles[role])
        for role, id in self.other_ids.items():
            writer.add_uint32(f"tokenizer.ggml.{role}_token_id", id)
        before, after = self.loaded.frame
        writer.add_add_bos_token(before == [roles.get("bos")])
        writer.add_add_eos_token(after == [roles.get("eos")])
        templates = dict(self.templates)
        if "default" in templates:
            writer.add_chat_template(templates.pop("default"))
        for name, template in templates.items():
            writer.add_string(f"tokenizer.chat_template.{name}", template)
        writer.add_array("tokenizer.chat_templates", list(templates))

    def load(self, path: Path) -> Encoder | None:
        if shutil.which(llama_cpp.PROGRAM) is None:
            return None
        separator = None if self.separator is None else (self.separator, self.whole[self.separator])
        return lambda texts: llama_cpp.encode(path, texts, separator)

    def usage(self, path: Path) -> str:
        return f"{llama_cpp.PROGRAM} -m {shlex.quote(str(path))} -p 'Some text' --ids --log-disable"

    def explain(self, text: str, ids: list[int]) -> str | None:
        emitted = {self.pieces[index].text: index for index in ids}
        by_name = {token: index for token, index in emitted.items() if _LOOKS_SPECIAL.fullmatch(token)}
        if any(token in text and token not in self.whole for token in by_name):
            return _BY_NAME if ids == encode_around(text, self.whole | by_name, self._plain_ids) else None
        own = encode_around(text, self.whole, self._plain_ids)
        if self.by_bytes:
            if ids == own:
                return byte_level.explain(self.loaded, text, ids)
            as_run = (partial(byte_level.plain_ids, self.loaded, split=split) for split in self.approximations)
            return _APPROXIMATED if any(ids == encode_around(text, self.whole, each) for each in as_run) else None
        unigram = self.loaded.family == "unigram"
        if ids != own and not (unigram and self._sentencepiece.tied(own, ids)):
            return None
        if any(token in text for token in self.whole):
            return _BESIDE_ADDED
        if unigram:
            return self._sentencepiece.explain(text, ids) if text.strip(" ") else _ONLY_SPACES
        return LEADING_SPACE if self.spacing.prefix_once and text.startswith((" ", WORD_START)) else None

    def _plain_ids(self, text: str) -> list[int]:
        if self.by_bytes:
            return byte_level.plain_ids(self.loaded, text)
        if self.loaded.family == "unigram":
            if text.strip(" ") or self.spacing.collapses:
                return self._sentencepiece.own_ids(text)
            return self.loaded.model_ids(WORD_START * len(text))
        return self.loaded.model_ids(WORD_START * self.spacing.prefix + text.replace(" ", WORD_START))

    @cached_property
    def _sentencepiece(self) -> SentencePiece:
        """Between added tokens, llama.cpp's Unigram does what sentencepiece does."""
        target = SentencePiece(self.loaded)
        target.open(target.serialized())
        return target
