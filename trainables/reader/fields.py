"""The keys of a reader's search file."""

from typing import Literal

from pydantic import Field

from raysearch.trainable import Fields
from trainables.sampling import Size


class Data(Fields):
    dataset: str = "squad_v2"
    """`squad_v2`, `generated`, or the path of a JSON file in SQuAD's format."""
    dev: str | None = None
    """With a file of your own: a second one, to halve into validation and test. Otherwise each takes a tenth."""
    embeddings: str = "glove"
    """`glove`, a file in GloVe's format, `frozen` (roberta-base), a transformer's hub id or folder, or `none`."""
    train: Size = "all"
    """Questions to train on."""
    validation: Size = "all"
    """Questions that prune and rank trials, and choose the no-answer threshold."""
    test: Size = "all"
    """Questions that the winner is scored on."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of the matrix products. `auto` is bf16 where the hardware has it."""


class Params(Fields):
    model: Literal["mnemonic", "bidaf"] = "mnemonic"
    """The Mnemonic Reader, or the BiDAF that the report compares it with."""
    hidden_size: int = Field(100, ge=2)
    """Of each LSTM direction."""
    characters: int = Field(32, ge=0)
    """The size of each direction of the GRU that spells words. 0 leaves characters out."""
    train_characters: bool = True
    """Whether the character table learns. The report freezes it."""
    exact_match: bool = True
    """Marks the words that passage and question share."""
    term_frequency: bool | Literal["passage"] = "passage"
    """A word's frequency in the training set (`true`, as in the report), in its passage, or not at all."""
    reattention: bool = True
    """Whether the Mnemonic Reader's later blocks remember the earlier ones' attention."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """On each layer's input, with one mask for a whole sequence."""
    tries: int = Field(1, ge=1)
    """Restarts, of which the one with the lowest validation NLL is kept."""
    optimizer: Literal["adam", "adadelta"] = "adam"
    """Adam decays weights as AdamW does."""
    learning_rate: float | None = Field(None, gt=0)
    """By default 0.002 for Adam and 0.5 for Adadelta."""
    schedule: Literal["linear", "steps", "constant"] = "linear"
    """`linear` warms up and falls to 0; `steps` multiplies by 0.9 every two epochs."""
    weight_decay: float = Field(0.0, ge=0)
    """Of the optimiser."""
    start_weight: float = Field(1.0, ge=0)
    """Of the start's NLL."""
    end_weight: float = Field(1.0, ge=0)
    """Of the end's NLL."""
    no_answer_weight: float = Field(1.0, ge=0)
    """Of the loss of unanswerable questions."""
    batch_size: int = Field(64, ge=1)
    """Questions per step."""
    epochs: float = Field(10, gt=0)
    """Passes over the training questions, per try."""
    evaluations: int = Field(8, ge=1)
    """How many times a try is scored on validation, evenly spaced."""
    longest_context: int = Field(400, ge=1)
    """Training skips passages with more tokens. Scoring skips none."""
