"""Unicode's rules."""

import random

import pytest

from pystruct_distro.features.raw.tokens import by_rules


@pytest.mark.parametrize(
    "tokens",
    [
        "'|Apple|'| |s",
        "London|,| |can't| |3.14| |e|-|mail|...",
        "(|https://a.b/c_(d)?e=1|)|,| |www.a.b|.| |@ada_1|:| |#tag| |a.b@c.org|.",
        "👩‍👩‍👧|👍🏽|🇩🇪|🇫🇷|❤️|x",
        "Cafe\u0301s|\r\n|हिन्दी|\xa0|서울에서|\u200e|می\u200cروم|\u202f|!|\ud800",
        "東|京|タ|ワ|ー|へ|iPhone12|ส|วั|ส|ดี|http://a.b|。",
    ],
)
def test_tokens(tokens):
    expected = [word for word in tokens.split("|") if word.strip("\u200e").strip()]
    assert by_rules(tokens.replace("|", "")).words == expected


def test_tokens_cover_any_text_in_order():
    chance = random.Random(0)
    pieces = [*"a1.'@#_-(: \r\n\u0301\u200d東ーส👍🇩\ud800", "http://", "www."]
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=12))
        words, starts, ends, _ = by_rules(text)
        assert "".join(words) == "".join(text.split())
        assert words == [text[a:b] for a, b in zip(starts, ends, strict=True)]
