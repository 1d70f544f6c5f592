"""UDPipe 1's tagger, trained on our files, and the scoring by udeval that all systems share."""

import harness  # isort: skip

import tempfile
from pathlib import Path

import corpora

#: The treebanks, and udeval's measure for each. AllTags is UPOS, XPOS and the universal features.
MEASURES = {"eu_bdt": "AllTags", "el_gdt": "AllTags", "got_proiel": "AllTags", "en_ewt": "XPOS"}
#: Otherwise its defaults, with which it also learns from the training set's lemmas.
OPTIONS = "models=1;provide_lemma=0"
#: Its default. It keeps the iteration that is best on dev.
ITERATIONS = 20


def udeval(folder: str | None, treebank: str, tagged: str) -> float:
    """Return the percentage of the test set that is right in ``tagged``, a CoNLL-U text."""
    from udtools.udeval import evaluate, load_conllu_file

    gold = load_conllu_file(corpora.treebank_file(folder, treebank, "test"))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "tagged").write_text(tagged, "utf-8")
        system = load_conllu_file(Path(scratch, "tagged"))
    return 100 * evaluate(gold, system)[MEASURES[treebank]].f1


def _read(folder: str | None, treebank: str, split: str):
    from ufal import udpipe

    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(corpora.treebank_file(folder, treebank, split).read_text("utf-8"))
    error = udpipe.ProcessingError()
    while reader.nextSentence(sentence := udpipe.Sentence(), error):
        sentences.push_back(sentence)
    _check(error)
    return sentences


def _check(error) -> None:
    if error.occurred():
        raise SystemExit(f"UDPipe: {error.message}")


def accuracy(folder: str | None, treebank: str, iterations: int = ITERATIONS) -> float:
    """Train with dev held out, and score on test with its words given."""
    from ufal import udpipe

    train, dev, test = (_read(folder, treebank, split) for split in ("train", "dev", "test"))
    error, options = udpipe.ProcessingError(), f"{OPTIONS};iterations={iterations}"
    trained = udpipe.Trainer.train("morphodita_parsito", train, dev, "none", options, "none", error)
    _check(error)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model").write_bytes(trained)
        model = udpipe.Model.load(str(Path(scratch, "model")))
    writer, tagged = udpipe.OutputFormat.newConlluOutputFormat(), []
    for sentence in test:
        for word in list(sentence.words)[1:]:  # after the root
            word.lemma = word.upostag = word.xpostag = word.feats = ""
        model.tag(sentence, model.DEFAULT, error)
        _check(error)
        tagged.append(writer.writeSentence(sentence))
    return udeval(folder, treebank, "".join(tagged))


if __name__ == "__main__":
    options = harness.arguments(__doc__, MEASURES)
    rows = [[name, MEASURES[name], f"{accuracy(options.data, name):.2f}"] for name in options.parts]
    harness.table(f"UDPipe 1 ({OPTIONS})", ["Treebank", "Measure", "Accuracy"], rows)
