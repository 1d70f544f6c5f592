"""A toy language in every format, for the tests of the command line."""

import random

# Word, UPOS, XPOS, FEATS and span tag.
_DETERMINERS = [("the", "DET", "DT", "Definite=Def", "O"), ("a", "DET", "DT", "Definite=Ind", "O")]
_NOUNS = [
    ("cat", "NOUN", "NN", "Number=Sing", "O"),
    ("café", "NOUN", "NN", "Number=Sing", "O"),
    ("dogs", "NOUN", "NNS", "Number=Plur", "O"),
]
_VERBS = [("sees", "VERB", "VBZ", "Tense=Pres", "O"), ("met", "VERB", "VBD", "Tense=Past", "O")]
_NAME = [("Ada", "PROPN", "NNP", "_", "B-人名"), ("King", "PROPN", "NNP", "_", "I-人名")]
_STOP = (".", "PUNCT", ".", "_", "O")
TOPICS = {
    "pets": ["cat", "dog", "fur", "paw"],
    "space": ["orbit", "moon", "rocket", "star"],
    "料理": ["rice", "soup", "crème", "oven"],
}


def sentences(n, seed=0):
    rng = random.Random(seed)

    def phrase():
        return _NAME if rng.random() < 0.3 else [rng.choice(_DETERMINERS), rng.choice(_NOUNS)]

    return [[*phrase(), rng.choice(_VERBS), *phrase(), _STOP] for _ in range(n)]


def conllu(n, seed=0, blank=()):
    """Give CoNLL-U, with `_` in the columns numbered in `blank`."""
    lines = []
    for number, sentence in enumerate(sentences(n, seed)):
        lines += [f"# sent_id = {number}", f"# text = {' '.join(row[0] for row in sentence)}"]
        for i, (word, upos, xpos, feats, _) in enumerate(sentence, 1):
            head = ["0", "root"] if i == 3 else ["3", "dep"]
            fields = [str(i), word, word, upos, xpos, feats, *head, "_", "_"]
            lines.append("\t".join("_" if k in blank else f for k, f in enumerate(fields, 1)))
        lines.append("")
    return "\n".join(lines) + "\n"


def columns(n, seed=0):
    blocks = ("".join(f"{r[0]} {r[2]} {r[4]}\n" for r in rows) for rows in sentences(n, seed))
    return "\n".join(blocks) + "\n"


def svmlight(n, seed=0):
    rng = random.Random(seed)
    return "".join(f"{i % 3 - 1} {i % 3 + 1}:1 4:{rng.random():.2f} # row {i}\n" for i in range(n))


def folder(path, n, seed=0):
    rng = random.Random(seed)
    for topic, words in TOPICS.items():
        (path / topic).mkdir(parents=True)
        for i in range(n):
            text = " ".join(rng.choices(words, k=6) + rng.choices(["the", "of", "and"], k=4))
            (path / topic / f"{i}.txt").write_text(text, encoding="utf-8")
    return path
