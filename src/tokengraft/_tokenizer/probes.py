"""Model-written texts on which ports and runtimes tend to disagree with `tokenizers`."""

from collections.abc import Iterator
from typing import Any

from tokengraft._tokenizer.anatomy import LoadedTokenizer
from tokengraft._tokenizer.chat import rendered_chat

Probe = tuple[str, str]  # what it tests, and the text

_TEXTS = {
    "plain": [
        "",
        "The kettle is on the third shelf, isn't it?",
        "WE'LL see; they've gone, I'm HERE.",
        "Die Straßenbahn fährt über die größte Brücke.",
        "Бүгін қала үстінде қалың қар жауды.",
        "Ο δρόμος προς το ΛΙΜΆΝΙ ΜΑΣ είναι κλειστός.",
        "İzmir'de ılık bir akşam",
        "今天的雨下得很大。明日は晴れるでしょう。",
        "내일 아침에 시장에 갑니다.",
        "القطار يصل غدًا في الصباح.",
    ],
    "numbers and code": [
        "In 2031 it cost 1,234,567.89 (or १२३, ٤٥٦).",
        'if (a[i] != b) {\n    return "x\\n";  // 50%\n}',
    ],
    "combining marks": [
        "यह किताब मेरी है और वह तुम्हारी है।",
        "है ै ैै",
        "\u0958 \u0915\u093c क्\u200dष क्\u200cष",
        "caf\u00e9 cafe\u0301 \u0301",
        "Vi\u1ec7t Vie\u0323\u0302t Vie\u0302\u0323t",
        "Ọ\u0300rẹ\u0301 mi ń bọ\u0300",
        "น้ำในแก้วเย็นมาก",
        "আমি বই পড়ি। నేను పుస్తకం చదువుతాను.",
        "שָׁלוֹם مَرْحَبًا",
        "\ud55c \u1112\u1161\u11ab",
    ],
    "emoji": [
        "👩\u200d👩\u200d👧\u200d👦 at home",
        "ok👍🏽👍",
        "🇰🇿🇮🇳 1\ufe0f\u20e3 ❤\ufe0f ❤",
    ],
    "whitespace": [
        " ",
        " one leading space",
        "two trailing spaces  ",
        "a  b   c    d",
        "tab\there\t\tand there",
        "line\nbreaks\n\n\nand\r\nreturns\n",
        "no\u00a0break thin\u2009space wide\u3000space",
        "zero\u200bwidth soft\u00adhyphen mark\ufeffinside line\u2028separator",
    ],
    "rare characters": [
        "ﬁne Ａｂｃ ½ x² ㍿",
        "𓀀 𠜎 𝔘 \ue000",
        "bell\x07 escape\x1b delete\x7f \ufffd",
        "a literal ▁ and Ġ and ##ing and <0x41>",
    ],
}
_GEMMA_STYLE_PROMPT = "<start_of_turn>user\nhello<end_of_turn>\n<start_of_turn>model\n"
_ADDED_TOKENS_AT_EACH_END = 8


def probes(loaded: LoadedTokenizer) -> list[Probe]:
    """The fixed texts, then texts made from this tokenizer's added tokens and chat template."""
    return [
        *((topic, text) for topic, texts in _TEXTS.items() for text in texts),
        *(("special tokens", text) for text in _around_added_tokens(list(loaded.added))),
        *(("chat prompt", prompt) for prompt in chat_prompts(loaded.settings)),
    ]


def chat_prompts(config: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(filter(None, [rendered_chat(config), _GEMMA_STYLE_PROMPT])))


def _around_added_tokens(added: list[str]) -> Iterator[str]:
    for token in dict.fromkeys(added[:_ADDED_TOKENS_AT_EACH_END] + added[-_ADDED_TOKENS_AT_EACH_END:]):
        yield token
        yield f"left{token}right {token} end"
    if added:
        yield added[0] + added[-1] + "\n" + added[-1][:-1]
