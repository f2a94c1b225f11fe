"""A bidirectional LSTM whose loop over time is one Triton kernel, with the recurrent weights held on the chip.

Each program takes ROWS texts in one direction, and loads a step's inputs while it computes the step before.
A unit's four gates lie side by side, so that one thread has them all. Layouts: gates [batch, tokens, direction, unit,
gate], states [batch, tokens, direction, unit], and weights [direction, unit, gate, input unit].
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

ROWS = tl.constexpr(2)  # few, since a step takes as long as one program needs for its gates
WARPS = 8


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _apart(gates: tl.tensor, padded: tl.constexpr) -> tuple[tl.tensor, ...]:
    even, odd = tl.split(tl.reshape(gates.to(tl.float32), (ROWS, padded, 2, 2)))
    i, g = tl.split(even)
    f, o = tl.split(odd)
    return i, f, g, o


@triton.jit
def _together(i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor, padded: tl.constexpr) -> tl.tensor:
    return tl.reshape(tl.join(tl.join(i, g), tl.join(f, o)), (ROWS, 4 * padded))


@triton.jit
def _at(
    step: tl.tensor, rows: tl.tensor, length: tl.tensor, tokens: tl.tensor, width: tl.constexpr, padded: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """A step's offsets in the gates or in the states, and which of them exist."""
    direction, steps, columns = tl.program_id(1), step + tl.zeros_like(length), tl.arange(0, padded)[None, :]
    place = (rows * tokens + tl.where(direction == 0, steps, length - 1 - steps)) * 2 + direction
    return place[:, None] * width + columns, ((steps >= 0) & (steps < length))[:, None] & (columns < width)


@triton.jit
def _load_weights(weights: tl.tensor, hidden: tl.constexpr, padded: tl.constexpr) -> tl.tensor:
    outputs, inputs = tl.arange(0, 4 * padded)[:, None], tl.arange(0, padded)[None, :]
    own = weights + (tl.program_id(1) * 4 * hidden + outputs) * hidden + inputs
    return tl.load(own, (outputs < 4 * hidden) & (inputs < hidden), 0.0)


@triton.jit(do_not_specialize=["batch", "tokens"])
def _forward(
    gates: tl.tensor,
    weights: tl.tensor,
    lengths: tl.tensor,
    cells: tl.tensor,
    states: tl.tensor,
    batch: tl.tensor,
    tokens: tl.tensor,
    hidden: tl.constexpr,
    padded: tl.constexpr,
) -> None:
    """Overwrites the gates' inputs with their activations."""
    rows, w = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.trans(_load_weights(weights, hidden, padded))
    length = tl.load(lengths + rows, rows < batch, 0).to(tl.int32)
    h, c = tl.zeros((ROWS, padded), w.dtype), tl.zeros((ROWS, padded), tl.float32)
    first, exists = _at(0, rows, length, tokens, 4 * hidden, 4 * padded)
    x = tl.load(gates + first, exists, 0.0)
    for step in range(tl.max(length)):
        coming, comes = _at(step + 1, rows, length, tokens, 4 * hidden, 4 * padded)
        x_next = tl.load(gates + coming, comes, 0.0)
        i, f, g, o = _apart(x + tl.dot(h, w), padded)
        i, f, g, o = tl.sigmoid(i), tl.sigmoid(f), _tanh(g), tl.sigmoid(o)
        c = f * c + i * g
        h, x = (o * _tanh(c)).to(w.dtype), x_next
        in_gates, live_gates = _at(step, rows, length, tokens, 4 * hidden, 4 * padded)
        in_states, live = _at(step, rows, length, tokens, hidden, padded)
        tl.store(gates + in_gates, _together(i, f, g, o, padded), live_gates)
        tl.store(cells + in_states, c, live)
        tl.store(states + in_states, h, live)


@triton.jit(do_not_specialize=["batch", "tokens"])
def _backward(
    gates: tl.tensor,
    weights: tl.tensor,
    lengths: tl.tensor,
    cells: tl.tensor,
    d_states: tl.tensor,
    d_gates: tl.tensor,
    batch: tl.tensor,
    tokens: tl.tensor,
    hidden: tl.constexpr,
    padded: tl.constexpr,
) -> None:
    rows, w = tl.program_id(0) * ROWS + tl.arange(0, ROWS), _load_weights(weights, hidden, padded)
    length = tl.load(lengths + rows, rows < batch, 0).to(tl.int32)
    d_h, d_c = tl.zeros((ROWS, padded), tl.float32), tl.zeros((ROWS, padded), tl.float32)
    last = tl.max(length) - 1
    last_gates, gates_exist = _at(last, rows, length, tokens, 4 * hidden, 4 * padded)
    last_states, exist = _at(last, rows, length, tokens, hidden, padded)
    active = tl.load(gates + last_gates, gates_exist, 0.0)
    c, d_out = tl.load(cells + last_states, exist, 0.0), tl.load(d_states + last_states, exist, 0.0)
    for back in range(last + 1):
        gates_before, gates_come = _at(last - back - 1, rows, length, tokens, 4 * hidden, 4 * padded)
        states_before, come = _at(last - back - 1, rows, length, tokens, hidden, padded)
        active_before = tl.load(gates + gates_before, gates_come, 0.0)
        c_before, d_out_before = tl.load(cells + states_before, come, 0.0), tl.load(d_states + states_before, come, 0.0)
        i, f, g, o = _apart(active, padded)
        squashed = _tanh(c)
        d_h += d_out
        d_c += d_h * o * (1 - squashed * squashed)
        d_i, d_f = d_c * g * i * (1 - i), d_c * c_before * f * (1 - f)
        pull = _together(d_i, d_f, d_c * i * (1 - g * g), d_h * squashed * o * (1 - o), padded).to(w.dtype)
        d_h, d_c = tl.dot(pull, w), d_c * f
        in_gates, live = _at(last - back, rows, length, tokens, 4 * hidden, 4 * padded)
        tl.store(d_gates + in_gates, pull, live)
        active, c, d_out = active_before, c_before, d_out_before


def _launch(kernel: Any, gates: Tensor, *tensors: Tensor) -> None:
    batch, tokens, _, hidden, _ = gates.shape
    padded = max(16, triton.next_power_of_2(hidden))
    grid = triton.cdiv(batch, ROWS.value), 2
    kernel[grid](gates, *tensors, batch, tokens, hidden, padded, num_warps=WARPS, num_stages=1)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gates: Tensor, weights: Tensor, lengths: Tensor) -> Tensor:
        states = gates.new_zeros(gates.shape[:4])
        cells = torch.empty_like(states, dtype=torch.float32)
        _launch(_forward, gates, weights, lengths, cells, states)
        context.save_for_backward(gates, weights, lengths, cells, states)
        return states

    @staticmethod
    def backward(context: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None]:
        gates, weights, lengths, cells, states = context.saved_tensors
        d_gates = torch.zeros_like(gates)
        _launch(_backward, gates, weights, lengths, cells, d_states.contiguous(), d_gates)
        d_flat, before = d_gates.flatten(0, 1).flatten(2), torch.zeros_like(states)
        before[:, 1:, 0], before[:, :-1, 1] = states[:, :-1, 0], states[:, 1:, 1]
        d_weights = torch.stack([d_flat[:, way].T @ before.flatten(0, 1)[:, way] for way in (0, 1)])
        return d_gates, d_weights.view_as(weights), None


def bilstm(lstm: nn.LSTM, x: Tensor, lengths: Tensor) -> Tensor:
    """What `lstm` gives on a packed batch, in x's precision."""
    weights = list(lstm.parameters())
    w_in, w_state, b_in, b_state = (torch.stack(pair) for pair in zip(weights[:4], weights[4:], strict=True))

    def by_unit(weight: Tensor) -> Tensor:
        return weight.to(x.dtype).unflatten(1, (4, -1)).transpose(1, 2).flatten(0, 2)

    gates = nn.functional.linear(x, by_unit(w_in), by_unit(b_in + b_state))
    return _Recurrence.apply(gates.unflatten(2, (2, -1, 4)), by_unit(w_state), lengths).flatten(2)
