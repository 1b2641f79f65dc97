"""How often ImageNet classifiers keep their top class under relaxed precision, on a folder of photos."""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

import halfpixel

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
SIDE, MARGIN = 224, 16
LEAST_AGREEMENT = 0.99


def prepared(photo: Path) -> NDArray[np.float32]:
    """The centre crop that such networks are evaluated on, channels first."""
    whole = SIDE + 2 * MARGIN
    with Image.open(photo) as image:
        square = ImageOps.fit(image.convert("RGB"), (whole, whole), Image.Resampling.BICUBIC)
    pixels = np.asarray(ImageOps.crop(square, MARGIN), np.float32) / 255
    return np.ascontiguousarray(((pixels - MEAN) / STD).transpose(2, 0, 1)[None], np.float32)


def scores(path: Path, relaxed: bool, images: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    model = halfpixel.load(path, threads=1, precision="relaxed" if relaxed else "exact")
    return np.concatenate([next(iter(model.run({model.inputs[0].name: image}).values())) for image in images])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("models", nargs="+", type=Path, help=f"each takes 1x3x{SIDE}x{SIDE} floats, as timm's do")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth photo")
    options = parser.parse_args()
    photos = sorted(path for path in options.photos.iterdir() if path.suffix.lower() in (".jpg", ".jpeg"))
    if not photos:
        sys.exit(f"There is no JPEG file in {options.photos}.")
    images = [prepared(photo) for photo in photos[:: options.every]]

    print("| model | photos | same top class | largest error |\n| --- | ---: | ---: | ---: |")
    shares = []
    for path in options.models:
        exact, relaxed = (scores(path, is_relaxed, images) for is_relaxed in (False, True))
        shares.append(np.mean(exact.argmax(1) == relaxed.argmax(1)))
        error = np.max(np.abs(relaxed - exact).max(1) / np.abs(exact).max(1))
        print(f"| {path.stem} | {len(images)} | {shares[-1]:.1%} | {error:.0e} |", flush=True)
    return 0 if min(shares) >= LEAST_AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main())
