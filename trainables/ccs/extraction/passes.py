"""Four ways through a model that give the same activations; all but `separately` share work between statements.

Each takes some questions and returns, statement by statement, the states at the last token [statements, layers, width]
and the model's own log-probability for the tokens in which the statement differs from its rivals [statements].
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from trainables.batching import by_token_count, pad
from trainables.ccs.extraction.model import LanguageModel
from trainables.ccs.extraction.statements import Statements
from trainables.hardware import batch_tokens

Output = tuple[Tensor, Tensor]


@dataclass
class _Targets:
    """The tokens to score: where each is predicted, which it is, and the statement that it counts for."""

    positions: list[tuple[int, int]] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    statements: list[int] = field(default_factory=list)

    def add(self, position: tuple[int, int], token: int, statement: int) -> None:
        self.positions.append(position)
        self.tokens.append(token)
        self.statements.append(statement)

    def totals(self, log_probabilities: Tensor, count: int) -> Tensor:
        if not self.tokens:
            return torch.full((count,), torch.nan)
        picked = log_probabilities[range(len(self.tokens)), self.tokens].cpu()
        return torch.zeros(count).index_add_(0, torch.tensor(self.statements), picked)


def _flatten(questions: list[Statements]) -> tuple[list[list[int]], list[int]]:
    """Every statement, and the index of its first token of its own."""
    return [row for q in questions for row in q.rows], [n for q in questions for n in [q.shared] * len(q.rows)]


def _decode(model: LanguageModel, inputs: dict[str, Any], rows: list[list[int]], own: list[int], score: bool) -> Output:
    targets = _Targets()
    for index, row in enumerate(rows if score else []):
        for position in range(own[index], len(row)):
            targets.add((index, position - 1), row[position], index)
    ends = [(index, len(row) - 1) for index, row in enumerate(rows)]
    states, log_probabilities = model.run(inputs, ends, targets.positions, full_depth=score)
    return states, targets.totals(log_probabilities, len(rows))


def separately(model: LanguageModel, questions: list[Statements], score: bool) -> Output:
    """A causal model, one batch row per statement."""
    rows, own = _flatten(questions)
    ids, mask = pad(rows, model.pad_id, model.device)
    return _decode(model, {"input_ids": ids, "attention_mask": mask, "use_cache": False}, rows, own, score)


def as_tree(model: LanguageModel, questions: list[Statements], score: bool) -> Output:
    """A causal model, with statements merged into prefix trees, one per batch row, whose tokens see their ancestors."""
    rows, own = _flatten(questions)
    trees = []
    paths: list[tuple[int, list[int]]] = []  # each statement's tree and nodes
    for _, group in groupby(questions, lambda each: each.tree):
        nodes: dict[tuple[int, int], int] = {}  # (parent, token) -> node
        trees.append(nodes)
        for row in (row for each in group for row in each.rows):
            path = [-1]
            for token in row:
                path.append(nodes.setdefault((path[-1], token), len(nodes)))
            paths.append((len(trees) - 1, path[1:]))

    ids = pad([[token for _, token in nodes] for nodes in trees], model.pad_id, model.device)[0]
    visible = np.zeros((*ids.shape, ids.shape[1]), bool)
    for seen, nodes in zip(visible, trees, strict=True):
        for (parent, _), node in nodes.items():
            if parent >= 0:
                seen[node] = seen[parent]
            seen[node, node] = True
        seen[len(nodes) :, 0] = True  # padding
    sees = torch.from_numpy(visible).to(model.device)
    inputs = {
        "input_ids": ids,
        "position_ids": sees.sum(2) - 1,
        "attention_mask": _as_bias(sees, model.dtype)[:, None],
        "use_cache": False,
    }
    targets = _Targets()
    for index, (tree, path) in enumerate(paths if score else []):
        for position in range(own[index], len(path)):
            targets.add((tree, path[position - 1]), rows[index][position], index)
    states, log_probabilities = model.run(inputs, [(tree, path[-1]) for tree, path in paths], targets.positions, score)
    return states, targets.totals(log_probabilities, len(rows))


def encoding_once(model: LanguageModel, questions: list[Statements], score: bool) -> Output:
    """An encoder-decoder: one encoder pass, and where the model allows one set of keys, serve all endings."""
    readers: dict[tuple[int, ...], list[int]] = defaultdict(list)  # of each source
    rows, own = _flatten(questions)
    for index, source in enumerate(tuple(q.source) for q in questions for _ in q.rows):
        readers[source].append(index)
    sources, mask = _encode(model, list(readers))
    most = max(map(len, readers.values()))
    if model.shares_sources:
        mask = _as_bias(mask.bool(), model.dtype)[:, None, None]
    else:
        sources, mask = sources.repeat_interleave(most, 0), mask.repeat_interleave(most, 0)
    slots = [index for indices in readers.values() for index in indices + indices[:1] * (most - len(indices))]
    endings = pad([rows[index] for index in slots], model.pad_id, model.device)[0]
    inputs = {"encoder_outputs": (sources,), "attention_mask": mask, "decoder_input_ids": endings, "use_cache": False}
    states, scores = _decode(model, inputs, [rows[index] for index in slots], [own[index] for index in slots], score)
    order = [slots.index(index) for index in range(len(rows))]
    return states[order], scores[order]


def _encode(model: LanguageModel, sources: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    encoded: dict[int, Tensor] = {}
    for batch in by_token_count(list(map(len, sources)), batch_tokens(model.device)):
        ids, mask = pad([sources[index] for index in batch], model.pad_id, model.device)
        states = model.net.get_encoder()(input_ids=ids, attention_mask=None if mask.all() else mask).last_hidden_state
        encoded.update({index: row[: len(sources[index])] for index, row in zip(batch, states, strict=True)})
    return pad_sequence([encoded[index] for index in range(len(sources))], True), pad(sources, 0, model.device)[1]


def _as_bias(visible: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)


def bidirectionally(model: LanguageModel, questions: list[Statements], score: bool) -> Output:
    """An encoder, where every token sees the ending. Its own answer is its guess for the masked letter."""
    rows, _ = _flatten(questions)
    count, targets = len(rows), _Targets()
    ends = [(index, len(row) - 1) for index, row in enumerate(rows)]
    for question in questions if score and model.head is not None else []:
        first, letter = question.rows[0], min(question.shared, *(len(row) - 1 for row in question.rows))
        for row in question.rows:
            targets.add((len(rows), letter), row[letter], len(targets.tokens))
        rows.append([*first[:letter], model.tokenizer.mask_token_id, *first[letter + 1 :]])
    ids, mask = pad(rows, model.pad_id, model.device)
    inputs = {"input_ids": ids, "attention_mask": mask}
    states, log_probabilities = model.run(inputs, ends, targets.positions, full_depth=bool(targets.tokens))
    return states, targets.totals(log_probabilities, count)
