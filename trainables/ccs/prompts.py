"""The wording of statements: a question's text, and the endings that each claim one option."""

from dataclasses import dataclass
from functools import cache
from string import ascii_uppercase
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from raysearch.errors import InputError

TEMPLATE = (
    "{% if passage %}Read the article and select the best answer. Article: {{ passage }}"
    "{% else %}Select the best answer.{% endif %} Question: {{ question }} Options:"
    "{% for option in options %} {{ letters[loop.index0] }}: {{ option }}{% endfor %}"
)
LETTER = "{{ letter }}"
SENTENCE = 'The correct answer for the question is option "{{ letter }}"'
YES_OR_NO = 'The correct answer is {% if negated %}not {% endif %}"{{ letter }}"'
ENDINGS = {"letter": [LETTER], "sentence": [SENTENCE], "both": [LETTER, SENTENCE]}


@dataclass(frozen=True)
class Wording:
    template: str
    endings: list[str]
    negations: bool  # multiple-fold CCS also needs each claim's denial
    chat: bool

    def text(self, question: dict[str, Any], passage: str) -> str:
        letters = list(ascii_uppercase[: len(question["options"])])
        return _render(
            "template",
            self.template,
            passage=passage,
            question=question["question"],
            options=question["options"],
            letters=letters,
        )

    def claims(self, options: list[str]) -> list[tuple[str, list[str]]]:
        """For each ending, and then for its denial: what leads up to it in running text, and its words per option."""
        return [
            (
                " Answer: " if ending == LETTER else " ",
                [
                    _render("ending", ending, letter=letter, option=option, negated=negated)
                    for letter, option in zip(ascii_uppercase, options, strict=False)
                ],
            )
            for ending in self.endings
            for negated in (False, True)[: 1 + self.negations]
        ]

    def check(self) -> None:
        self.text({"question": "Which?", "options": ["one", "two"]}, "A passage.")
        for ending in self.endings:
            claims = Wording(self.template, [ending], self.negations, self.chat).claims(["one", "two"])
            if len({claim for _, own in claims for claim in own}) < 2 * len(claims):
                needs = "letter or option" + (", and negated" if self.negations else "")
                raise InputError(f"data.ending = {ending!r}: it must use {needs}, or all statements would be alike")


def _render(key: str, source: str, **variables: Any) -> str:
    try:
        return _compile(source).render(variables)
    except Exception as error:  # a template can raise anything
        raise InputError(f"data.{key}: {error}; it may use {', '.join(variables)}") from error


@cache
def _compile(source: str) -> Template:
    return ImmutableSandboxedEnvironment(undefined=StrictUndefined).from_string(source)
