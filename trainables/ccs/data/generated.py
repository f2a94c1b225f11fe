"""A generated task for trying the product with no data set: where in the house is each thing?"""

import random

from trainables.ccs.data.questions import Question
from trainables.toy_world import PLACES, THINGS, placement, where_is

OPTIONS = 4


def generate(split: str, count: int) -> list[Question]:
    chance = random.Random(split)
    questions = []
    for number in range(count):
        things, places = chance.sample(THINGS, OPTIONS), chance.sample(PLACES, OPTIONS)
        passage = " ".join(placement(thing, place, chance) for thing, place in zip(things, places, strict=True))
        asked, options = chance.randrange(OPTIONS), chance.sample(places, OPTIONS)
        answer = options.index(places[asked])
        questions.append(Question(f"{split}-{number}", passage, where_is(things[asked]), options, answer))
    return questions
