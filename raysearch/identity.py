"""Stable names for content."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def seed_from(*content: Any) -> int:
    """Unrelated seeds for related inputs, small enough for every library."""
    return int(digest(*content), 16) % 2**31
