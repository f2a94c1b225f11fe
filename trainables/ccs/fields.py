"""The keys of a CCS-MC search file."""

from typing import Annotated, Literal

from pydantic import Field

from raysearch.trainable import Fields
from trainables.sampling import Size


class Data(Fields):
    dataset: Literal["race", "generated"] = "race"
    """RACE, or a small generated task."""
    model: str = "google/flan-t5-base"
    """A hub id or a local folder: encoder-decoder, causal or encoder-only."""
    revision: str | None = None
    """The model's branch, tag or commit on the hub."""
    prompt: Literal["letter", "sentence"] = "letter"
    """How a statement ends: with the option's letter, or with the paper's sentence."""
    train: Size = 1000
    """Questions that probes are fitted on, without their labels."""
    validation: Size = 500
    """Questions whose labels choose among probes."""
    test: Size = 1000
    """Questions that the winner is scored on."""
    max_tokens: int = Field(512, ge=32)
    """Longer prompts lose the end of their passage."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of the model and of the probes' matrix products. `auto` is bf16 where the hardware has it."""


class Params(Fields):
    layer: int = -1
    """Whose activations the probe reads: from 1 upwards, or from -1 (the last) downwards."""
    tries: int = Field(10, ge=1, le=1000)
    """Random starts, of which the one with the lowest loss is kept."""
    learning_rate: float = Field(1e-3, gt=0)
    """Of AdamW."""
    consistency_weight: float = Field(1.0, ge=0)
    """Of (1 - sum p)^2."""
    confidence_weight: float = Field(1.0, ge=0)
    """Of (sum p log p)^2."""
    hidden_size: int = Field(0, ge=0, le=4096)
    """0 is a linear probe; otherwise the width of one ReLU layer."""
    batch_size: Annotated[int, Field(ge=1)] | Literal["full"] = "full"
    """Questions per step."""
    weight_decay: float = Field(0.01, ge=0)
    """Of AdamW."""
    epochs: int = Field(1000, ge=1)
    """The most passes over the training questions."""
    tolerance: float = Field(0.03, ge=0, le=1)
    """Training ends when the loss, or the training answers, change by less than this share. 0: never."""
    halve_tries: bool = True
    """After epochs 4, 8, 16... only the half of the tries with the lower loss goes on."""
