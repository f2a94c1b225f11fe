"""A frozen language model that computes only the layers and the logits that are asked for."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Literal

import torch
import transformers
from torch import Tensor, nn

from raysearch.errors import InputError
from trainables.ccs.extraction.attention import share_sources
from trainables.hub import pinned
from trainables.pretrained import load_pretrained, position_limit

SHARING_SOURCES = ("t5", "mt5")
Kind = Literal["encoder-decoder", "causal", "encoder"]
Positions = Sequence[tuple[int, int]]  # (row, token) pairs of a batch


class LanguageModel:
    def __init__(self, name: str, revision: str | None, precision: str, layers: Sequence[int]) -> None:
        config = transformers.AutoConfig.from_pretrained(name, **pinned(name, revision))
        self.kind, loader = _architecture(config)
        self.net, self.tokenizer = load_pretrained(loader, name, revision, precision)
        self.config, self.device, self.dtype = self.net.config, self.net.device, self.net.dtype
        self.shares_sources = self.config.model_type in SHARING_SOURCES
        if self.shares_sources:
            share_sources(self.net)
        self.layers = layers  # counted from 1
        self.max_tokens = position_limit(self.config, self.tokenizer)
        self.pad_id = self.tokenizer.pad_token_id or 0
        self.head = self.net.get_output_embeddings()
        self._stack, self._blocks_name = self._find_blocks(name)

    def run(
        self, inputs: dict[str, Any], states_at: Positions, logits_at: Positions, full_depth: bool
    ) -> tuple[Tensor, Tensor]:
        """Block outputs [states_at, layers, width] and log-probabilities [logits_at, vocabulary]."""
        blocks = getattr(self._stack, self._blocks_name)
        state_index, logit_index = self._index(states_at), self._index(logits_at)
        states: list[Tensor] = []

        def keep_state(_block: nn.Module, _inputs: Any, output: Any) -> None:
            states.append((output[0] if isinstance(output, tuple) else output)[state_index])

        with ExitStack() as undo:
            for layer in self.layers:
                undo.enter_context(blocks[layer - 1].register_forward_hook(keep_state))
            if self.head is not None:
                undo.enter_context(self.head.register_forward_pre_hook(lambda _, args: args[0][logit_index][None]))
            if not full_depth:
                setattr(self._stack, self._blocks_name, blocks[: max(self.layers)])
                undo.callback(setattr, self._stack, self._blocks_name, blocks)
            output = self.net(**inputs)
        log_probabilities = output.logits[0].float().log_softmax(-1) if logits_at else torch.empty(0, 0)
        return torch.stack(states, 1), log_probabilities

    def _index(self, positions: Positions) -> tuple[Tensor, ...]:
        return torch.tensor(positions, dtype=torch.long, device=self.device).view(-1, 2).unbind(1)

    def _find_blocks(self, name: str) -> tuple[nn.Module, str]:
        stack = self.net.get_decoder() if self.kind == "encoder-decoder" else self.net.base_model
        for parent in stack.modules():
            for attribute, child in parent.named_children():
                if isinstance(child, nn.ModuleList) and len(child) >= max(self.layers):
                    return parent, attribute
        raise InputError(f"data.model: {name} has no stack of {max(self.layers)} separate layers to read")


def _architecture(config: Any) -> tuple[Kind, Any]:
    if config.is_encoder_decoder:
        return "encoder-decoder", transformers.AutoModelForSeq2SeqLM
    if type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        return "causal", transformers.AutoModelForCausalLM
    # A fine-tuned classifier has lost its vocabulary head, and a new one would be random.
    has_head = any(name.endswith("ForMaskedLM") for name in config.architectures or [])
    return "encoder", transformers.AutoModelForMaskedLM if has_head else transformers.AutoModel
