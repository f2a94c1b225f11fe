"""What both models start from: frozen word vectors, spelled words, and hand-made features."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from trainables.reader.corpus import FEATURES, Batch, Texts
from trainables.reader.recurrent import Speller


@dataclass(frozen=True)
class Reading:
    start: Tensor  # log-probabilities [batch, context tokens]
    end: Tensor
    attention: list[Tensor]  # each layer's similarities [batch, context tokens, question tokens]


class Embedding(nn.Module):
    def __init__(self, vector_width: int, characters: int, train_characters: bool) -> None:
        super().__init__()
        self.speller = Speller(characters, train_characters) if characters else None
        self.width = vector_width + 2 * characters + FEATURES

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The context and the question, each [batch, tokens, width]. Each distinct word is spelled once."""
        dtype = batch.context.features.dtype
        # fp32, since the speller's shapes never repeat and a CPU compiles a kernel for each new bf16 shape.
        with torch.autocast(batch.spellings.device.type, enabled=False):
            spelled = self.speller(batch.spellings) if self.speller else None

        def embed(texts: Texts) -> Tensor:
            spelling = [] if spelled is None else [nn.functional.embedding(texts.words, spelled).to(dtype)]
            return torch.cat([texts.vectors, *spelling, texts.features], 2)

        return embed(batch.context), embed(batch.question)
