"""Words, with their places in the original text."""

import re
from typing import Any

import pyarrow as pa

WORD = re.compile(r"'s\b|\w+|[^\w\s]")


def spans_of(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in WORD.finditer(text)]


class Tokenizer:
    """Turns rows with a text into rows with its words, and the characters at which they start and end."""

    def __call__(self, rows: list[dict[str, Any]]) -> pa.Table:
        spans = [spans_of(row["text"]) for row in rows]
        words = [[row["text"][start:end] for start, end in own] for row, own in zip(rows, spans, strict=True)]
        starts, ends = ([[span[side] for span in own] for own in spans] for side in (0, 1))
        offsets = pa.list_(pa.int32())
        columns = {"words": pa.array(words, pa.list_(pa.string())), "starts": pa.array(starts, offsets)}
        return pa.table({"text": [row["text"] for row in rows], **columns, "ends": pa.array(ends, offsets)})
