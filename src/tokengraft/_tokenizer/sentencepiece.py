"""Reading a SentencePiece model as a `tokenizers` one, with the same ids."""

import re
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from tokengraft._support.errors import InputError, import_extra
from tokengraft._text.profiles import WORD_START
from tokengraft._tokenizer.classes import GENERIC
from tokengraft._tokenizer.settings import content

# Other classes may number the pieces their own way: XLM-R's moves each by one.
_SAME_IDS = re.compile(f"(Llama|Gemma|M?T5)Tokenizer(Fast)?|{GENERIC}")
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED = 1, 2, 3, 4  # types of piece
_UNIGRAM, _BPE = 1, 2


def is_sentencepiece(path: Path) -> bool:
    return ".model" in path.suffixes and path.suffix != ".json"  # Mistral's is tokenizer.model.v3


def keeps_ids(config: dict[str, Any]) -> bool:
    """Whether transformers, given these settings, uses the SentencePiece model's own ids."""
    return _SAME_IDS.fullmatch(config.get("tokenizer_class") or GENERIC) is not None


def own_settings(path: Path) -> dict[str, str]:
    """The special tokens that the model itself names."""
    proto = _parsed(path)
    ids = {role: getattr(proto.trainer_spec, f"{role}_id") for role in ("bos", "eos", "unk", "pad")}
    return {f"{role}_token": proto.pieces[at].piece for role, at in ids.items() if 0 <= at < len(proto.pieces)}


def read_sentencepiece(path: Path, config: dict[str, Any]) -> Tokenizer:
    proto = _parsed(path)
    trainer, spacing = proto.trainer_spec, proto.normalizer_spec
    pieces = [(piece.piece, piece.score) for piece in proto.pieces]
    kinds = {piece.piece: piece.type for piece in proto.pieces}
    if is_t5 := "T5" in config.get("tokenizer_class", ""):  # its sentinels follow the pieces, counting down
        sentinels = [f"<extra_id_{n}>" for n in reversed(range(config.get("extra_ids", 100)))]
        pieces += [(token, 0.0) for token in sentinels if token not in kinds]
        kinds |= dict.fromkeys(sentinels, _CONTROL)

    steps: list[Any] = [normalizers.Precompiled(table)] if (table := spacing.precompiled_charsmap) else []
    if spacing.remove_extra_whitespaces:
        steps += [normalizers.Replace(Regex(r"\A +| +\z"), ""), normalizers.Replace(Regex(" {2,}"), " ")]
    steps += [normalizers.Prepend(WORD_START)] * spacing.add_dummy_prefix + [normalizers.Replace(" ", WORD_START)]
    tokenizer = Tokenizer(_model(trainer, pieces, kinds))
    tokenizer.normalizer = normalizers.Sequence(steps)
    strip = [decoders.Strip(" ", left=1)] * spacing.add_dummy_prefix
    parts = [decoders.Replace(WORD_START, " "), decoders.ByteFallback(), decoders.Fuse(), *strip]
    tokenizer.decoder = decoders.Sequence(parts)
    if trainer.model_type == _UNIGRAM and not any(WORD_START in piece.lstrip(WORD_START) for piece in kinds):
        # The library's search is quicker word by word, and no piece spans two.
        spans_spaces = any(piece.startswith(WORD_START * 2) for piece in kinds)
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=not spans_spaces)

    # In Unigram, a user-defined piece wins by its score. BPE has to cut it out first.
    whole = (_UNKNOWN, _CONTROL, *[_USER_DEFINED] * (trainer.model_type == _BPE))
    is_special = {token: kind != _USER_DEFINED for token, kind in kinds.items() if kind in whole}
    added = [
        AddedToken(token, special=special, normalized=WORD_START in token and not special)
        for token, special in is_special.items()
    ]
    tokenizer.add_tokens(added)
    _frame(tokenizer, config | {"add_eos_token": True} if is_t5 else config)
    return tokenizer


def _parsed(path: Path) -> Any:
    proto = import_extra("sentencepiece.sentencepiece_model_pb2", "export").ModelProto()
    try:
        proto.ParseFromString(path.read_bytes())
    except import_extra("google.protobuf.message", "export").DecodeError:
        proto.Clear()
    trainer = proto.trainer_spec
    if not 0 <= trainer.unk_id < len(proto.pieces):
        raise InputError(f"{path} is not a SentencePiece model. Give a whole one, or a tokenizer.json.")
    if trainer.model_type not in (_UNIGRAM, _BPE) or trainer.treat_whitespace_as_suffix:
        raise InputError(f"{path} is not a Unigram or BPE model that marks word starts. Give a tokenizer.json.")
    return proto


def _model(trainer: Any, pieces: list[tuple[str, float]], kinds: dict[str, int]) -> Any:
    if trainer.model_type == _UNIGRAM:
        return models.Unigram(pieces, trainer.unk_id, trainer.byte_fallback)
    # SentencePiece joins any two neighbours that make a piece, the best score first.
    normal = dict.fromkeys(piece for piece, _ in sorted(pieces, key=lambda x: -x[1]) if kinds[piece] == _NORMAL)
    splits = ((piece[:cut], piece[cut:]) for piece in normal for cut in range(1, len(piece)))
    merges = [(left, right) for left, right in splits if left in normal and right in normal]
    vocab, unknown = {piece: index for index, (piece, _) in enumerate(pieces)}, pieces[trainer.unk_id][0]
    return models.BPE(vocab, merges, unk_token=unknown, fuse_unk=True, byte_fallback=trainer.byte_fallback)


def _frame(tokenizer: Tokenizer, config: dict[str, Any]) -> None:
    """SentencePiece puts no token around a text. The settings may ask for one."""
    wanted = (content(config.get(f"{x}_token")) if config.get(f"add_{x}_token") else None for x in ("bos", "eos"))
    start, end = ([token] if token and tokenizer.token_to_id(token) is not None else [] for token in wanted)
    if start or end:
        single, second = [*start, "$A", *end], [f"{item}:1" for item in (*start, "$B", *end)]
        named = [(token, tokenizer.token_to_id(token)) for token in {*start, *end}]
        tokenizer.post_processor = processors.TemplateProcessing(single, single + second, named)
