import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import deciban as db
from deciban.classify import storage
from tests.classify.made_up import tickets

MODELS = Path(__file__).parent / "models"
RECORDED = json.loads((MODELS / "answers.json").read_text())


@pytest.mark.parametrize("name", RECORDED["probabilities"])
def test_files_of_every_format_version_still_open(name):
    model = db.Classifier.load(MODELS / name)
    assert model.predict_proba(RECORDED["rows"]) == pytest.approx(np.array(RECORDED["probabilities"][name]))
    assert all(model.inspect().strongest.values())


def test_only_shared_words_are_spelt(tmp_path):
    texts = ["cheap meds swordfish swordfish swordfish", "cheap pills twice", "cheap twice", "meeting notes"]
    for kind in ("default", "multinomial"):
        model = db.Classifier(kind).fit(texts + texts[:1] * 3, list("aaabaaa"), [9] * 7)
        model.save(tmp_path / "model")
        content = (tmp_path / "model").read_bytes()
        assert b"cheap" in content
        assert not any(word in content for word in (b"swordfish", b"twice", b"meeting"))
        model.forget(texts[1:2], ["a"], [9]).save(tmp_path / "model")
        assert b"cheap" not in (tmp_path / "model").read_bytes()


def rewritten(path, arrays, version=storage.VERSION):
    stamp = {"format": "classifier", "version": version, "sha256": storage._checksum(arrays)}
    save_file(arrays, path, {"deciban": json.dumps(stamp)})
    return path


def test_foreign_newer_cut_off_and_altered_files(tmp_path):
    good, path = (MODELS / "default-1.deciban").read_bytes(), tmp_path / "model"
    for content, message in [
        (b"", "not a deciban model"),
        (b"text,label\n", "not a deciban model"),
        (good[:100], "cut off"),
        (good[:-1], "cut off"),
        (good[:-1] + bytes([good[-1] ^ 1]), "checksum"),
    ]:
        path.write_bytes(content)
        with pytest.raises(db.DecibanError, match=message):
            db.Classifier.load(path)
    with pytest.raises(db.DecibanError, match="newer deciban"):
        db.Classifier.load(rewritten(path, load_file(MODELS / "default-1.deciban"), storage.VERSION + 1))
    with pytest.raises(db.DecibanError, match="No such file"):
        db.Classifier.load(tmp_path / "absent")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(arrays, path, metadata):
        Path(path).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(storage, "save_file", fill_the_disk)
    with pytest.raises(db.DecibanError, match="No space left"):
        db.Classifier().fit(*tickets(20)).save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def spoil(value, data):
    """Replace one part of some JSON."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 9)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = spoil(value[key], data)
        return value
    return data.draw(st.sampled_from([None, -1, 0, 1, 10**30, 0.5, "", "text", "number", [], [[]], {}, True]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.sampled_from(list(RECORDED["probabilities"])), st.data())
@settings(max_examples=150)
def test_a_crafted_file_is_refused_or_harmless(tmp_path_factory, name, data):
    arrays = load_file(MODELS / name)
    part = data.draw(st.sampled_from(["description"] * 20 + list(arrays)))
    if part in ("description", "words"):
        arrays[part] = storage._as_json(spoil(json.loads(arrays[part].tobytes()), data))
    else:
        arrays[part] = data.draw(
            st.sampled_from([arrays[part][1:], arrays[part][::-1], arrays[part] * 3.5])
        ).copy()
    try:
        model = db.Classifier.load(rewritten(tmp_path_factory.getbasetemp() / "crafted", arrays))
        assert len(model.predict(RECORDED["rows"])) == len(RECORDED["rows"])
        assert str(model.inspect())
    except db.DecibanError:
        pass
