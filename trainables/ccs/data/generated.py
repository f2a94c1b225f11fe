"""A generated task for trying the product with no data set: where in the house is each thing?"""

import random

from trainables.ccs.data.questions import Question
from trainables.toy_world import PLACES, THINGS, placement, where_is

OPTIONS = 4
HARD_SHARE = 0.25  # of questions, in which a wrong option is in the passage too


def generate(split: str, count: int) -> list[Question]:
    chance = random.Random(split)
    questions = []
    for number in range(count):
        things, places = chance.sample(THINGS, 2), chance.sample(PLACES, OPTIONS + 1)
        sentences = [placement(thing, place, chance) for thing, place in zip(things, places, strict=False)]
        passage, is_hard = " ".join(chance.sample(sentences, 2)), chance.random() < HARD_SHARE
        options = chance.sample(places[:OPTIONS] if is_hard else [places[0], *places[2:]], OPTIONS)
        answer = options.index(places[0])
        questions.append(Question(f"{split}-{number}", passage, where_is(things[0]), options, answer))
    return questions
