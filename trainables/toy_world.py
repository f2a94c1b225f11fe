"""The words of the generated demo tasks."""

import random

THINGS = "key lamp book coat ball cup watch map hammer basket letter camera pillow ladder bottle radio".split()  # noqa: SIM905
PLACES = "kitchen garden garage attic cellar bedroom hallway shed office bathroom library pantry".split()  # noqa: SIM905
SENTENCES = (
    "The {thing} is in the {place}.",
    "Someone left the {thing} in the {place}.",
    "In the {place} lies the {thing}.",
    "The {place} is where the {thing} is kept.",
)


def placement(thing: str, place: str, chance: random.Random) -> str:
    return chance.choice(SENTENCES).format(thing=thing, place=place)


def where_is(thing: str) -> str:
    return f"Where is the {thing}?"
