"""Repeatable samples of examples that come in groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Annotated, Literal, TypeVar

from annotated_types import Ge

from raysearch.errors import InputError
from raysearch.identity import digest

SPLITS = ("test", "validation", "train")  # what is in two splits stays in the first
Example = TypeVar("Example")
Size = Annotated[int, Ge(2)] | Literal["all"]


def take_groups(examples: Iterable[Example], group: Callable[[Example], str], size: Size, split: str) -> list[Example]:
    """Groups come in the order of their digests, so a larger sample extends a smaller one and reuses its cache."""
    groups = defaultdict(list)
    for example in examples:
        groups[group(example)].append(example)
    ordered = [example for key in sorted(groups, key=digest) for example in groups[key]]
    if len(ordered) < (2 if size == "all" else size):
        raise InputError(f"data.{split}: {size} is more than the {len(ordered)} questions there are; `all` takes them")
    return ordered if size == "all" else ordered[:size]
