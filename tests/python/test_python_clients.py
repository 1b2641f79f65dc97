"""Real packages, unmodified, on halfpixel.onnxruntime: their answers are right, and those of ONNX Runtime."""

import clients
import numpy as np
import pytest
from clients import CLIENTS, FILES, PAUSE_SAMPLES, SENTENCES

from support import ROOT

pytestmark = pytest.mark.slow


def require(name):
    if lack := CLIENTS[name].lack():
        pytest.skip(f"needs {lack}, which `make test-all` provides")


def answers(name, inputs):
    require(name)
    with clients.running(name, "halfpixel", 2) as ours, clients.running(name, "onnxruntime") as theirs:
        pairs = [(ours(given), theirs(given)) for given in inputs]
    for reply, expected in pairs:
        assert reply.engine_seconds > 0, "the package did not call the engine"
        assert CLIENTS[name].agree(reply.answer, expected.answer)
    return [reply.answer for reply, _ in pairs]


def test_rapidocr_reads_pages():
    texts = [list(SENTENCES[:2]), list(SENTENCES)]
    assert answers("rapidocr", map(clients.page, texts)) == texts


def test_magika_tells_kinds_of_files():
    largest = [max(ROOT.glob(pattern), key=lambda file: file.stat().st_size) for pattern in FILES.values()]
    assert [kind for kind, _ in answers("magika", [file.read_bytes() for file in largest])] == list(FILES)


def test_piper_speaks():
    short, long = answers("piper-tts", [SENTENCES[0], ". ".join(SENTENCES[-2:])])
    assert clients.SPEECH_RATE < len(short) < len(long)


def test_faster_whisper_finds_each_sentence():
    require("faster-whisper")
    sounds = clients.spoken_sentences()
    (spans,) = answers("faster-whisper", [clients.with_pauses(sounds)])
    ends = np.cumsum([PAUSE_SAMPLES + len(sound) for sound in sounds])
    expected = [(end - len(sound), end) for end, sound in zip(ends, sounds, strict=True)]
    np.testing.assert_allclose(spans, expected, rtol=0, atol=0.6 * clients.DETECTION_RATE)  # It pads each by 0.4 s.
