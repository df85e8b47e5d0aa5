"""A SentencePiece model: tokenizer.model."""

from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import models, normalizers

from tokengraft._export.pieces import LEADING_SPACE, Kind, read_pieces, read_spacing
from tokengraft._export.target import Encoder, Target, encode_around
from tokengraft._support.errors import import_extra
from tokengraft._text.profiles import WORD_START
from tokengraft._tokenizer import LoadedTokenizer, Unfit
from tokengraft._tokenizer.probes import chat_prompts

_CONTROL = "a control token written in the text: sentencepiece never reads one from text, so add it by id"
_BESIDE_ADDED = "spacing beside an added token: sentencepiece puts ▁ only at the start and where a space is"
_TABLE = "the normalisation table: sentencepiece applies it to the longest match, `tokenizers` to each grapheme"
_EXTRA_SPACE = "spare whitespace: sentencepiece trims and collapses plain spaces only"
_BYTE_NAME = "a name such as <0x41> in the text: `tokenizers` takes it for the byte, and sentencepiece spells it"
_TIE = "two splits with the same score: the libraries round differently"
_CUSTOMARY_CONTROLS = ("<s>", "</s>", "<bos>", "<eos>", "<pad>")


class SentencePiece(Target):
    families, why_no_other = ("bpe", "unigram"), "it works on characters, with no split regex and no ## prefix"
    runtime = "sentencepiece"
    file_name = "tokenizer.model"

    def __init__(self, loaded: LoadedTokenizer) -> None:
        super().__init__(loaded)
        self.spacing = read_spacing(loaded)
        self.pieces, _ = read_pieces(loaded, self.spacing)
        if "unk" not in loaded.roles:
            raise Unfit("it needs an unknown token, and the tokenizer has none")
        if loaded.family == "bpe" and not (loaded.model["byte_fallback"] or loaded.model["fuse_unk"]):
            raise Unfit("it gives one unknown token for a run of unknown characters, and the tokenizer one each")
        self._mark_controls()
        self._spell_spaces()
        self.whole = {piece.text: n for n, piece in enumerate(self.pieces) if piece.kind == Kind.USER_DEFINED}
        self.controls = [piece.text for piece in self.pieces if piece.kind in (Kind.CONTROL, Kind.UNKNOWN)]
        self.bytes = [piece.text for piece in self.pieces if piece.kind == Kind.BYTE]
        possible = {
            _CONTROL: True,
            _BESIDE_ADDED: self.whole and self.spacing.prefix,
            _TABLE: self.spacing.table,
            _EXTRA_SPACE: self.spacing.collapses,
            LEADING_SPACE: self.spacing.prefix_once and not self.spacing.collapses,
            _BYTE_NAME: self.bytes and loaded.family == "unigram",
            _TIE: loaded.family == "unigram",
        }
        self.expected = [cause for cause, applies in possible.items() if applies]

    def _mark_controls(self) -> None:
        """Only a control piece is reported by `eos_id()`, and only a user-defined one is read from text."""
        prompts = "".join(chat_prompts(self.loaded.config))
        for role in ("bos", "eos", "pad"):
            if role not in self.loaded.roles:
                continue
            piece = self.pieces[self.loaded.roles[role]]
            is_in_chats = piece.text in prompts and piece.text not in _CUSTOMARY_CONTROLS
            if piece.kind == Kind.USER_DEFINED and not is_in_chats:
                piece.kind = Kind.CONTROL
            if piece.kind != Kind.CONTROL:
                self.notes.append(
                    f"{role}_id() is -1, because {piece.text!r} has to be read from text and so cannot be a "
                    f"control piece. Its id, {self.loaded.roles[role]}, is in the sidecar and in trainer_spec."
                )

    def _spell_spaces(self) -> None:
        seen = set()
        for piece in self.pieces:
            if piece.kind == Kind.USER_DEFINED:
                piece.text = piece.text.replace(" ", WORD_START)
            if not piece.text or "\0" in piece.text or piece.text in seen:
                raise Unfit(f"a piece must be unique, not empty and free of NUL, and {piece.text!r} is not")
            seen.add(piece.text)

    def write(self, path: Path) -> None:
        path.write_bytes(self.serialized())

    def serialized(self) -> bytes:
        import_extra("google.protobuf", "export")
        proto = import_extra("sentencepiece.sentencepiece_model_pb2", "export").ModelProto()
        for piece in self.pieces:
            proto.pieces.add(piece=piece.text, score=piece.score, type=int(piece.kind))
        trainer, normalizer = proto.trainer_spec, proto.normalizer_spec
        trainer.model_type = trainer.UNIGRAM if self.loaded.family == "unigram" else trainer.BPE
        trainer.vocab_size = len(self.pieces)
        trainer.byte_fallback = bool(self.loaded.model.get("byte_fallback"))
        trainer.user_defined_symbols.extend(self.whole)
        for role in ("unk", "bos", "eos", "pad"):
            index = self.loaded.roles.get(role, -1)
            setattr(trainer, f"{role}_id", index)
            if index >= 0:
                setattr(trainer, f"{role}_piece", self.pieces[index].text)
        normalizer.name = "user_defined" if self.spacing.table else "identity"
        normalizer.precompiled_charsmap = self.spacing.table
        normalizer.add_dummy_prefix = self.spacing.prefix
        normalizer.remove_extra_whitespaces = self.spacing.collapses
        return proto.SerializeToString()

    def load(self, path: Path) -> Encoder:
        return self.open(path.read_bytes())

    def open(self, model: bytes) -> Encoder:
        library = import_extra("sentencepiece", "export")
        self.processor: Any = library.SentencePieceProcessor(model_proto=model)
        self.table: Any = library.SentencePieceNormalizer(
            model_proto=model, add_dummy_prefix=False, escape_whitespaces=False, remove_extra_whitespaces=False
        )
        return self.processor.encode

    def usage(self, path: Path) -> str:
        return f"import sentencepiece\ntokenizer = sentencepiece.SentencePieceProcessor(model_file={str(path)!r})"

    def explain(self, text: str, ids: list[int]) -> str | None:
        own = self.own_ids(text)
        if own != ids and not self.tied(own, ids):
            return None
        if any(control in text for control in self.controls):
            return _CONTROL
        if self.loaded.holds_added(text):
            return _BESIDE_ADDED
        if _BYTE_NAME in self.expected and any(name in text for name in self.bytes):
            return _BYTE_NAME
        if own != ids:
            return _TIE
        return self._why_prepared_differently(text)

    def own_ids(self, text: str) -> list[int]:
        """What the tokenizer's own model makes of the text, once sentencepiece has prepared it."""
        return encode_around(self.processor.normalize(text), self.whole, self._model_ids)

    def _model_ids(self, prepared: str) -> list[int]:
        """The model's ids for prepared text, if it kept from matching reserved names as sentencepiece does."""
        words = prepared.replace(WORD_START, f" {WORD_START}").split(" ") if self.spacing.splits else [prepared]
        if self.loaded.family == "bpe" or not any(name in prepared for name in self.controls + self.bytes):
            return [index for word in words for index in self.loaded.model_ids(word)]
        ids = []
        for token in (token for word in words if word for token in self._without_reserved.tokenize(word)):
            if self.bytes and token.id == self.loaded.roles["unk"]:
                ids += [self.processor.piece_to_id(f"<0x{byte:02X}>") for byte in token.value.encode()]
            else:
                ids.append(token.id)
        return ids

    @cached_property
    def _without_reserved(self) -> models.Unigram:
        hidden = {*self.controls, *self.bytes}  # prepared text has no plain space, so one in a piece hides it
        vocab = [(f" {text}" if text in hidden else text, score) for text, score in self.loaded.model["vocab"]]
        return models.Unigram(vocab, self.loaded.roles["unk"], False)

    @cached_property
    def _own_table(self) -> normalizers.Precompiled:
        return normalizers.Precompiled(self.spacing.table)

    def tied(self, first: list[int], second: list[int]) -> bool:
        one, other = ([self.pieces[index] for index in ids] for ids in (first, second))
        score, other_score = (sum(piece.score for piece in pieces) for pieces in (one, other))
        same_text = "".join(piece.text for piece in one) == "".join(piece.text for piece in other)
        return self.loaded.family == "unigram" and same_text and abs(score - other_score) <= 1e-6 * abs(score)

    def _why_prepared_differently(self, text: str) -> str | None:
        if self.spacing.table:
            mapped = self.table.normalize(text)
            if self._own_table.normalize_str(text) != mapped:
                return _TABLE
            text = mapped
        spaced = text.replace(WORD_START, " ")
        if self.spacing.collapses:
            return _EXTRA_SPACE if spaced != " ".join(spaced.split()) else None
        return LEADING_SPACE if self.spacing.prefix_once and spaced.startswith(" ") else None
