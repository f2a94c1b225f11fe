"""Loads a frozen transformer for inference."""

from typing import Any

import transformers
from torch import nn
from transformers.activations import NewGELUActivation

from trainables.hardware import DTYPES, best_device
from trainables.hub import pinned


def load_pretrained(loader: Any, name: str, revision: str | None, precision: str) -> tuple[Any, Any]:
    """The network, on the best device, and its tokenizer."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # On a CPU the fused attention kernel is slower in bf16 than two plain matrix products.
    attention = "eager" if precision == "bf16" and best_device().type == "cpu" else None
    net = loader.from_pretrained(name, dtype=DTYPES[precision], attn_implementation=attention, **pinned(name, revision))
    for parent in list(net.modules()):
        for attribute, child in parent.named_children():
            if isinstance(child, NewGELUActivation):  # the same function, in one kernel instead of eight
                setattr(parent, attribute, nn.GELU(approximate="tanh"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **pinned(name, revision))
    return net.to(best_device()).eval().requires_grad_(False), tokenizer


def position_limit(config: Any, tokenizer: Any) -> int:
    """The longest input. RoBERTa's config counts two positions that no token can take; its tokenizer does not."""
    positions = getattr(config, "max_position_embeddings", None)
    return min(positions, tokenizer.model_max_length) if positions else 1 << 30
