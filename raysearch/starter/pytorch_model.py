"""A trainable as a class. Only `train` is required; each other method adds one thing."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from pydantic import Field
from safetensors.torch import load, save
from sklearn.datasets import load_digits
from torch import nn

from raysearch import Fields, Prepared, Scores, Trainable, Trial


class Scale:
    """Stands for slow preprocessing: `cache.map` builds one in each worker, and keeps what it returns."""

    def __call__(self, rows: list[dict[str, Any]]) -> pa.Table:
        return pa.Table.from_pylist([{**row, "pixels": [value / 16 for value in row["pixels"]]} for row in rows])


def network(hidden_size: int, weights: bytes | None = None) -> nn.Module:
    model = nn.Sequential(nn.Linear(64, hidden_size), nn.ReLU(), nn.Linear(hidden_size, 10))
    if weights:
        model.load_state_dict(load(weights))
    return model


class Digits(Trainable):
    class Data(Fields):
        held_out: int = Field(400, ge=10, le=800)
        """Images for validation, and as many again for the test."""

    class Params(Fields):
        hidden_size: int = Field(64, ge=1)
        learning_rate: float = Field(0.1, gt=0)
        epochs: int = Field(16, ge=1)

    inputs: ClassVar[dict[str, Any]] = {"pixels": list[float]}  # with these two, the winner is an MLflow model
    outputs: ClassVar[dict[str, Any]] = {"digit": int}

    def prepare(self, data: Data, cache: Any) -> Prepared:
        """A cached first stage."""
        images, digits = load_digits(return_X_y=True)
        rows = [
            {"pixels": image, "digit": digit} for image, digit in zip(images.tolist(), digits.tolist(), strict=True)
        ]
        splits = [rows[: data.held_out], rows[data.held_out : 2 * data.held_out], rows[2 * data.held_out :]]
        names = cache.map("pytorch_model:Scale", {}, splits, "Scaling images")
        return Prepared({split: [name] for split, name in zip(("test", "validation", "train"), names, strict=True)})

    def load(self, data: Data, prepared: Prepared, cache: Any) -> dict[str, list[torch.Tensor]]:
        """Once in each worker."""
        tables = {split: pq.read_table((cache / name).open()) for split, [name] in prepared.files.items()}
        return {
            split: [torch.tensor(t[name].to_pylist()) for name in ("pixels", "digit")] for split, t in tables.items()
        }

    def train(self, loaded: Any, trial: Trial) -> None:
        model = network(trial.params.hidden_size, trial.restore())  # `restore` brings back the curve too
        optimizer = torch.optim.SGD(model.parameters(), trial.params.learning_rate)
        for _ in range(len(trial.curve), trial.params.epochs):
            for pixels, digits in zip(*(column.split(64) for column in loaded["train"]), strict=True):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(pixels), digits).backward()
                optimizer.step()
            pixels, digits = loaded["validation"]
            trial.report({"val/accuracy": (model(pixels).argmax(1) == digits).float().mean()})
            if trial.should_stop():
                return
            trial.checkpoint(save(model.state_dict()))
        trial.save("weights.safetensors", save(model.state_dict()))

    def test(self, loaded: Any, params: Params, files: Mapping[str, bytes]) -> Scores:
        """One score per example, from which raysearch makes the interval."""
        pixels, digits = loaded["test"]
        right = network(params.hidden_size, files["weights.safetensors"])(pixels).argmax(1) == digits
        return Scores(
            {"accuracy": right.tolist()}, baselines={"chance": {"accuracy": [0.1] * len(digits)}}, bounds=(0, 1)
        )

    def predictor(self, data: Data, details: dict[str, Any], params: Params, files: Mapping[str, bytes]) -> Any:
        """For `raysearch predict`, on JSON Lines such as {"pixels": [0, 0, 5, 13, ...]}."""
        model = network(params.hidden_size, files["weights.safetensors"])

        def predict(rows: Sequence[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
            pixels = torch.tensor([row["pixels"] for _, row in rows]) / 16
            return [{"digit": digit} for digit in model(pixels).argmax(1).tolist()]

        return predict
