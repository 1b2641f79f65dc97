"""Usage: client_worker.py CLIENT ENGINE THREADS

Runs a package that was written for ONNX Runtime, as it is published, on "onnxruntime" or on "halfpixel". For each
pickled input that it reads, it writes the package's answer, the seconds that took, and the seconds within the engine.
"""

import os
import pickle
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

PACKAGES = Path(sys.prefix) / "clients"
VOICE = Path(__file__).resolve().parents[1] / "build" / "models" / "piper.onnx"
Job = Callable[[Any], Any]


def open_rapidocr() -> Job:
    """From a page's pixels to its lines of text."""
    reader = import_module("rapidocr").RapidOCR(params={"Global.log_level": "error"})
    return lambda page: list(reader(page).txts)


def open_magika() -> Job:
    """From a file's bytes to its kind, and the score for that."""
    magika = import_module("magika").Magika()

    def identify(content: bytes) -> tuple[str, float]:
        result = magika.identify_bytes(content)
        return str(result.output.label), result.score

    return identify


def open_piper() -> Job:
    """From text to samples at 22,050 Hz, without the noise that would make every run differ."""
    piper = import_module("piper")
    voice, settings = piper.PiperVoice.load(VOICE), piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda text: np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, settings)])


def open_voice_detection() -> Job:
    """From samples at 16,000 Hz to the first and the last of each stretch of speech."""
    vad = import_module("faster_whisper.vad")
    return lambda sound: [(span["start"], span["end"]) for span in vad.get_speech_timestamps(sound)]


OPENERS = {
    "rapidocr": open_rapidocr,
    "magika": open_magika,
    "piper-tts": open_piper,
    "faster-whisper": open_voice_detection,
}


def watch_sessions(engine: str, threads: int) -> list[float]:
    """Gives every later session that many threads. The seconds of each of their runs are appended to the result."""
    if engine == "halfpixel":
        import_module("halfpixel.onnxruntime").install()
    ort: Any = import_module("onnxruntime")
    seconds: list[float] = []

    class WatchedSession(ort.InferenceSession):  # type: ignore[misc]
        def __init__(self, model: object, sess_options: Any = None, **others: object) -> None:
            options = sess_options or ort.SessionOptions()
            options.intra_op_num_threads = threads
            super().__init__(model, options, **others)

        def run(self, *arguments: object, **keywords: object) -> Any:
            start = time.perf_counter()
            outputs = super().run(*arguments, **keywords)
            seconds.append(time.perf_counter() - start)
            return outputs

    ort.InferenceSession = WatchedSession
    return seconds


def main(client: str, engine: str, threads: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a package prints must not land among the replies.
    os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    sys.path.insert(0, str(PACKAGES))
    engine_seconds = watch_sessions(engine, int(threads))
    job = OPENERS[client]()
    while True:
        try:
            given = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        engine_seconds.clear()
        start = time.perf_counter()
        answer = job(given)
        pickle.dump((answer, time.perf_counter() - start, sum(engine_seconds)), replies)
        replies.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
