"""Recurrent layers over padded batches, whose results do not depend on the padding."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from trainables.reader.corpus import ALPHABET


class Padding:
    """What the layers need to know about one batch's lengths, worked out once."""

    def __init__(self, lengths: Tensor, like: Tensor) -> None:
        batch, width = like.shape[:2]
        steps = torch.arange(width)
        self.lengths, real = lengths, steps < lengths[:, None]
        self.bias = torch.where(real, 0, -1e4).to(like)  # [batch, tokens], to add before a softmax
        # Row orders that take [batch, tokens] to [tokens, batch], forwards and with each text reversed, and back.
        reverse, rows = torch.where(real, lengths[:, None] - 1 - steps, steps), torch.arange(batch)[:, None]
        self.to_time = [(rows * width + order).T.flatten() for order in (steps, reverse)]
        self.from_time = [(order * batch + rows).flatten() for order in (steps, reverse)]


class _Reorder(torch.autograd.Function):
    """A permutation of rows, whose gradient is the inverse permutation and not a slow scatter."""

    @staticmethod
    def forward(context: Any, rows: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        context.inverse = inverse
        return rows.index_select(0, order)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, context.inverse), None, None


class BiLSTM(nn.Module):
    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.drop = SequenceDropout(dropout)
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        """[batch, tokens, inputs] to [batch, tokens, 2 * hidden]. What stands at padded places is meaningless."""
        x, (batch, width) = self.drop(x), x.shape[:2]
        if x.is_cuda:  # cuDNN is at its best on packed sequences
            packed = pack_padded_sequence(x, padding.lengths, batch_first=True, enforce_sorted=False)
            return pad_packed_sequence(self.lstm(packed)[0], True, total_length=width)[0].to(x.dtype)
        # Packing shuts oneDNN out, so each direction runs unpacked, with the padding last.
        weights = [weight.to(x.dtype) for weight in self.lstm.parameters()]
        zero, outputs = x.new_zeros(1, batch, self.lstm.hidden_size), []
        for own, there, back in zip((weights[:4], weights[4:]), padding.to_time, padding.from_time, strict=True):
            steps = _Reorder.apply(x.flatten(0, 1), there, back).unflatten(0, (width, batch))
            states = torch.lstm(steps, (zero, zero), own, True, 1, 0.0, self.training, False, False)[0]
            outputs.append(_Reorder.apply(states.flatten(0, 1), back, there))
        return torch.cat(outputs, 1).unflatten(0, (batch, width))


class SequenceDropout(nn.Dropout):
    """Drops the same units at every token."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        return input * super().forward(input.new_ones(len(input), 1, input.shape[2]))


class Speller(nn.Module):
    """A word as the last states of a bidirectional GRU over its characters."""

    TABLE_WIDTH = 64

    def __init__(self, hidden: int, train_table: bool) -> None:
        super().__init__()
        self.table = nn.Embedding(ALPHABET, self.TABLE_WIDTH).requires_grad_(train_table)
        self.gru = nn.GRU(self.TABLE_WIDTH, hidden, batch_first=True, bidirectional=True)

    def forward(self, spellings: Tensor) -> Tensor:
        """[words, characters], longest first, to [words, 2 * hidden]. Both directions step together."""
        weights = list(self.gru.parameters())
        w_in, w_state, b_in, b_state = (torch.stack(pair) for pair in zip(weights[:4], weights[4:], strict=True))
        w_state, b_state, hidden = w_state.mT, b_state[:, None], self.gru.hidden_size
        real = spellings > 0
        backwards = spellings.gather(
            1, (real.sum(1, True) - 1 - torch.arange(real.shape[1], device=real.device)).clamp_min(0)
        )
        # There are few characters, so their part of the gates is looked up, not multiplied out for each word.
        table = (self.table.weight @ w_in.mT + b_in[:, None]).flatten(0, 1)
        characters = torch.stack([spellings.T[real.T], backwards.T[real.T] + ALPHABET])
        steps = nn.functional.embedding(characters, table).split([n for n in real.sum(0).tolist() if n], 1)
        state, finished = steps[0].new_zeros(2, len(spellings), hidden), []
        for step in steps:
            state, ended = state.split([step.shape[1], state.shape[1] - step.shape[1]], 1)
            finished.append(ended)
            gates_in, new_in = step.split(2 * hidden, 2)
            gates_state, new_state = torch.baddbmm(b_state, state, w_state).split(2 * hidden, 2)
            reset, keep = (gates_in + gates_state).sigmoid().chunk(2, 2)
            state = torch.lerp(torch.addcmul(new_in, reset, new_state).tanh(), state, keep)
        return torch.cat([state, *reversed(finished)], 1).transpose(0, 1).flatten(1)
