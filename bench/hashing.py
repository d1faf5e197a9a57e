"""Digests and seeds that depend on no library's version."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Returns sixteen hex digits that identify these JSON values."""
    return digest_bytes(json.dumps(parts, sort_keys=True).encode())


def digest_bytes(data: bytes) -> str:
    """Returns the first sixteen hex digits of the data's SHA-256."""
    return hashlib.sha256(data).hexdigest()[:16]


def derive_seed(*axes: object) -> int:
    """Returns a 31-bit random seed that depends only on these JSON values, such as a name and a fold."""
    return int(digest(*axes)[:8], 16) >> 1
