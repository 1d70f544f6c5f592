"""Made-up texts for the tests of raw text."""

import io
import random

from pystruct_distro import load


def marked(*texts):
    """Turn ``"to [Oslo|LOC]"`` into texts and spans. Brackets may nest."""
    X, y = [], []
    for text in texts:
        plain, starts, spans, characters = "", [], [], iter(text)
        for character in characters:
            if character == "[":
                starts.append(len(plain))
            elif character == "|":
                spans.append((starts.pop(), len(plain), "".join(iter(characters.__next__, "]"))))
            else:
                plain += character
        X.append(plain)
        y.append(sorted(spans, key=lambda span: (span[0], -span[1], span[2])))
    return X, y


def saved(tagger):
    tagger.save(file := io.BytesIO())
    return load(file)


# A token is its form, then any words inside it; each word has its lemma and its tag.
_NAMES = ["Ada", "Bo", "Lind", "Smith-Jones", "Ek-Berg", "B.T.", "P."]
_VERBS = ["walk", "jump", "talk", "look", "climb", "play"]
_NOUNS = ["dog", "cat", "bird", "goat", "lake", "town"]


def treebank(n, seed=0, spacing=("SpaceAfter", "text")):
    """Return CoNLL-U with clitics, initials and multiword tokens, and its sentences' texts."""
    chance, lines, texts = random.Random(seed), [], []
    for _ in range(n):
        name, verb, noun = map(chance.choice, (_NAMES, _VERBS, _NOUNS))
        helper = chance.choice(["did", "does", "could"])
        negated = (helper + "n't", (helper, helper, "AUX"), ("n't", "not", "PART"))
        tokens = [(name, (name, name, "PROPN"))]
        if chance.random() < 0.5:
            tokens += [negated, (verb, (verb, verb, "VERB"))]
        else:
            tokens += [(verb + "ed", (verb + "ed", verb, "VERB"))]
        tokens += [("im", ("in", "in", "ADP"), ("dem", "der", "DET"))]
        tokens += [(noun + "s", (noun + "s", noun, "NOUN")), (".", (".", ".", "PUNCT"))]
        texts.append(" ".join(token[0] for token in tokens).replace(" .", "."))
        lines += [f"# text = {texts[-1]}"] * ("text" in spacing)
        number = 0
        for i, (form, *words) in enumerate(tokens):
            misc = "SpaceAfter=No" if i == len(tokens) - 2 and "SpaceAfter" in spacing else "_"
            if words[1:]:
                lines.append(f"{number + 1}-{number + 2}\t{form}" + "\t_" * 8)
            for word in words:
                number += 1
                lines.append("\t".join([str(number), *word, *"_____", misc]))
        lines.append("")
    return "\n".join([*lines, ""]), texts
