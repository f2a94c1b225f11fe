"""A bidirectional LSTM whose loop over time is one Triton kernel, with the recurrent weights held on the chip.

Each program takes ROWS texts in one direction, and loads a step's inputs while it computes the step before.
Layouts: gates [batch, tokens, direction, gate, hidden], states [batch, tokens, direction, hidden], and
weights [direction, gate, out, in].
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

ROWS = tl.constexpr(16)
WARPS = 8


@triton.jit
def _tanh(x: Any) -> Any:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _load_four(at: Any, stride: Any, mask: Any) -> Any:
    first, second = tl.load(at, mask, 0.0), tl.load(at + stride, mask, 0.0)
    return first, second, tl.load(at + 2 * stride, mask, 0.0), tl.load(at + 3 * stride, mask, 0.0)


@triton.jit
def _store_four(at: Any, stride: Any, mask: Any, i: Any, f: Any, g: Any, o: Any) -> None:
    tl.store(at, i, mask)
    tl.store(at + stride, f, mask)
    tl.store(at + 2 * stride, g, mask)
    tl.store(at + 3 * stride, o, mask)


@triton.jit
def _locate(step: Any, rows: Any, length: Any, tokens: Any, units: Any, hidden: tl.constexpr) -> Any:
    """A step's offsets in the gates and in the states, and which of them exist."""
    direction, step = tl.program_id(1), step + tl.zeros_like(length)
    place = ((rows * tokens + tl.where(direction == 0, step, length - 1 - step)) * 2 + direction)[:, None]
    live = ((step >= 0) & (step < length))[:, None] & (units < hidden)[None, :]
    return place * 4 * hidden + units[None, :], place * hidden + units[None, :], live


@triton.jit(do_not_specialize=["batch", "tokens"])
def _forward(
    gates: Any,
    weights: Any,
    lengths: Any,
    cells: Any,
    states: Any,
    batch: Any,
    tokens: Any,
    hidden: tl.constexpr,
    padded: tl.constexpr,
) -> None:
    """Overwrites the gates' inputs with their activations."""
    rows, units = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, padded)
    length, dtype = tl.load(lengths + rows, rows < batch, 0).to(tl.int32), weights.dtype.element_ty
    own = weights + tl.program_id(1) * 4 * hidden * hidden + units[:, None] + units[None, :] * hidden
    w_i, w_f, w_g, w_o = _load_four(own, hidden * hidden, (units < hidden)[:, None] & (units < hidden)[None, :])
    h, c = tl.zeros((ROWS, padded), dtype), tl.zeros((ROWS, padded), tl.float32)
    first, _, exists = _locate(0, rows, length, tokens, units, hidden)
    x_i, x_f, x_g, x_o = _load_four(gates + first, hidden, exists)
    for step in range(tl.max(length)):
        coming, _, comes = _locate(step + 1, rows, length, tokens, units, hidden)
        next_i, next_f, next_g, next_o = _load_four(gates + coming, hidden, comes)
        i, f = tl.sigmoid(x_i + tl.dot(h, w_i)), tl.sigmoid(x_f + tl.dot(h, w_f))
        g, o = _tanh(x_g + tl.dot(h, w_g)), tl.sigmoid(x_o + tl.dot(h, w_o))
        c = f * c + i * g
        h = (o * _tanh(c)).to(dtype)
        in_gates, in_states, live = _locate(step, rows, length, tokens, units, hidden)
        _store_four(gates + in_gates, hidden, live, i, f, g, o)
        tl.store(cells + in_states, c, live)
        tl.store(states + in_states, h, live)
        x_i, x_f, x_g, x_o = next_i, next_f, next_g, next_o


@triton.jit(do_not_specialize=["batch", "tokens"])
def _backward(
    gates: Any,
    weights: Any,
    lengths: Any,
    cells: Any,
    d_states: Any,
    d_gates: Any,
    batch: Any,
    tokens: Any,
    hidden: tl.constexpr,
    padded: tl.constexpr,
) -> None:
    rows, units = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, padded)
    length, dtype = tl.load(lengths + rows, rows < batch, 0).to(tl.int32), weights.dtype.element_ty
    own = weights + tl.program_id(1) * 4 * hidden * hidden + units[:, None] * hidden + units[None, :]
    w_i, w_f, w_g, w_o = _load_four(own, hidden * hidden, (units < hidden)[:, None] & (units < hidden)[None, :])
    d_h, d_c = tl.zeros((ROWS, padded), tl.float32), tl.zeros((ROWS, padded), tl.float32)
    last = tl.max(length) - 1
    last_gates, last_states, exists = _locate(last, rows, length, tokens, units, hidden)
    s_i, s_f, s_g, s_o = _load_four(gates + last_gates, hidden, exists)
    c, d_out = tl.load(cells + last_states, exists, 0.0), tl.load(d_states + last_states, exists, 0.0)
    for back in range(last + 1):
        gates_before, states_before, before = _locate(last - back - 1, rows, length, tokens, units, hidden)
        next_i, next_f, next_g, next_o = _load_four(gates + gates_before, hidden, before)
        c_before = tl.load(cells + states_before, before, 0.0)
        d_out_before = tl.load(d_states + states_before, before, 0.0)
        i, f, g, o = s_i.to(tl.float32), s_f.to(tl.float32), s_g.to(tl.float32), s_o.to(tl.float32)
        squashed = _tanh(c)
        d_h += d_out
        d_c += d_h * o * (1 - squashed * squashed)
        d_i, d_g = (d_c * g * i * (1 - i)).to(dtype), (d_c * i * (1 - g * g)).to(dtype)
        d_o = (d_h * squashed * o * (1 - o)).to(dtype)
        d_h = tl.dot(d_o, w_o, tl.dot(d_g, w_g, tl.dot(d_i, w_i)))
        d_f = (d_c * c_before * f * (1 - f)).to(dtype)
        d_h, d_c = tl.dot(d_f, w_f, d_h), d_c * f
        in_gates, _, live = _locate(last - back, rows, length, tokens, units, hidden)
        _store_four(d_gates + in_gates, hidden, live, d_i, d_f, d_g, d_o)
        s_i, s_f, s_g, s_o, c, d_out = next_i, next_f, next_g, next_o, c_before, d_out_before


def _launch(kernel: Any, gates: Tensor, *tensors: Tensor) -> None:
    batch, tokens, _, _, hidden = gates.shape
    padded = max(16, triton.next_power_of_2(hidden))
    grid = triton.cdiv(batch, ROWS.value), 2
    kernel[grid](gates, *tensors, batch, tokens, hidden, padded, num_warps=WARPS, num_stages=1)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gates: Tensor, weights: Tensor, lengths: Tensor) -> Tensor:
        states = gates.new_zeros(gates[:, :, :, 0].shape)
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
    w_in, w_state, b_in, b_state = (torch.cat(pair) for pair in zip(weights[:4], weights[4:], strict=True))
    gates = nn.functional.linear(x, w_in.to(x.dtype), (b_in + b_state).to(x.dtype))
    return _Recurrence.apply(gates.unflatten(2, (2, 4, -1)), w_state.to(x.dtype), lengths).flatten(2)
