"""What a run calls its weights, and where the cache keeps them."""

from pathlib import Path

from bench.errors import BenchError
from bench.files import cache_path, sha256_of, user_path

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
        return BY_CONTENT + sha256_of(user_path(weights))[:16]
    except OSError as error:
        raise BenchError(f"Cannot read the weights {weights}: {error.strerror}. Give a file, or 'none'.") from error


def weights_path(identity: str, *, to_write: bool = False) -> Path:
    return cache_path(f"weights/{identity}", to_write=to_write)
