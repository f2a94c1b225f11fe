"""Recurrent layers over padded batches, whose results do not depend on the padding."""

import warnings
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn

from trainables.reader.corpus import ALPHABET

WIDEST_IN_KERNEL = 128  # above it, the recurrent weights do not fit on the chip
KERNEL_TOLERANCE = 0.03  # of each result's norm; bf16 alone is off by about a fifth of it

# cuDNN copies the weights when it is given one direction's, which is cheap.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


class Padding:
    """What the layers need to know about one batch's lengths, worked out once."""

    def __init__(self, lengths: Tensor, like: Tensor) -> None:
        self.lengths, self._steps = lengths, torch.arange(like.shape[1], device=like.device)
        self._real = self._steps < lengths[:, None]
        self.bias = torch.where(self._real, 0, -1e4).to(like)  # [batch, tokens], to add before a softmax

    @cached_property
    def orders(self) -> list[tuple[Tensor, Tensor]]:
        """Row orders that take [batch, tokens] to [tokens, batch] and back: forwards, and with each text reversed."""
        (batch, width), steps = self._real.shape, self._steps
        reverse = torch.where(self._real, self.lengths[:, None] - 1 - steps, steps)
        rows = torch.arange(batch, device=steps.device)[:, None]
        return [((rows * width + order).T.flatten(), (order * batch + rows).flatten()) for order in (steps, reverse)]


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
        x = self.drop(x)
        if x.is_cuda and x.dtype == torch.bfloat16 and kernel_works(self.lstm.hidden_size):
            from trainables.reader.lstm_kernel import bilstm

            return bilstm(self.lstm, x, padding.lengths)
        with torch.autocast("cuda", enabled=False):  # cuDNN has no bf16 LSTM
            return _each_way(self.lstm, x.float() if x.is_cuda else x, padding).to(x.dtype)


def _each_way(lstm: nn.LSTM, x: Tensor, padding: Padding) -> Tensor:
    """Packing shuts out oneDNN and CUDA graphs, so each direction runs unpacked, with the padding last."""
    weights, (batch, width) = [weight.to(x.dtype) for weight in lstm.parameters()], x.shape[:2]
    zero, outputs = x.new_zeros(1, batch, lstm.hidden_size), []
    for own, (there, back) in zip((weights[:4], weights[4:]), padding.orders, strict=True):
        steps = _Reorder.apply(x.flatten(0, 1), there, back).unflatten(0, (width, batch))
        states = torch.lstm(steps, (zero, zero), own, True, 1, 0.0, lstm.training, False, False)[0]
        outputs.append(_Reorder.apply(states.flatten(0, 1), back, there))
    return torch.cat(outputs, 1).unflatten(0, (batch, width))


@cache
def kernel_works(hidden: int) -> bool:
    """Whether the Triton kernel builds, fits this GPU, and agrees with cuDNN in output and gradients."""
    if hidden > WIDEST_IN_KERNEL:
        return False
    with torch.random.fork_rng([]), torch.enable_grad(), torch.autocast("cuda", enabled=False):
        torch.default_generator.manual_seed(0)
        lstm, lengths = nn.LSTM(8, hidden, bidirectional=True).cuda(), torch.arange(1, 21).cuda()
        x, pull = torch.randn(20, 24, 8).cuda().requires_grad_(), torch.randn(20, 24, 2 * hidden).cuda()
        padding = Padding(lengths, x)

        def results(states: Tensor) -> list[Tensor]:
            real = states * (padding.bias == 0)[..., None]
            return [real, *torch.autograd.grad((real * pull).sum(), [x, *lstm.parameters()])]

        plain = results(_each_way(lstm, x, padding))
        try:
            from trainables.reader.lstm_kernel import bilstm

            fast = results(bilstm(lstm, x.bfloat16(), lengths))
        except Exception as error:  # no Triton, no C compiler, or too little shared memory
            warnings.warn(f"using cuDNN, since the LSTM kernel does not run here: {error!r:.200}", stacklevel=2)
            return False
    return all((own - true).norm() <= KERNEL_TOLERANCE * true.norm() for own, true in zip(fast, plain, strict=True))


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
        """[words, characters], longest first, to [words, 2 * hidden]. On a CPU, a word drops out as it ends."""
        real, places = spellings > 0, torch.arange(spellings.shape[1], device=spellings.device)
        backwards = spellings.gather(1, (real.sum(1, True) - 1 - places).clamp_min(0)) * real
        weights, hidden = list(self.gru.parameters()), self.gru.hidden_size
        w_in, w_state, b_in, b_state = (torch.stack(pair) for pair in zip(weights[:4], weights[4:], strict=True))
        # There are few characters, so their part of the gates is looked up, not multiplied out for each word.
        table = self.table.weight @ w_in.mT + b_in[:, None]
        table[:, 0, hidden : 2 * hidden] = 1e4  # padding keeps the state as it is
        characters = torch.stack([spellings.T, backwards.T + ALPHABET])
        if spellings.is_cuda:  # a CUDA graph needs shapes that do not depend on the words
            characters, counts = characters.flatten(1), [len(spellings)] * len(places)
        else:
            characters, counts = characters[:, real.T], [count for count in real.sum(0).tolist() if count]
        steps = nn.functional.embedding(characters, table.flatten(0, 1)).split(counts, 1)
        w_state, b_state = w_state.mT, b_state[:, None]
        state, finished = steps[0].new_zeros(2, len(spellings), hidden), []
        for step in steps:
            state, ended = state.split([step.shape[1], state.shape[1] - step.shape[1]], 1)
            finished.append(ended)
            gates_in, new_in = step.split(2 * hidden, 2)
            gates_state, new_state = torch.baddbmm(b_state, state, w_state).split(2 * hidden, 2)
            reset, keep = (gates_in + gates_state).sigmoid().chunk(2, 2)
            state = torch.lerp(torch.addcmul(new_in, reset, new_state).tanh(), state, keep)
        return torch.cat([state, *reversed(finished)], 1).transpose(0, 1).flatten(1)
