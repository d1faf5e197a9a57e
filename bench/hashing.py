"""Digests and seeds that depend on no library's version."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Sixteen hex digits that identify JSON values."""
    return digest_bytes(json.dumps(parts, sort_keys=True).encode())


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def derive_seed(*axes: object) -> int:
    return int(digest(*axes)[:8], 16) >> 1
