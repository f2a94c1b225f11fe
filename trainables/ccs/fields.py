"""The keys of a CCS-MC search file."""

from typing import Annotated, Literal

from pydantic import Field

from raysearch.trainable import Fields
from trainables.ccs.prompts import ENDINGS, TEMPLATE, YES_OR_NO, Wording
from trainables.sampling import Size


class Data(Fields):
    dataset: str = "race"
    """`race`, `arc_easy`, `arc_challenge`, `swag`, `cosmos_qa`, `generated`, a file, a folder or `hub:ID[:CONFIG]`."""
    test_dataset: str | None = None
    """Another data set to take the test questions from, to measure transfer."""
    columns: dict[
        Literal["id", "passage", "question", "options", "answer"], str | Annotated[list[str], Field(min_length=2)]
    ] = Field({})
    """Your columns' names. `options` is one column of lists, or a list of columns."""
    answers: Literal["auto", "letter", "text", "from_0", "from_1"] = "auto"
    """How your answer column names the right option."""
    train: Size = 1000
    """The most questions that probes are fitted on, without their labels."""
    validation: Size = 500
    """The most questions that choose among probes."""
    test: Size | Literal[0] = 1000
    """The most questions that the winner is scored on."""
    model: str = "google/flan-t5-base"
    """A hub id or a local folder: encoder-decoder, causal or encoder-only."""
    revision: str | None = None
    """The model's branch, tag or commit on the hub."""
    method: Literal["multiclass", "multifold"] = "multiclass"
    """One probe over all options, or one binary probe per option on 'is "A"' and 'is not "A"'."""
    prompt: Literal["letter", "sentence", "both"] = "letter"
    """How a statement ends: with the option's letter, with the paper's sentence, or each as one set."""
    template: str | None = None
    """Your own Jinja text for the question, from `passage`, `question`, `options` and `letters`."""
    ending: str | None = None
    """Your own Jinja ending, from `letter`, `option` and `negated`, in place of `prompt`."""
    chat: bool = False
    """Puts the question in the model's chat template, and the ending in its reply."""
    orders: int = Field(1, ge=1, le=10)
    """How many rotations of the options each question is shown in. Each costs one more extraction."""
    max_tokens: int = Field(512, ge=32)
    """Longer prompts lose the end of their passage."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of the model and of the probes' matrix products. `auto` is bf16 where the hardware has it."""

    @property
    def wording(self) -> Wording:
        multifold = self.method == "multifold"
        endings = [self.ending] if self.ending else [YES_OR_NO] if multifold else ENDINGS[self.prompt]
        return Wording(self.template or TEMPLATE, endings, multifold, self.chat)


class Params(Fields):
    layer: int = -1
    """Whose activations the probe reads: from 1 upwards, or from -1 (the last) downwards."""
    tries: int = Field(10, ge=1, le=1000)
    """Random starts, ranked by their loss."""
    average: int = Field(1, ge=1)
    """How many of the best tries answer together. The paper keeps one."""
    learning_rate: float = Field(1e-3, gt=0)
    """Of AdamW."""
    consistency_weight: float = Field(1.0, ge=0)
    """Of (1 - sum p)^2."""
    confidence_weight: float = Field(1.0, ge=0)
    """Of (sum p log p)^2; in multiple-fold CCS, of min(p)^2."""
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
    supervised: bool = False
    """Also reports `val/supervised`, the paper's logistic regression."""
