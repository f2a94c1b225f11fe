"""A worker's view of the cached activations, read one layer at a time."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from raysearch.errors import InputError
from raysearch.storage import Location
from raysearch.trainable import Prepared
from trainables.ccs.fitting import Statements, batches
from trainables.ccs.probe import Scaler
from trainables.columns import read_table, read_tensors
from trainables.hardware import DTYPES, best_device

HELD_QUESTIONS = 24_000  # summed over the layers and batch sizes in memory


class Activations:
    def __init__(self, prepared: Prepared, cache: Location) -> None:
        self._files = {kind: [cache / name for name in names] for kind, names in prepared.files.items()}
        self.details = prepared.details
        self.depth, self.device = len(self.details["layers"]), best_device()
        self.dtype = DTYPES[self.details["precision"]]
        held = lru_cache(max(2, HELD_QUESTIONS // self.details["train"]))
        self.scaler, self.vectors, self.batches = held(self._scaler), held(self._vectors), held(self._batches)
        self._training_layer = lru_cache(1)(lambda layer: self._read("train", layer))

    def layer(self, given: int) -> int:
        """Counted from 1."""
        if given == 0:
            raise InputError("params.layer: there is no layer 0; count from 1 upwards or from -1 downwards")
        return given if given > 0 else self.depth + 1 + given

    def labels(self, split: str) -> Tensor:
        return torch.tensor(self.column(f"{split}_labels", "answer"), device=self.device)

    def column(self, kind: str, name: str) -> list[Any]:
        return read_table(self._files[kind], [name])[name].to_pylist()

    def tensor(self, split: str, name: str) -> Tensor:
        return read_tensors(self._files[split], [name])[name].to(self.device)

    def _read(self, split: str, layer: int) -> Tensor:
        return self.tensor(split, f"layer_{layer}")

    def _scaler(self, layer: int) -> Scaler:
        return Scaler.fit(self._training_layer(layer))

    def _vectors(self, split: str, layer: int) -> Tensor:
        raw = self._training_layer(layer) if split == "train" else self._read(split, layer)
        return self.scaler(layer)(raw, self.dtype)

    def _batches(self, layer: int, batch_size: int | None) -> list[Statements]:
        return batches(self.vectors("train", layer), batch_size)
