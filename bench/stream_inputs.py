"""The streams: each is a model, and a row of inputs in which no size repeats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from answers import TOLERANCE
from engines import Inputs, Outputs
from large_model import LARGE_MODEL, WIDTH
from workloads import BUILD, CORPUS, from_case

MODELS = BUILD / "models"
# A length, or a photo's or a clip's; or, in decoding, the counts of past tokens and of new ones.
Size = tuple[int, ...]
Random = np.random.Generator


@dataclass(frozen=True)
class Stream:
    name: str
    path: Path
    sizes: Sequence[Size]
    # From a size, a generator of noise, and the outputs for the input before.
    make_inputs: Callable[[Size, Random, Outputs], Inputs]
    turn: int  # How many inputs an engine runs before the next has its turn.
    # None where activations are quantised as the model runs: one rounding that falls the other way changes all after.
    tolerance: float | None = TOLERANCE
    is_chaotic: bool = False  # Then only the outputs' shapes are compared.

    def inputs(self, index: int, previous: Outputs) -> Inputs:
        return self.make_inputs(self.sizes[index], np.random.default_rng(index), previous)

    def shortened(self) -> "Stream":
        return replace(self, sizes=self.sizes[: max(len(self.sizes) // 5, 4)])


def shuffled(*axes: Sequence[int]) -> list[Size]:
    """The smallest comes first, so that its run does not drown the start-up. The largest comes second, so that no
    later size has a reason to need more memory."""
    smallest, *others, largest = product(*axes)
    return [smallest, largest, *(others[i] for i in np.random.default_rng(0).permutation(len(others)))]


def sentence(size: Size, random: Random, _: Outputs) -> Inputs:
    words = random.integers(1000, 30000, (1, *size))
    return {"input_ids": words, "attention_mask": np.ones_like(words), "token_type_ids": np.zeros_like(words)}


def phonemes(size: Size, random: Random, _: Outputs) -> Inputs:
    """The scales are of the sound's noise, its length, and the noise in its timing."""
    scales = np.array([0, 1, 0], np.float32)
    return {"input": random.integers(3, 120, (1, *size)), "input_lengths": np.array(size), "scales": scales}


def styled_phonemes(size: Size, random: Random, _: Outputs) -> Inputs:
    """For Kokoro: letters between two marks of 0, in a style that is no voice's."""
    letters = np.pad(random.integers(43, 69, (1, *size)), ((0, 0), (1, 1)))
    return {"input_ids": letters, "style": np.zeros((1, 256), np.float32), "speed": np.ones(1, np.float32)}


def noise_photo(size: Size, random: Random, _: Outputs) -> Inputs:
    """Or a clip, if the size has three lengths."""
    return {"pixel_values": random.standard_normal((1, 3, *size), np.float32)}


def tiled_photo(model: Path, size: Size, _random: Random, _: Outputs) -> Inputs:
    """The corpus's own input, repeated. In noise a detector finds nothing, and its answer is all rounding."""
    ((name, pixels),) = from_case(model.parent).inputs.items()
    for axis, length in enumerate(size, start=2):
        pixels = pixels.take(range(length), axis, mode="wrap")
    return {name: pixels}


def next_tokens(size: Size, random: Random, previous: Outputs) -> Inputs:
    """For SmolLM2, whose outputs are the logits, and then each layer's keys and values. The tokens are drawn, not
    chosen by the logits, so that every engine sees the same text."""
    layers, heads, channels = 30, 3, 64
    past, new = size
    names = [f"past_key_values.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    empty = np.zeros((1, heads, 0, channels), np.float32)
    cache = [np.array(present) for present in previous[1:]] if past else [empty] * len(names)
    return {
        "input_ids": random.integers(100, 20000, (1, new)),
        "attention_mask": np.ones((1, past + new), np.int64),
        "position_ids": np.arange(past, past + new)[None],
        **dict(zip(names, cache, strict=True)),
    }


def rows(size: Size, random: Random, _: Outputs) -> Inputs:
    return {"x": random.standard_normal((*size, WIDTH), np.float32)}


PROMPT = 32
SENTENCES = shuffled(range(8, 129))
DECODING = [(0, PROMPT), *((past, 1) for past in range(PROMPT, PROMPT + 96))]
DETR_PHOTOS = shuffled(range(320, 601, 7), range(320, 801, 12))[:12]
SMALL_PHOTOS = shuffled(range(160, 641, 32), range(160, 641, 32))[:60]  # These networks need multiples of 32.
TEXT_DETECTOR = CORPUS / "ppocr-v3-det-onnx" / "ch_PP-OCRv3_det_infer.onnx"
FACE_DETECTOR = CORPUS / "yunet-n-dynamic-onnx" / "yunet_n_dynamic.onnx"

STREAMS = (
    Stream("minilm", MODELS / "minilm.onnx", SENTENCES, sentence, turn=6),
    Stream("minilm-int8", MODELS / "minilm-int8.onnx", SENTENCES, sentence, turn=10, tolerance=None),
    # A wave's phase magnifies rounding: the rivals differ from each other by a thousandth.
    Stream("piper", MODELS / "piper.onnx", shuffled(range(12, 101))[:24], phonemes, turn=2, tolerance=0.02),
    # Rounding decides whether a real bin's phase is pi or -pi, so ONNX Runtime's own wave changes with its options.
    Stream("kokoro", MODELS / "kokoro.onnx", shuffled(range(8, 33, 3)), styled_phonemes, turn=1, is_chaotic=True),
    Stream("crnn", MODELS / "crnn.onnx", shuffled([32], range(64, 641, 8)), noise_photo, turn=8),
    Stream("r3d-18", MODELS / "r3d-18.onnx", shuffled(range(4, 17, 2), [112], [112]), noise_photo, turn=1),
    Stream("detr", MODELS / "detr.onnx", DETR_PHOTOS, noise_photo, turn=2),
    Stream("smollm2-int8", MODELS / "smollm2-int8.onnx", DECODING, next_tokens, turn=8, tolerance=None),
    Stream("ppocr-det", TEXT_DETECTOR, SMALL_PHOTOS, partial(tiled_photo, TEXT_DETECTOR), turn=6),
    Stream("yunet", FACE_DETECTOR, SMALL_PHOTOS, partial(tiled_photo, FACE_DETECTOR), turn=10),
)
LARGE = Stream("large", LARGE_MODEL, shuffled(range(1, 7)), rows, turn=1)
