"""One model in training: its optimiser, its schedule and the moving average of its weights."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from raysearch.identity import seed_from
from trainables.reader.corpus import Batch
from trainables.reader.reader import Reader, build_model, span_nll
from trainables.replay import Replays
from trainables.weights import prefixed, unprefixed

DEFAULT_RATES = {"adam": 2e-3, "adadelta": 0.5}
LARGEST_GRADIENT = 5.0
AVERAGE_DECAY = 0.999
WARM_UP = 0.03  # of the steps


class Learner:
    def __init__(self, reader: Reader, params: Any, seed: int, steps: int) -> None:
        self.reader, self.params, self.seed, self.steps, self.step = reader, params, seed, steps, 0
        torch.manual_seed(seed)
        self.model = build_model(params, reader.vector_width).to(reader.device)
        self.average = copy.deepcopy(self.model).to(reader.device)  # what is scored and kept
        self._weights, self._averages = (list[Tensor](each.parameters()) for each in (self.model, self.average))
        self._rate = params.learning_rate or DEFAULT_RATES[params.optimizer]
        self._span_weights = torch.tensor([params.start_weight, params.end_weight], device=reader.device)
        self._replays = Replays(reader.device)
        self.optimizer: torch.optim.Optimizer
        if params.optimizer == "adam":
            self.optimizer = torch.optim.AdamW(
                self._weights, self._rate, (0.9, 0.99), weight_decay=params.weight_decay, fused=True
            )
        else:
            self.optimizer = torch.optim.Adadelta(
                self._weights, self._rate, weight_decay=params.weight_decay, foreach=True
            )

    def learn(self, batch: Batch) -> Tensor:
        """Takes one step, and returns its loss."""
        _seed_dropout(seed_from(self.seed, self.step), self.reader.device)  # so a checkpoint needs no random state
        self.optimizer.param_groups[0]["lr"] = self._rate * self._schedule()
        loss, gradients = self._replays.run(self._loss_and_gradients, batch)
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.grad = gradient
        self.optimizer.step()
        self.step += 1
        with torch.no_grad():
            torch._foreach_lerp_(self._averages, self._weights, max(1 - AVERAGE_DECAY, 9 / (9 + self.step)))
        return loss.clone()

    def state(self) -> dict[str, Tensor]:
        tensors = prefixed("model", self.model.state_dict()) | prefixed("average", self.average.state_dict())
        for index, own in self.optimizer.state_dict()["state"].items():
            tensors |= prefixed(f"optimizer/{index}", own)
        return tensors | {"step": torch.tensor(self.step)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.model.load_state_dict(unprefixed("model", tensors))
        self.average.load_state_dict(unprefixed("average", tensors))
        state = {
            index: own for index in range(len(self._weights)) if (own := unprefixed(f"optimizer/{index}", tensors))
        }
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
        self.step = int(tensors["step"])

    def _loss_and_gradients(self, batch: Batch) -> tuple[Tensor, list[Tensor | None]]:
        self.optimizer.zero_grad()
        losses = span_nll(self.reader.read(self.model.train(), batch), batch.targets) @ self._span_weights
        loss = (losses * torch.where(batch.targets[:, 0] == 0, self.params.no_answer_weight, 1.0)).mean()
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, LARGEST_GRADIENT, foreach=True)
        return loss.detach(), [weight.grad for weight in self._weights]

    def _schedule(self) -> float:
        done = self.step / self.steps
        if self.params.schedule == "linear":
            return min((self.step + 1) / (WARM_UP * self.steps + 1), 1 - done)
        return float(0.9 ** (done * self.params.epochs // 2)) if self.params.schedule == "steps" else 1.0


def _seed_dropout(seed: int, device: torch.device) -> None:
    (torch.cuda.manual_seed if device.type == "cuda" else torch.default_generator.manual_seed)(seed)
