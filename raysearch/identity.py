"""Stable names for content."""

import hashlib
import json
from typing import Any


def digest(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def seed_from(*content: Any) -> int:
    """Unrelated seeds for related inputs, small enough for every library."""
    return int(digest(*content), 16) % 2**31
