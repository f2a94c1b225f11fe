"""Turns a shard of questions into a shard of activations."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import batched, groupby
from typing import Any

import pyarrow as pa
import torch

from trainables.batching import by_token_count
from trainables.ccs.extraction import passes
from trainables.ccs.extraction.model import LanguageModel
from trainables.ccs.extraction.statements import Prompter, Statements
from trainables.ccs.prompts import Wording
from trainables.columns import to_column
from trainables.hardware import batch_tokens

Pass = Callable[[LanguageModel, list[Statements], bool], passes.Output]
ENCODER_BATCHES = 8
QUESTIONS_PER_TREE = 8  # attention over a tree is quadratic in its size


class Extractor:
    """Reads rows with passage, question, options and zero_shot (whether to score the model's own answer).

    Writes a row per statement, in order: cut, zero_shot, and a column layer_N for each layer.
    """

    def __init__(
        self,
        model: str,
        revision: str | None,
        precision: str,
        layers: list[int],
        wording: dict[str, Any],
        max_tokens: int,
    ) -> None:
        self.model = LanguageModel(model, revision, precision, layers)
        start = self.model.config.decoder_start_token_id if self.model.kind == "encoder-decoder" else None
        self.prompter = Prompter(
            self.model.tokenizer, Wording(**wording), min(max_tokens, self.model.max_tokens), start
        )
        self.run_pass = self._fastest_pass()

    @torch.inference_mode()
    def __call__(self, rows: list[dict[str, Any]]) -> pa.Table:
        questions, score = [self.prompter(row) for row in rows], any(row["zero_shot"] for row in rows)
        results: dict[int, passes.Output] = {}
        for batch in self._batches(questions, [row["passage"] for row in rows]):
            statements = [replace(each, tree=tree) for index, tree in batch.items() for each in questions[index]]
            states, scores = self.run_pass(self.model, statements, score)
            sizes = [sum(len(each.rows) for each in questions[index]) for index in batch]
            results.update(zip(batch, zip(states.cpu().split(sizes), scores.split(sizes), strict=True), strict=True))
        states, scores = map(torch.cat, zip(*(results[index] for index in range(len(rows))), strict=True))
        layers = {f"layer_{layer}": to_column(states[:, index]) for index, layer in enumerate(self.model.layers)}
        cut = [each.cut for sets in questions for each in sets for _ in each.rows]
        return pa.table({"cut": cut, "zero_shot": scores.numpy(), **layers})

    def _batches(self, questions: list[list[Statements]], passages: list[str]) -> Iterator[dict[int, int]]:
        """The questions of each pass, with the numbers of their trees."""
        if self.run_pass is passes.as_tree:
            alike = [list(group) for _, group in groupby(range(len(questions)), passages.__getitem__)]
            trees = [tree for own in alike for tree in batched(own, QUESTIONS_PER_TREE, strict=False)]
            tokens = [max(questions[index][0].longest for index in tree) for tree in trees]
        else:
            trees = [(index,) for index in range(len(questions))]
            tokens = [len(sets[0].source) + sum(len(row) for each in sets for row in each.rows) for sets in questions]
        # A decoder's few tokens cannot keep the hardware busy, so it takes several encoder batches at once.
        budget = batch_tokens(self.model.device) * (ENCODER_BATCHES if self.model.shares_sources else 1)
        for batch in by_token_count(tokens, budget):
            yield {index: tree for tree in batch for index in trees[tree]}

    def _fastest_pass(self) -> Pass:
        if self.model.kind == "encoder-decoder":
            return passes.encoding_once
        if self.model.kind == "encoder":
            return passes.bidirectionally
        return passes.as_tree if self._reads_trees() else passes.separately

    @torch.inference_mode()
    def _reads_trees(self) -> bool:
        """Models with sliding windows, ALiBi or recurrence ignore a tree's positions or mask, so try one."""
        config = self.model.config
        window = getattr(config, "sliding_window", None) or getattr(config, "window_size", None)
        if window and window < self.prompter.max_tokens * QUESTIONS_PER_TREE:
            return False
        sample = [Statements([], [[*range(5, 40)], [5, 6, 41, 42]], False), Statements([], [[7, 8]], False, tree=1)]
        plain = passes.separately(self.model, sample, False)[0].float()
        try:
            tree = passes.as_tree(self.model, sample, False)[0].float()
        except TypeError, ValueError, RuntimeError:
            return False
        tolerance = 1e-4 if self.model.dtype == torch.float32 else 3e-2
        return bool(((tree - plain).norm(dim=-1) <= tolerance * plain.norm(dim=-1)).all())
