"""CUDA graphs for training steps, whose many small kernels take longer to launch than to run."""

import gc
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only


class Replays:
    """Runs one function: plainly at first, and from a recording once its arguments' shapes come again.

    The function may not read values from the GPU, and what else it uses must stay in place. Its output lasts
    until the next replay of any function. On a CPU, it is simply called.
    """

    def __init__(self, device: torch.device, plain_runs: int = 1) -> None:
        self._on_gpu, self._plain_runs = device.type == "cuda", plain_runs
        self._runs: dict[Hashable, int] = {}
        self._recordings: dict[Hashable, tuple[torch.cuda.CUDAGraph, Any, Any]] = {}

    def run[Output](self, function: Callable[..., Output], *arguments: Any) -> Output:
        if not self._on_gpu:
            return function(*arguments)
        given = tree_leaves(arguments)
        key = tuple(each.shape if isinstance(each, Tensor) else each for each in given)
        if key not in self._recordings:
            self._runs[key] = self._runs.get(key, 0) + 1
            if self._runs[key] <= self._plain_runs:  # the libraries set themselves up, which cannot be recorded
                return _aside(lambda: function(*arguments))
            graph, inputs = torch.cuda.CUDAGraph(), tree_map_only(Tensor, Tensor.clone, arguments)
            output = _record(graph, lambda: function(*inputs), _pool_holder().pool())
            self._recordings[key] = graph, tree_leaves(inputs), output
        graph, held, output = self._recordings[key]
        for place, value in zip(held, given, strict=True):
            if isinstance(place, Tensor):
                place.copy_(value)
        graph.replay()
        return output


def _record[Output](graph: torch.cuda.CUDAGraph, work: Callable[[], Output], pool: Any) -> Output:
    """Not `torch.cuda.graph`, which waits for the GPU and empties its cache each time."""

    def record() -> Output:
        collecting = gc.isenabled()
        gc.disable()  # freeing an older graph would spoil this one
        graph.capture_begin(pool, "thread_local")
        try:
            return work()
        finally:
            if collecting:
                gc.enable()
            graph.capture_end()

    return _aside(record)


def _aside[Output](work: Callable[[], Output]) -> Output:
    """The default stream cannot record."""
    _stream().wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(_stream()):
            return work()
    finally:
        torch.cuda.current_stream().wait_stream(_stream())


@cache
def _stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


@cache
def _pool_holder() -> torch.cuda.CUDAGraph:
    """All graphs share one pool of memory, which lasts only as long as one of them does."""
    graph = torch.cuda.CUDAGraph()
    _record(graph, lambda: torch.zeros(1, device="cuda"), None)
    return graph
