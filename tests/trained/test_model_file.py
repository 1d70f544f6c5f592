import errno
import io
import json
import pickle
import re
import struct
import tracemalloc
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pystruct.learners import OneSlackSSVM

from pystruct_distro import DistroClassifier, DistroTagger, DualCoordinateSSVM, load
from pystruct_distro.trained import archive

DATA = Path(__file__).parent / "data"
HEADER = "pystruct_distro"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my.model"


def members(name="tagger"):
    with np.load(DATA / f"{name}-v1.npz", allow_pickle=False) as file:
        return dict(file)


def text(value):
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write(path, arrays, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, array in arrays.items():
            if array is not None:
                file.writestr(f"{name}.npy", array if isinstance(array, bytes) else npy(array))


def with_header(arrays, **fields):
    return arrays | {HEADER: text(json.loads(arrays[HEADER].tobytes()) | fields)}


def assert_refused(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{re.escape(str(path))}: .*{message}"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def assert_same(loaded, model):
    assert type(loaded) is type(model)
    public = {name for name in vars(model) if not name.startswith("_")}
    assert public == {name for name in vars(loaded) if not name.startswith("_")}
    for name in public:
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name), err_msg=name)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rank": np.int64(2), "fit_intercept": False, "C": np.float32(0.5)},
        {"label_vectors": np.tri(5, 4), "class_weight": {1: 2.0}},
        {"label_vectors": dict(enumerate(np.tri(5))), "labels": [4], "class_weight": "balanced"},
    ],
)
def test_a_classifier_survives(blobs, path, settings):
    X, y = pd.DataFrame(blobs[0], columns=list("abcdefg\0")), blobs[1]
    model = DistroClassifier(**settings).fit(X, y, X_dev=X, y_dev=y)
    model.info_.update(vocabulary=["\0", "é\n", "\ud83d\ude00"], idf=[0.1, 1e-300])
    model.save(path)
    assert list(path.parent.iterdir()) == [path]
    assert_same(load(path), model)
    np.testing.assert_array_equal(load(path).decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("settings", [{}, {"label_vectors": "one-hot"}, {"order": 2, "rank": 2}])
@pytest.mark.parametrize("kind", ["words", "features", "matrices"])
def test_a_tagger_survives(spans, chains, path, settings, kind):
    X, y = chains
    if kind != "matrices":
        X, y = [*spans[0], ["\0", "a\nb", "", "\udc80"]], [*spans[1], ["B-人名", "O", "O", "O"]]
    if kind == "features":
        X = [[{word: 1.0, "size": -len(word)} for word in words] for words in X]
    model = DistroTagger(**settings).fit(X, y)
    model.save(str(path))
    loaded = load(str(path))
    assert_same(loaded, model)
    assert loaded.predict_k_best(X, 2) == model.predict_k_best(X, 2)
    assert loaded.top_features(y[-1][0], 1000) == model.top_features(y[-1][0], 1000)
    first = path.read_bytes()
    loaded.save(path)
    assert path.read_bytes() == first


def test_settings_changed_after_fit_leave_the_model_alone(spans, path):
    X, y = spans
    model = DistroTagger().fit(X, y)
    expected = model.predict_k_best(X, 2)
    model.set_params(order=2, rank=1, bio=False, warm_start=True).save(path)
    assert load(path).predict_k_best(X, 2) == expected
    with pytest.raises(ValueError, match="order must be"):
        model.set_params(order=3).save(path)


def test_a_learner_is_kept_as_far_as_it_can_be(blobs, path):
    class Own(DualCoordinateSSVM):
        pass

    X, y = blobs
    DistroClassifier(learner=OneSlackSSVM(None, tol=0.5, logger=lambda *_: 0)).fit(X, y).save(path)
    learner = load(path).learner
    assert (type(learner), learner.tol, learner.logger) == (OneSlackSSVM, 0.5, None)
    model = DistroClassifier(learner=Own(None), random_state=np.random.RandomState(1)).fit(X, y)
    model.save(path)
    assert load(path).get_params() == DistroClassifier().get_params()
    np.testing.assert_array_equal(load(path).decision_function(X), model.decision_function(X))


def test_version_1_files_load_for_ever():
    tagger = load(DATA / "tagger-v1.npz")
    found = tagger.predict([["Ada", "Lind", "likes", "Lima"], ["Eve", "sings"]])
    assert found == [["B-人名", "I-人名", "O", "B-LOC"], ["B-人名", "O"]]
    assert (tagger.order, tagger.is_known("ada"), tagger.info_) == (2, True, {"corpus": "toy"})
    classifier = load(DATA / "classifier-v1.npz")
    X = np.array([[9.0, 1, 1], [1, 9, 1], [1, 1, 9]])
    assert classifier.predict(X).tolist() == [1001, "two", ("three", 3)]
    arrays = members("classifier")
    documented = (X @ arrays["emission"] + arrays["intercept"]) @ arrays["label_vectors"]
    np.testing.assert_allclose(classifier.decision_function(X), documented)


def test_version_2_files_load_for_ever():
    words = ["Eve", "Lind", "likes", "Rome"]
    compact = load(DATA / "compact-v2.npz")  # templates, a word list and word vectors
    ((labels, score),) = compact.predict_k_best([words], 1)[0]
    assert (labels, score) == (["B-人名", "I-人名", "O", "B-LOC"], pytest.approx(11.5212, abs=1e-3))
    assert compact.sequence_probability([words]) == pytest.approx([0.8066], abs=1e-3)
    batches, dicts = load(DATA / "batches-v2.npz"), [[{"w": w, "n": len(w) / 4} for w in words]]
    assert batches.predict_k_best(dicts, 1)[0][0][1] == pytest.approx(0.9962, abs=1e-3)
    assert batches.partial_fit(dicts, [labels]).label_counts_.sum() == 36
    chances = load(DATA / "multilabel-v2.npz").predict_proba(np.eye(3))[0]
    assert chances == pytest.approx([0.8502, 0.2991, 0.7023], abs=1e-3)


def test_version_3_files_load_for_ever():
    tagger = load(DATA / "texts-v3.npz")  # trained on raw texts, in which a span cut off 's
    assert tagger.predict(["Bo's in Oslo."]) == [[(0, 2, "人名"), (8, 12, "LOC")]]
    ((labels, score),) = tagger.predict_k_best([["Eve", "flew", "to", "Oslo"]], 1)[0]
    assert (labels, score) == (["B-人名", "O", "O", "B-LOC"], pytest.approx(12.7562, abs=1e-3))


def test_version_4_files_load_for_ever():
    frames = load(DATA / "frames-v4.npz")  # with a tree, and a label that has only a name
    row = [{"text": "a lost card", "plan": "gold", "amount": None}]
    assert frames.predict_k_best(row, 1) == [[("card", pytest.approx(0.9811, abs=1e-3))]]
    assert frames.predict_confidence(row) == pytest.approx([0.9811], abs=1e-3)
    assert (frames.plan_.loss, frames.plan_.C) == ("squared_hinge", 1.2)

    gap = pd.DataFrame({"a": [np.nan], "b": [6.0]})
    assert load(DATA / "numbers-v4.npz").decision_function(gap) == pytest.approx(
        [-0.1459], abs=1e-3
    )

    sets = load(DATA / "sparse-v4.npz")
    assert sets.predict(["ban cot"]) == [["ban", "cot"]]
    assert sets.predict_k_best(["ban cot"], 1) == [[("ban", pytest.approx(0.9999, abs=1e-3))]]
    assert sets.decision_function(["ban cot"]).max() == pytest.approx(3.7764, abs=1e-3)

    nested = load(DATA / "nested-v4.npz")  # trained on raw texts, in which a span cut off 's
    (spans,) = nested.predict_spans(["Bo's at the Bern school."], confidence=True)
    assert [span[:3] for span in spans] == [(0, 2, "PER"), (8, 23, "ORG"), (12, 16, "LOC")]
    assert [span[3] for span in spans] == pytest.approx([0.9953, 0.9946, 0.9977], abs=1e-3)

    assert load(DATA / "lemmas-v4.npz").predict(["Goats climbed"]) == [["goat", "climb"]]


def test_version_1_feature_names_keep_their_meaning():
    """The built-in features are part of the format: each stored name must still be made."""
    tagger = load(DATA / "tagger-v1.npz")
    trained_on = [
        ["Ada", "Lind", "likes", "Oslo"],
        ["Bo", "visited", "Lima", "2x!"],
        ["Cy", "sings"],
    ]
    X = tagger.trained_.featuriser.transform(trained_on).tocsr()
    assert X.getnnz(axis=0).all()


def test_a_file_that_numpy_compressed_again_loads(path):
    with open(path, "wb") as file:
        np.savez_compressed(file, **members())
    assert_same(load(path), load(DATA / "tagger-v1.npz"))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failed_save_leaves_the_previous_file(path, monkeypatch, error):
    model = load(DATA / "tagger-v1.npz")
    model.save(path)
    before = path.read_bytes()

    def fail(member, *arguments, **options):
        member.write(b"half")
        raise error

    monkeypatch.setattr(archive.npy, "write_array", fail)
    with pytest.raises(type(error)):
        model.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_what_cannot_be_saved_is_named(path):
    model = DistroClassifier().fit(np.eye(2), [date(2000, 1, 1), date(2000, 1, 2)])
    with pytest.raises(ValueError, match="cannot save the label datetime.date"):
        model.save(path)
    model.fit(np.eye(2), [0, 1]).info_["idf"] = np.ones(2)
    with pytest.raises(ValueError, match="info_ must hold JSON"):
        model.save(path)
    assert not path.exists()


def test_file_objects_stand_for_paths(path):
    model, file = load(DATA / "tagger-v1.npz"), io.BytesIO()
    model.save(file)
    model.save(path)
    assert file.getvalue() == path.read_bytes()
    assert_same(load(file), load(path))
    with pytest.raises(ValueError, match="cannot load the model: it is truncated"):
        load(io.BytesIO(b"PK"))
    with pytest.raises(ValueError, match="binary mode"):
        model.save(io.StringIO())


def test_a_missing_file_is_an_os_error(path):
    with pytest.raises(FileNotFoundError):
        load(path)


def test_truncated_files(path):
    data = (DATA / "classifier-v1.npz").read_bytes()
    for size in [*range(0, len(data), 37), len(data) - 1]:
        path.write_bytes(data[:size])
        assert_refused(path, "truncated")


def test_a_changed_byte_is_refused_or_harmless(path):
    data = (DATA / "classifier-v1.npz").read_bytes()
    expected = load(DATA / "classifier-v1.npz").decision_function(np.eye(3))
    for place, byte in list(enumerate(data))[::7]:
        path.write_bytes(data[:place] + bytes([byte ^ (1 << place % 8)]) + data[place + 1 :])
        try:
            np.testing.assert_array_equal(load(path).decision_function(np.eye(3)), expected)
        except ValueError as error:
            assert str(path) in str(error)


def test_other_programs_files(path):
    write(path, {"weights": np.ones(3)})
    assert_refused(path, "not a pystruct_distro model")
    path.write_bytes(pickle.dumps(DistroTagger()))
    assert_refused(path, "not a model file")


def test_no_pickle_is_run(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for name in (HEADER, "emission"):
        write(path, members() | {name: np.array([Trap()])})
        assert_refused(path, f"{name} must be")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 5, "labels": None}, "version 5.*upgrade"),
        ({"version": "1"}, "no format version"),
        ({"order": 1}, "'triples', for which"),
        ({"order": 3}, "inconsistent"),
        ({"order": True}, "needs order"),
        ({"estimator": "classifier"}, "inconsistent"),
        ({"estimator": "os.system"}, "inconsistent"),
        ({"input": "matrices"}, "inconsistent"),
        ({"dimension": 10**9}, "must have shape"),
        ({"n_features": 0}, "positive"),
        ({"one_hot": True}, "one-hot needs"),
        ({"labels": ["O"]}, "from 2 to"),
        ({"labels": ["O", "O", "B", "I"]}, "twice"),
        ({"labels": ["a", "b", "c", "d"]}, "not a span tag"),
        ({"labels": ["a", "b", "c", {}]}, "not a label"),
        ({"dev_scores": ["high"]}, "must hold numbers"),
        ({"settings": {"C": -1}}, "C must be"),
        ({"settings": {"learner": {"class": "Popen", "settings": {}}}}, "setting learner"),
    ],
)
def test_bad_headers(path, fields, message):
    write(path, with_header(members(), **fields))
    assert_refused(path, message)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("emission", lambda a: a * np.float32("nan"), "emission holds NaN"),
        ("pairs", lambda a: a + np.float32("inf"), "pairs holds NaN or infinity"),
        ("emission", np.float64, "must be <f4"),
        ("emission", np.asfortranarray, "row-major"),
        ("emission", lambda a: a[1:], "must have shape"),
        ("emission", lambda a: npy(a)[:-4], "as many bytes"),
        ("pairs", lambda a: None, "pairs is missing"),
        ("label_vectors", lambda a: 2 * a, "unit length"),
        ("label_counts", lambda a: -a, "negative"),
        ("feature_names", lambda a: text(["bias"]), "feature_names must list"),
        ("feature_names", lambda a: text(["bias"] * len(json.loads(bytes(a)))), "repeated"),
        ("info", lambda a: text([]), "JSON object"),
        ("info", lambda a: a[:-1], "not JSON"),
        ("info", lambda a: np.frombuffer(b"[" * 100_000, np.uint8), "not JSON"),
    ],
)
def test_bad_members(path, name, change, message):
    arrays = members()
    write(path, arrays | {name: change(arrays[name])})
    assert_refused(path, message)


def test_sizes_that_lie_allocate_nothing(path):
    n = 10**8
    head = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (n, 2)}
    np.lib.format.write_array_header_1_0(head, fields)
    arrays = with_header(members("classifier"), n_features=n)
    del arrays["emission"]
    write(path, arrays | {"emission": head.getvalue()})
    assert_refused(path, "as many bytes")

    data = bytearray(path.read_bytes())
    sizes = data.rindex(b"PK\x01\x02") + 20  # in the last entry of the zip directory
    struct.pack_into("<II", data, sizes, *[head.tell() + 8 * n] * 2)
    path.write_bytes(data)
    assert_refused(path, "more than the file can hold")


@pytest.mark.parametrize("name", [HEADER, "info", "emission"])
def test_zip_bombs_are_not_inflated(path, name):
    write(path, members() | {name: np.zeros(20_000_000, np.uint8)}, zipfile.ZIP_DEFLATED)
    assert_refused(path, f"{name} (would expand|must be)")


def test_a_model_too_large_for_memory_is_refused(path, limit_memory):
    write(path, members())
    limit_memory(1000)
    assert_refused(path, "of memory")
