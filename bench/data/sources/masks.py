"""Telling segmentation masks from the images that they lie among."""

import re
from collections import Counter
from pathlib import PurePosixPath

import numpy as np

from bench.data.decoding.pictures import decode
from bench.data.sources.entries import Files

_WORDS_TRIED = 24
_FILES_TRIED = 6
_MASK_WORD = re.compile(r"masks?|seg|segs|segmentations?|gt|truth|labels?|annotations?")


def find_masks(files: Files) -> set[str]:
    """Returns the paths of the masks: files that share a word, hold a few flat regions, and are named after images."""
    words = {path: set(re.findall(r"[^\W\d_]+", _without_extension(path))) for path in files}
    counts = Counter(word for own in words.values() for word in sorted(own))
    commonest = [word for word, count in counts.most_common() if count < len(files)][:_WORDS_TRIED]
    masks: set[str] = set()
    for word in dict.fromkeys([*filter(_MASK_WORD.fullmatch, counts), *commonest]):
        family = [path for path in files if word in words[path]]
        others = [path for path in files if word not in words[path] and path not in masks]
        if others and not masks.issuperset(family) and _are_masks(word, family, others, files):
            masks.update(family)
    return masks


def _are_masks(word: str, family: list[str], others: list[str], files: Files) -> bool:
    is_named = bool(_MASK_WORD.fullmatch(word))
    if not is_named and _could_be_class(word, family[0]):
        return False
    if not all(_is_label_map(files, path) for path in _sample(family)):
        return False
    if not is_named and all(_is_label_map(files, path) for path in _sample(others)):
        return False  # all the pictures are drawings
    numbered = set(map(_numbers, others))
    return all(_starts_with_one_of(_numbers(path), numbered) for path in _sample(family))


def _could_be_class(word: str, path: str) -> bool:
    """Tells whether a word is where a class's name would be: in the file's own folder, or as in `Label.12.png`."""
    place = PurePosixPath(path.casefold())
    return word in place.parent.name or (len(place.suffixes) > 1 and word in place.name.partition(".")[0])


def _is_label_map(files: Files, path: str) -> bool:
    """Tells whether nearly all of a picture lies in flat regions of a few levels. Resizing and JPEG blur the rest."""
    try:
        levels = np.asarray(decode(files[path]()).picture.convert("L")).astype(np.int16)
    except Exception:  # it is reported when the dataset is decoded
        return False
    shares = np.sort(np.bincount((levels.ravel() + 4) // 8)) / levels.size
    return bool(shares[-6:].sum() > 0.9 and np.mean(np.abs(np.diff(levels, append=levels[:, -1:])) <= 2) > 0.75)


def _sample(paths: list[str]) -> list[str]:
    return paths[:: -(-len(paths) // _FILES_TRIED)]


def _numbers(path: str) -> tuple[str, ...]:
    return tuple(number.lstrip("0") for number in re.findall(r"\d+", _without_extension(path).rpartition("/")[2]))


def _starts_with_one_of(numbers: tuple[str, ...], known: set[tuple[str, ...]]) -> bool:
    return any(numbers[:length] in known for length in range(len(numbers) + 1))


def _without_extension(path: str) -> str:
    return re.sub(r"\.[a-z]\w{1,4}$", "", path.casefold())
