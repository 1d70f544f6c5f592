"""Whatever the bytes, a reader gives a result or one line that names the file."""

import random

import pytest

from format_samples import FAULTS, LAYOUTS, OPTIONS, SAMPLES, SAVED, predict_all, read_file, save
from pystruct_distro.core.input import DataError
from pystruct_distro.formats.registry import FORMATS

pytestmark = pytest.mark.filterwarnings("ignore::pystruct_distro.core.input.DataWarning")

FILES = {path.name: path.read_text("utf-8") for path in sorted(LAYOUTS.iterdir())} | SAMPLES
FILES["plus"] = "# global.columns = ID FORM UPOS MISC\n1\ta\tX\tK=1\n2\tb\tY\t_\n"
FILES["labels"] = '{"text": "a b", "labels": ["x", 2]}\n\n{"text": "c d", "labels": []}\n'
for name in ("array.json", "doccano-offsets.jsonl", "labelstudio-ner.csv", "spaced-tags.csv"):
    FILES[name] = (FAULTS / name).read_text("utf-8")
PIECES = [*"\t\n\r #:_|.,;-e09\"'\\/{}[]=\0\x85\xa0\ufeff\u2028\f²", "", "\n\n", "null", "\\ud800"]
PIECES += ["__label__", "-DOCSTART-", "word", "text", "label", "# global.columns =", "1\t"]
KINDS = ["sentences", "features", "rows", "documents"]
NOT_TEXT = ("folder", "brat", "slots", "xlsx", "parquet")
ROUNDS = 20


def outcomes(path, kind, **options):
    """Read and predict, and list the errors."""
    messages = []
    for run in (lambda: read_file(path, **options), lambda: predict_all(path, kind, **options)):
        try:
            run()
        except DataError as error:
            messages.append(str(error))
    assert all(text.startswith(str(path)) and text.isprintable() for text in messages)
    return messages


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file(tmp_path, name):
    rng, n_refused = random.Random(name), 0
    options = OPTIONS.get(name, {})
    clean = None if name == "text" else read_file(save(tmp_path, FILES[name]), **options)
    for _ in range(ROUNDS):
        content, encoding = SAVED[rng.choice(["clean", "clean", *SAVED])](FILES[name])
        for _ in range(rng.randint(1, 3)):
            at, piece = rng.randrange(len(content) + 1), rng.choice(PIECES).encode()
            content = content[:at] + piece + content[at + rng.choice([0, 1, 9]) :]
        format = rng.choice([None, clean.format if clean else name])
        how = rng.choice([options, {"like": clean}])
        kind = clean.expected.kind if clean else "sentences"
        n_refused += len(
            outcomes(save(tmp_path, content), kind, encoding=encoding, format=format, **how)
        )
    assert n_refused


@pytest.mark.parametrize("format", [None, *(name for name in FORMATS if name not in NOT_TEXT)])
def test_random_input(tmp_path, format):
    rng, n_refused = random.Random(format or ""), 0
    for _ in range(2 * ROUNDS):
        content = "".join(rng.choices([*PIECES, *"abO\t\t\n\n ,"], k=rng.randrange(12))).replace(
            "\0", ""
        )
        column = rng.choice([{}, {}, {"word_column": 1}, {"text_column": "text"}])
        kind = rng.choice(FORMATS[format].kinds if format else KINDS).replace("spans", "sentences")
        path = save(tmp_path, content)
        n_refused += len(
            outcomes(path, kind, format=format, probabilities=rng.random() < 0.2, **column)
        )
    assert 0 < n_refused < 4 * ROUNDS
