"""Repeatable samples of examples that come in groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Annotated, Literal

from annotated_types import Ge

from raysearch.identity import digest

SPLITS = ("test", "validation", "train")  # what is in two splits stays in the first
Size = Annotated[int, Ge(2)] | Literal["all"]


def in_groups[Example](examples: Iterable[Example], group: Callable[[Example], str]) -> dict[str, list[Example]]:
    """In the order of their digests, so that a larger sample extends a smaller one and reuses its cache."""
    groups = defaultdict(list)
    for example in examples:
        groups[group(example)].append(example)
    return {key: groups[key] for key in sorted(groups, key=digest)}


def describe_sizes(splits: Mapping[str, Sized]) -> str:
    return "Questions: " + ", ".join(f"{len(splits[split]):,} {split}" for split in reversed(SPLITS)) + "."
