"""The characters that text in a language is made of, for keeping that language's segmentation."""

import sys
from functools import cache

import regex

from tokengraft._learn.alphabet import parse_characters
from tokengraft._support.errors import InputError
from tokengraft._text.languages import base_language

_CYRILLIC = "абвгдежзийклмнопрстуфхцчшщьюя\u0301№"  # the mark shows stress
_SERBIAN = "абвгдежзијклљмнњопрстуфхцчџш№"
_ARABIC = "U+060C U+061B U+061F U+0621-U+0655 U+0660-U+066C U+0670"
# By script, the letters beyond ASCII in lower case. Any other language has all of its script.
_LETTERS = {
    "Latn": {
        **dict.fromkeys(["en", "id", "ms", "sw"], ""),
        **dict.fromkeys(["bs", "hr", "sr"], "čćđšž"),
        **dict.fromkeys(["da", "no", "nn"], "æøåéèêóòô"),
        **{"ca": "àçéèíïóòúü", "cs": "áčďéěíňóřšťúůýž", "de": "äöüßé", "es": "áéíñóúü", "et": "äöõüšž"},
        **{"fi": "äöåšž", "fr": "àâæçéèêëîïôœùûüÿ", "hu": "áéíóöőúüű", "is": "áðéíóúýþæö", "it": "àéèìíóòùú"},
        **{"lt": "ąčęėįšųūž", "lv": "āčēģīķļņšūž", "nl": "áàäéèëíïóöúü", "pl": "ąćęłńóśźż", "pt": "áàâãçéêíóôõúü"},
        **{"ro": "ăâîșțşţ", "sk": "áäčďéíĺľňóôŕšťúýž", "sl": "čćšž", "sv": "åäöé", "tr": "âçğıİîöşûü"},
        "vi": "àáâãèéêìíòóôõùúýăđĩũơư U+1EA0-U+1EF9 U+0300-U+0303 U+0309 U+0323",
    },
    "Cyrl": {
        "ru": _CYRILLIC + "ёъыэ",
        "uk": _CYRILLIC + "ґєіїʼ",
        "be": _CYRILLIC + "ёіўыэʼ",
        "bg": _CYRILLIC + "ъѝ",
        "kk": _CYRILLIC + "ёъыэәғқңөұүһі",
        "sr": _SERBIAN + "ђћ",
        "mk": _SERBIAN + "ѓѕќѐѝè",
    },
    "Arab": {"ar": _ARABIC, "fa": _ARABIC + " پچژکگیۀ U+06F0-U+06F9 U+200C"},
}
_HAN = r"\p{scx=Han}\u3000-\u303f\uff00-\uffef"  # with its punctuation
_MIXED = {"Hans": _HAN, "Hant": _HAN, "Jpan": _HAN + r"\p{scx=Hira}\p{scx=Kana}", "Kore": _HAN + r"\p{scx=Hang}"}


@cache
def alphabet_of(language: str) -> set[str]:
    """
    >>> sorted(alphabet_of("es")), "ї" in alphabet_of("ru"), "क" in alphabet_of("hin_Deva")
    (['Á', 'É', 'Í', 'Ñ', 'Ó', 'Ú', 'Ü', 'á', 'é', 'í', 'ñ', 'ó', 'ú', 'ü'], False, True)
    """
    import langcodes

    if not (langcodes.tag_is_valid(language) and langcodes.get(language).language):
        raise InputError(
            f"{language} is no language code, so its alphabet is not known. Put its letters in core_alphabet."
        )
    script = str(langcodes.get(language).maximize().script)
    if (listed := _LETTERS.get(script, {}).get(base_language(language))) is not None:
        letters = parse_characters(listed)
        return {*letters, *"".join(letters).upper()}
    try:
        in_script = regex.compile("[" + _MIXED.get(script, rf"\p{{scx={script}}}") + "]")
    except regex.error:
        raise InputError(f"The script of {language} is not known. Put its letters in core_alphabet.") from None
    return {*in_script.findall(_every_character()), "\u200c", "\u200d"}  # and the joiners


@cache
def _every_character() -> str:
    return "".join(map(chr, range(sys.maxunicode)))
