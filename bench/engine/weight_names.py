"""What a run calls its weights, and where the cache keeps them."""

import hashlib
from pathlib import Path

from bench.errors import BenchError
from bench.files import cache_folder

PRETRAINED = "pretrained"
NONE = "none"
BY_CONTENT = "sha256-"


def identify(backbone: str, weights: str) -> str:
    """The name of what `--set weights=` asks for: `none`, a timm tag, or a file's digest."""
    if weights in (PRETRAINED, backbone):
        return backbone
    if weights == NONE or weights.startswith(BY_CONTENT):
        return weights
    try:
        with Path(weights).expanduser().open("rb") as file:
            return BY_CONTENT + hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise BenchError(f"Cannot read the weights {weights}: {error.strerror}. Give a file, or 'none'.") from error


def weights_path(identity: str) -> Path:
    return cache_folder() / "weights" / identity
