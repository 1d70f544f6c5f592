"""Features worked out token by token, as docs/features.md defines them."""

import re
import unicodedata
from collections import Counter
from itertools import product
from os.path import commonprefix

from pystruct_distro.features.templates.lexicon import fold_of
from pystruct_distro.features.templates.spelling import shapes


def released_features(sentence):
    """The names that version 1 model files hold."""
    forms = [unicodedata.normalize("NFC", word) for word in sentence]
    words, items = [form.lower() for form in forms], []
    for i, word in enumerate(words):
        item = ["bias", "w=" + word, "shape=" + shapes([forms[i]])[0]]
        for step in (-2, -1, 1, 2):
            outside = "<start>" if step < 0 else "<end>"
            inside = 0 <= i + step < len(words)
            item.append(f"w{step:+}" + ("=" + words[i + step] if inside else outside))
        item += [f"pre{n}={word[:n]}" for n in range(1, 5) if len(word) >= n]
        item += [f"suf{n}={word[-n:]}" for n in range(1, 7) if len(word) >= n]
        for step in (-1, 1):
            if 0 <= i + step < len(words) and len(words[i + step]) >= 3:
                item.append(f"suf3{step:+}={words[i + step][-3:]}")
        items.append(item)
    return items


def lower(token):
    return unicodedata.normalize("NFC", token if isinstance(token, str) else token[0]).lower()


def tag_counts(sentences, labellings, hidden=None):
    """Count (word, tag), leaving out the fold of the sentence ``hidden``."""
    fold = None if hidden is None else fold_of(map(lower, hidden))
    return Counter(
        pair
        for sentence, tags in zip(sentences, labellings, strict=True)
        if fold_of(map(lower, sentence)) != fold
        for pair in zip(map(lower, sentence), tags, strict=True)
    )


def commonest(counts, wanted):
    totals = Counter()
    for (word, tag), n in counts.items():
        totals[tag] += n * wanted(word)
    return max(sorted(+totals), key=totals.get, default=None)


def sure_parts(counts, wanted):
    tags = [tag for (word, tag), n in counts.items() for _ in range(n * wanted(word))]
    parts = Counter(part for tag in tags for part in set(tag.split("|")) if part)
    return sorted(part for part, n in parts.items() if 5 * n >= 4 * len(tags))


def kin_of(word, counts):
    """Return the word's kin and the length of their shared beginning, or None and 0."""
    before = max((w for w, _ in counts if w < word), default="")
    after = min((w for w, _ in counts if w > word), default="")
    near = [(w, len(commonprefix([w, word]))) for w in (before, after)]
    near = [(w, n) for w, n in near if n >= 3 and max(len(w), len(word)) - n <= 5]
    return min(near, key=lambda pair: (-pair[1], len(pair[0])), default=(None, 0))


def reading(name, form, counts):
    word = form.lower()
    tags = sorted(tag for known, tag in counts if known == word)
    stems = [w for w, _ in counts if word.startswith(w) and 3 <= len(w) < len(word) <= len(w) + 20]
    stem = max(stems, key=len, default=None)
    tag = commonest(counts, word.__eq__)
    votes = dict.fromkeys(counts, 1)
    by_suffix = [commonest(votes, lambda w, n=n: w[-n:] == word[-n:]) for n in (4, 2)]
    kin, shared = kin_of(word, counts)
    last = 4 if by_suffix[0] else 2
    voters = (counts, word.__eq__) if tag else (votes, lambda w: w[-last:] == word[-last:])
    return {
        "form": [form],
        "w": [word],
        "shape": shapes([form]),
        "tags": tags or ["<unknown>"],
        "tag": [tag or "<unknown>"],
        "tagset": ["/".join(tags) or "<unknown>"],
        "guess": [tag or by_suffix[0] or by_suffix[1] or "<unknown>"],
        "classes": ["/".join(sorted({tag.split("|")[0] for tag in tags})) or "<unknown>"],
        "stemtag": [commonest(counts, stem.__eq__)] if stem else [],
        "ending": [word[len(stem) :]] if stem else [],
        "sureparts": sure_parts(*voters),
        "kintag": [commonest(counts, kin.__eq__)] if kin else [],
        "kinending": ["-" + word[shared:]] if kin else [],
        "kinswap": [word[shared:] + "/" + kin[shared:]] if kin else [],
    }[name]


def pieces(cut, n, string):
    return {
        None: [string],
        "first": [string[:n]],
        "last": [string[-n:]],
        "pre": [string[:n]] * (len(string) >= n),
        "suf": [string[-n:]] * (len(string) >= n),
        "gram": [string[i : i + n] for i in range(1, min(len(string), 40) - n)],
    }[cut]


def part_values(part, sentence, i, counts):
    cuts = "pre|suf|first|last|gram"
    pattern = rf"(?:col(\d)\.?)?(?:((?!{cuts})[a-z]+)\.?)?(?:({cuts})(\d))?([+-]\d)?(?:\.\.(.+))?"
    column, name, cut, n, first, last = re.fullmatch(pattern, part).groups()
    values = []
    for j in range(i + int(first or 0), i + int(last or first or 0) + 1):
        if 0 <= j < len(sentence):
            token = (sentence[j],) if isinstance(sentence[j], str) else sentence[j]
            form = unicodedata.normalize("NFC", token[int(column or 0)])
            for string in reading(name or ("w" if cut else "form"), form, counts):
                values += pieces(cut, int(n or 0), string)
        elif not last and cut in (None, "first", "last"):
            values.append(("<start>",) if j < 0 else ("<end>",))
    return list(dict.fromkeys(values))


def template_features(templates, sentence, counts):
    """Return each token's sorted (name, value) pairs."""
    items = [[] for _ in sentence]
    for (i, item), template in product(enumerate(items), templates):
        name, *options = template.split()
        value = float(dict(option.split("=") for option in options).get("value", 1))
        if name == "bias":
            item.append((name, value))
            continue
        for values in product(*(part_values(p, sentence, i, counts) for p in name.split("&"))):
            equals = "" if len(values) == 1 and isinstance(values[0], tuple) else "="
            item.append((name + equals + "|".join(map("".join, values)), value))
    return [sorted(item) for item in items]


def named_rows(featuriser, X):
    """Return each row's sorted (name, value) pairs."""
    names, X = featuriser.names, X.tocsr()
    entries = [(names[j], round(float(x), 6)) for j, x in zip(X.indices, X.data, strict=True)]
    return [sorted(entries[a:b]) for a, b in zip(X.indptr, X.indptr[1:], strict=False)]
