"""A question with j options becomes sets of j statements, as token ids."""

from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from raysearch.errors import InputError
from trainables.ccs.prompts import Wording


@dataclass(frozen=True)
class Statements:
    source: list[int]  # what an encoder-decoder's encoder reads; empty for other models
    rows: list[list[int]]  # one per option
    cut: bool  # whether the passage was shortened to fit
    tree: int = 0  # neighbours with the same number are merged into one prefix tree

    @property
    def shared(self) -> int:
        """How many leading tokens all rows have in common."""
        return len(commonprefix(self.rows))  # noqa: RUF071

    @property
    def longest(self) -> int:
        return max(len(self.source), *map(len, self.rows))


@dataclass(frozen=True)
class Prompter:
    tokenizer: Any
    wording: Wording
    max_tokens: int
    decoder_start: int | None  # None unless the model is an encoder-decoder

    def __post_init__(self) -> None:
        if self.wording.chat and (not self.tokenizer.chat_template or self.decoder_start is not None):
            raise InputError(f"data.chat: {self.tokenizer.name_or_path} has no chat template")

    def __call__(self, question: dict[str, Any]) -> list[Statements]:
        """Only the passage is ever cut: without the options or the ending, all statements would be alike."""
        passage = question["passage"]
        while True:
            sets = self._tokenize(question, passage)
            excess = max(statements.longest for statements in sets) - self.max_tokens
            if excess <= 0:
                return sets
            if not passage:
                raise InputError(
                    f"the question {question['question']!r:.60} needs {self.max_tokens + excess} tokens without its "
                    f"passage, and the limit is {self.max_tokens}; raise data.max_tokens, if the model reads more"
                )
            spans = self.tokenizer(passage, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
            end = spans[-excess][0] if excess < len(spans) else 0
            passage = passage[: min(end, len(passage) - 1)].rstrip()

    def _tokenize(self, question: dict[str, Any], passage: str) -> list[Statements]:
        text, cut = self.wording.text(question, passage), passage != question["passage"]
        claims = self.wording.claims(question["options"])
        if self.decoder_start is not None:
            source = self.tokenizer(text).input_ids
            endings = (self.tokenizer(own, add_special_tokens=False).input_ids for _, own in claims)
            return [Statements(source, [[self.decoder_start, *row] for row in rows], cut) for rows in endings]
        chat = self.wording.chat
        if chat:
            text = self.tokenizer.apply_chat_template(
                [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
            )
        whole = ([text + (lead.lstrip() if chat else lead) + ending for ending in own] for lead, own in claims)
        return [Statements([], self.tokenizer(texts, add_special_tokens=not chat).input_ids, cut) for texts in whole]
