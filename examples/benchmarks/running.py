"""Running text to CoNLL-U, against UDPipe 1: words, sentences, tags, lemmas and speed.

Each test set is joined into one text by spaces. UDPipe trains for minutes, so its models and their
training times are kept beside the downloaded corpora. Delete them to train it again.
"""

import harness  # isort: skip

import contextlib
import io
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import corpora

from pystruct_distro import DistroTagger, read
from pystruct_distro.cli.main import main

#: The treebanks that have their text, with ``--label`` and udeval's measure for their tags.
TAGS = {
    "el_gdt": ("morph", "UFeats"),
    "en_ewt": ("xpos", "XPOS"),
    "got_proiel": ("morph", "UFeats"),
}
TIMED = "el_gdt"


def run(*arguments: Any) -> None:
    """Run a command of ours in this process, quietly."""
    with contextlib.redirect_stderr(io.StringIO()) as said:
        if main(list(map(str, arguments))):
            raise SystemExit(said.getvalue())


def udeval(gold: Path, system: Path) -> dict[str, float]:
    from udtools.udeval import evaluate, load_conllu_file

    # udeval needs a tree, which neither side predicts. So every word hangs on the first.
    rows = [line.split("\t") for line in system.read_text("utf-8").split("\n")]
    for row in rows:
        if row[0].isdigit() and row[6] == "_":
            row[6] = "0" if row[0] == "1" else "1"
    system.write_text("\n".join(map("\t".join, rows)), "utf-8")
    scores = evaluate(load_conllu_file(gold), load_conllu_file(system))
    return {name: 100 * score.f1 for name, score in scores.items()}


def joined_text(path: Path) -> str:
    lines = path.read_text("utf-8").split("\n")
    return " ".join(line[9:] for line in lines if line.startswith("# text = ")) + "\n"


def udpipe(folder: str | None, treebank: str, part: str) -> tuple[Any, float]:
    """Return UDPipe's "tokenizer" or "tagger" under its defaults, and its CPU seconds to train."""
    from ufal import udpipe

    def sentences(split: str) -> Any:
        reader = udpipe.InputFormat.newConlluInputFormat()
        reader.setText(corpora.treebank_file(folder, treebank, split).read_text("utf-8"))
        found = udpipe.Sentences()
        while reader.nextSentence(sentence := udpipe.Sentence()):
            found.append(sentence)
        return found

    path = corpora.cache_folder() / f"{treebank}-{part}.udpipe"
    record = path.with_suffix(".json")
    if not record.exists():
        settings = ["" if each == part else "none" for each in ("tokenizer", "tagger", "parser")]
        data, start = (sentences("train"), sentences("dev")), time.process_time()
        model = udpipe.Trainer.train("morphodita_parsito", *data, *settings)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model)
        record.write_text(json.dumps({"seconds": time.process_time() - start}))
    return udpipe.Model.load(str(path)), json.loads(record.read_text())["seconds"]


def by_udpipe(text: Path, output: Path, tokenizer: Any, tagger: Any = None) -> None:
    from ufal import udpipe

    reader, writer = tokenizer.newTokenizer(""), udpipe.OutputFormat.newConlluOutputFormat()
    reader.setText(text.read_text("utf-8"))
    with output.open("w", encoding="utf-8") as file:
        while reader.nextSentence(sentence := udpipe.Sentence()):
            if tagger:
                tagger.tag(sentence, "")
            file.write(writer.writeSentence(sentence))


def segmentation(folder: str | None, scratch: Path) -> None:
    rows = []
    model, text, output = (scratch / name for name in ("tags.npz", "text", "out.conllu"))
    for treebank, (label, measure) in TAGS.items():
        train, test = (corpora.treebank_file(folder, treebank, x) for x in ("train", "test"))
        text.write_text(joined_text(test), "utf-8")
        run("train", train, "--label", label, "-o", model)
        run("predict", model, test, "-o", output)
        on_gold = udeval(test, output)[measure]
        run("predict", model, text, "--format", "raw", "-o", output)
        ours = udeval(test, output)
        by_udpipe(text, output, udpipe(folder, treebank, "tokenizer")[0])
        theirs = udeval(test, output)
        pairs = (f"{ours[x]:.2f}, {theirs[x]:.2f}" for x in ("Tokens", "Words", "Sentences"))
        rows.append([treebank, *pairs, f"{ours[measure]:.2f}, {on_gold:.2f}"])
        harness.note(" ".join(rows[-1]))
    header = ["Treebank", "Tokens", "Words", "Sentences", "Tags: on the text, on gold words"]
    harness.table("F1 by udeval: ours, UDPipe's", header, rows)


def lemmas(folder: str | None, seeds: int) -> None:
    rows = []
    for treebank in corpora.UD_FILES:
        paths = (corpora.treebank_file(folder, treebank, x) for x in ("train", "test"))
        train, test = (read(path, label="lemma") for path in paths)
        rows.append([treebank])
        for vectors in ("auto", "one-hot"):
            taggers = (DistroTagger(label_vectors=vectors, random_state=x) for x in range(seeds))
            rows[-1].append(f"{100 * mean(x.fit(*train).score(*test) for x in taggers):.2f}")
        harness.note(" ".join(rows[-1]))
    harness.table("Lemmas of gold words", ["Treebank", "The default", "One-hot"], rows)


def cpu_seconds(function: Callable[[], Any]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def speed(folder: str | None, scratch: Path) -> None:
    """Time both sides from files to a file. Tagging includes opening the models."""
    train, test = (corpora.treebank_file(folder, TIMED, x) for x in ("train", "test"))
    text, tagged, output = (scratch / name for name in ("text", "tagged.conllu", "out.conllu"))

    def our_training() -> None:
        for label in ("morph", "lemma"):
            run("train", train, "--label", label, "-o", scratch / label)

    def our_tagging() -> None:
        run("predict", scratch / "morph", text, "--format", "raw", "-o", tagged)
        run("predict", scratch / "lemma", tagged, "-o", output)

    def their_tagging() -> None:
        by_udpipe(text, output, *(udpipe(folder, TIMED, x)[0] for x in ("tokenizer", "tagger")))

    our_training()  # compiles
    theirs = sum(udpipe(folder, TIMED, part)[1] for part in ("tokenizer", "tagger"))
    times = {"Training": (cpu_seconds(our_training), theirs)}
    text.write_text(joined_text(test), "utf-8")
    for name, tag in (("Ours", our_tagging), ("UDPipe", their_tagging)):
        tag()
        scores = udeval(test, output)
        harness.note(f"{name}: " + ", ".join(f"{x} {scores[x]:.2f}" for x in ("UFeats", "Lemmas")))
    everything = "".join(
        joined_text(corpora.treebank_file(folder, TIMED, x)) for x in ("test", "dev", "train")
    )
    for size in (60_000, 400_000):
        text.write_text(everything[:size], "utf-8")
        runs = [(cpu_seconds(our_tagging), cpu_seconds(their_tagging)) for _ in range(3)]
        times[f"Tagging {size:,} characters"] = tuple(map(min, zip(*runs, strict=True)))
    rows = [[name, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}"] for name, (a, b) in times.items()]
    header = ["Greek tags and lemmas", "Ours (s)", "UDPipe 1 (s)", "Times faster"]
    harness.table("CPU seconds", header, rows)


if __name__ == "__main__":
    options = harness.arguments(__doc__, ("segmentation", "lemmas", "speed"))
    with tempfile.TemporaryDirectory() as temporary:
        parts = {
            "segmentation": partial(segmentation, options.data, Path(temporary)),
            "lemmas": partial(lemmas, options.data, options.seeds),
            "speed": partial(speed, options.data, Path(temporary)),
        }
        for name in options.parts:
            parts[name]()
