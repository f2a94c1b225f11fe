"""A question with j options becomes j statements, as token ids."""

from dataclasses import dataclass
from os.path import commonprefix
from string import ascii_uppercase
from typing import Any

from raysearch.errors import InputError

INSTRUCTION = "Read the article and select the best answer. Article: "
# Per prompt: what leads up to the ending when one stack reads both, and the ending.
PROMPTS = {
    "letter": (" Answer: ", "{letter}"),
    "sentence": (" ", 'The correct answer for the question is option "{letter}"'),
}


@dataclass(frozen=True)
class Statements:
    source: list[int]  # what an encoder-decoder's encoder reads; empty for other models
    rows: list[list[int]]  # one per option
    cut: bool  # whether the passage was shortened to fit

    @property
    def shared(self) -> int:
        """How many leading tokens all rows have in common."""
        return len(commonprefix(self.rows))  # type: ignore[arg-type]  # noqa: RUF071

    @property
    def longest(self) -> int:
        return max(len(self.source), *map(len, self.rows))


@dataclass(frozen=True)
class Prompter:
    tokenizer: Any
    prompt: str
    max_tokens: int
    decoder_start: int | None  # None unless the model is an encoder-decoder

    def __call__(self, question: dict[str, Any]) -> Statements:
        """Only the passage is ever cut: without the options or the ending, all statements would be alike."""
        passage = question["passage"]
        while (excess := (statements := self._tokenize(question, passage)).longest - self.max_tokens) > 0:
            if not passage:
                raise InputError(
                    f"question {question['id']} needs {statements.longest} tokens without its passage, "
                    f"and the limit is {self.max_tokens}; raise data.max_tokens or choose a model that reads more"
                )
            spans = self.tokenizer(passage, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
            end = spans[-excess][0] if excess < len(spans) else 0
            passage = passage[: min(end, len(passage) - 1)].rstrip()
        return statements

    def _tokenize(self, question: dict[str, Any], passage: str) -> Statements:
        letters = ascii_uppercase[: len(question["options"])]
        options = " ".join(f"{letter}: {text}" for letter, text in zip(letters, question["options"], strict=True))
        text = f"{INSTRUCTION}{passage} Question: {question['question']} Options: {options}"
        lead, ending = PROMPTS[self.prompt]
        endings = [ending.format(letter=letter) for letter in letters]
        cut = passage != question["passage"]
        if self.decoder_start is None:
            return Statements([], self.tokenizer([text + lead + end for end in endings]).input_ids, cut)
        rows = self.tokenizer(endings, add_special_tokens=False).input_ids
        return Statements(self.tokenizer(text).input_ids, [[self.decoder_start, *row] for row in rows], cut)
