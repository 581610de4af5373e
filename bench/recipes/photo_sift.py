"""photo-sift-1m: SIFT descriptors from the photographs in Debian's wallpaper packages."""

import shutil
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recipes.saving import save_array

ROWS = 1_000_000
QUERIES = 10_000
# A quarter of OpenCV's default, since these photographs have few strong corners.
CONTRAST_THRESHOLD = 0.01
MOST_PER_PHOTO = 160_000
QUERY_PHOTOS = slice(1, None, 6)
BACKGROUNDS = Path("/usr/share/backgrounds")
PLASMA = Path("/usr/share/wallpapers")
# The rest of these two packages is drawn or rendered.
PLASMA_PHOTOS = """Autumn BytheWater ColdRipple ColorfulCups DarkestHour EveningGlow FallenLeaf Grey
    Kite OneStandsOut Path summer_1am"""
LOMIRI_PHOTOS = """Bridge Dragonfly Kleiber Picture_0B Picture_1A Wine aitzgorri friends life
    picosdeeuropa seeding sunset"""


def photographs() -> list[Path]:
    return [
        *sorted(BACKGROUNDS.glob("mate/nature/*.jpg")),
        *(PLASMA / name / "contents/images/2560x1600.jpg" for name in PLASMA_PHOTOS.split()),
        *(path for name in LOMIRI_PHOTOS.split() for path in BACKGROUNDS.glob(f"{name}_by_*.jpg")),
    ]


def descriptors(photo: Path, part: Path) -> NDArray[np.uint8]:
    import cv2

    if not part.exists():
        print(f"describing {photo}", flush=True)
        image = cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE)
        if image is None:
            sys.exit(f"{photo} is missing; 'make bench-data' installs its package")
        sift = cv2.SIFT.create(MOST_PER_PHOTO, contrastThreshold=CONTRAST_THRESHOLD)
        save_array(part, np.asarray(sift.detectAndCompute(image, None)[1], np.uint8))
    found: NDArray[np.uint8] = np.load(part)
    return found


def sample(parts: list[NDArray[np.uint8]], count: int) -> NDArray[np.float32]:
    distinct = np.unique(np.concatenate(parts).view("V128")).view(np.uint8).reshape(-1, 128)
    if len(distinct) < count:
        sys.exit(f"the photographs gave {len(distinct)} descriptors, and {count} are needed")
    return distinct[np.random.default_rng(1).permutation(len(distinct))[:count]].astype(np.float32)


def make(folder: Path) -> None:
    parts = [descriptors(p, folder / "parts" / f"{i}.npy") for i, p in enumerate(photographs())]
    query_parts = parts[QUERY_PHOTOS]
    del parts[QUERY_PHOTOS]
    save_array(folder / "corpus.npy", sample(parts, ROWS))
    save_array(folder / "queries.npy", sample(query_parts, QUERIES))
    shutil.rmtree(folder / "parts")
