"""The model file, whole and damaged."""

import hashlib
import json
import pickle
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import somwatch
from tests.detection.plant import LEAK, record, step


def _rewritten(content, change):
    """The file with a changed header, and a checksum to match."""
    length = struct.unpack_from("<I", content, 12)[0]
    header = json.loads(content[16 : 16 + length])
    change(header)
    text = json.dumps(header).encode()
    body = content[:12] + struct.pack("<I", len(text)) + text + content[16 + length : -32]
    return body + hashlib.sha256(body).digest()


def test_a_saved_model_opens_whole(model, tmp_path):
    model.save(tmp_path / "plant.som")
    loaded = somwatch.load(tmp_path / "plant.som")
    recording = record(step(LEAK, 90))
    assert loaded.score(recording).to_dicts() == model.score(recording).to_dicts()
    assert (loaded.to_bytes(), loaded.digest, loaded.summary) == (
        model.to_bytes(),
        model.digest,
        model.summary,
    )
    assert [path.name for path in tmp_path.iterdir()] == ["plant.som"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-100], "truncated or damaged"),
        (
            lambda content: content[:5000] + bytes([content[5000] ^ 1]) + content[5001:],
            "truncated or damaged",
        ),
        (lambda content: content[:8] + struct.pack("<I", 99) + content[12:], "format 99"),
        (lambda content: b"time,flow\n", "not a somwatch model"),
        (lambda content: _rewritten(content, lambda header: header["sensors"].pop()), "wrong shape"),
        (lambda content: _rewritten(content, lambda header: header["faults"].reverse()), "do not match"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(model, tmp_path, damage, message):
    (tmp_path / "bad.som").write_bytes(damage(model.to_bytes()))
    with pytest.raises(somwatch.ModelFileError, match=rf"bad\.som.*{message}"):
        somwatch.load(tmp_path / "bad.som")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    which=st.integers(0, 1000),
    kind=st.sampled_from(["<f8", "<f4", "<i4", "<i8", "|O", ">f8"]),
    shape=st.lists(st.integers(-1, 40) | st.just(2**62), max_size=4),
)
def test_a_forged_header_is_refused_or_harmless(model, which, kind, shape):
    def forge(header):
        header["arrays"][list(header["arrays"])[which % len(header["arrays"])]] = [kind, shape]

    with suppress(somwatch.ModelFileError):
        forged = somwatch.Model.from_bytes(_rewritten(model.to_bytes(), forge))
        assert np.isfinite(forged.classify(step(LEAK, 91)).score).all()


def test_a_model_that_has_scored_can_be_sent_to_another_process(model):
    rows = step(LEAK, 9)
    scores = model.classify(rows).score
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).classify(rows).score, scores)
