"""Real packages that use ONNX Runtime: what each is given, and when two of its answers agree."""

import operator
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import client_worker
import numpy as np
from client_worker import PACKAGES, VOICE
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).resolve().parents[1]
SENTENCES = (
    "The ferry leaves at seven",
    "Bring a warm coat and some bread",
    "Nobody had seen the harbour so quiet",
    "We counted the boats twice before breakfast",
    "A grey heron stood on the last post of the pier",
    "By noon the wind had turned and the sails were full",
)
# Files of this repository, by the kinds that Magika knows them as.
FILES = {"python": "bench/*.py", "cpp": "src/ops/*.cpp", "markdown": "docs/*.md", "shell": "scripts/install-*"}
SPEECH_RATE, DETECTION_RATE = 22_050, 16_000
# Longer than the two seconds that end a stretch of speech.
PAUSE_SAMPLES = 3 * DETECTION_RATE
Sound = NDArray[np.float32]


@dataclass(frozen=True)
class Reply:
    answer: Any
    seconds: float
    engine_seconds: float


@contextmanager
def running(client: str, engine: str, threads: int = 1) -> Iterator[Callable[[Any], Reply]]:
    """In a process of its own, since a package keeps the `onnxruntime` that it first imported."""
    command = [sys.executable, client_worker.__file__, client, engine, str(threads)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:

        def ask(given: Any) -> Reply:
            assert worker.stdin and worker.stdout
            try:
                pickle.dump(given, worker.stdin)
                worker.stdin.flush()
                return Reply(*pickle.load(worker.stdout))
            except (BrokenPipeError, EOFError):
                raise RuntimeError(f"{client} stopped on {engine}, with the error above") from None

        yield ask


def page(lines: Sequence[str]) -> NDArray[np.uint8]:
    font, pitch, margin = ImageFont.load_default(32), 64, 48
    width = max(int(font.getlength(line)) for line in lines)
    image = Image.new("RGB", (width + 2 * margin, max(len(lines), 6) * pitch + 2 * margin), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((margin, margin + row * pitch), line, "black", font)
    return np.asarray(image)


def pages() -> list[NDArray[np.uint8]]:
    return [page(SENTENCES[:count]) for count in range(1, len(SENTENCES) + 1)]


def files() -> list[bytes]:
    return [file.read_bytes() for pattern in FILES.values() for file in sorted(ROOT.glob(pattern))[:20]]


def spoken_sentences() -> list[Sound]:
    """By Piper on ONNX Runtime, at the detector's rate."""
    with running("piper-tts", "onnxruntime") as speak:
        sounds = [speak(sentence).answer for sentence in SENTENCES]
    times = [np.arange(0, len(sound), SPEECH_RATE / DETECTION_RATE) for sound in sounds]
    return [
        np.interp(at, np.arange(len(sound)), sound).astype(np.float32) for at, sound in zip(times, sounds, strict=True)
    ]


def with_pauses(sounds: Sequence[Sound]) -> Sound:
    pause = np.zeros(PAUSE_SAMPLES, np.float32)
    return np.concatenate([pause, *(part for sound in sounds for part in (sound, pause))])


def recordings() -> list[Sound]:
    sounds = spoken_sentences()
    return [with_pauses(sounds[:count]) for count in range(1, len(sounds) + 1)]


def is_same_kind(ours: tuple[str, float], theirs: tuple[str, float]) -> bool:
    return ours[0] == theirs[0] and abs(ours[1] - theirs[1]) < 1e-3


def is_same_sound(ours: Sound, theirs: Sound) -> bool:
    """Samples are from -1 to 1. A wave's phase magnifies rounding."""
    return ours.shape == theirs.shape and bool(np.abs(ours - theirs).max() < 0.02)


@dataclass(frozen=True)
class Client:
    name: str
    inputs: Callable[[], Sequence[Any]]
    agree: Callable[[Any, Any], bool] = operator.eq
    needs_voice: bool = False

    def lack(self) -> Path | None:
        """What it needs that is not there."""
        needs = (PACKAGES, VOICE, VOICE.with_suffix(".onnx.json")) if self.needs_voice else (PACKAGES,)
        return next((path for path in needs if not path.exists()), None)


CLIENTS = {
    client.name: client
    for client in (
        Client("rapidocr", pages),
        Client("magika", files, is_same_kind),
        Client("piper-tts", partial(list, SENTENCES), is_same_sound, needs_voice=True),
        Client("faster-whisper", recordings, needs_voice=True),
    )
}
