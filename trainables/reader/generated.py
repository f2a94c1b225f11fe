"""A generated task for trying the reader with no data set. A third of its questions have no answer."""

import random

from trainables.reader.squad import Question
from trainables.toy_world import PLACES, THINGS, placement, where_is

QUESTIONS_PER_ARTICLE = 10


def generate(split: str, count: int) -> list[Question]:
    chance, questions = random.Random(split), []
    for number in range(count):
        things, places = chance.sample(THINGS, 6), chance.sample(PLACES, 4)
        context = " ".join(placement(thing, place, chance) for thing, place in zip(things, places, strict=False))
        asked, article = chance.randrange(6), f"{split}-{number // QUESTIONS_PER_ARTICLE}"
        answers = places[asked : asked + 1]
        start = context.index(answers[0]) if answers else 0
        questions.append(Question(f"{split}-{number}", article, context, where_is(things[asked]), answers, start))
    return questions
