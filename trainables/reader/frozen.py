"""A frozen transformer's activations, one vector for each word of a text."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa
import torch
import transformers
from torch import Tensor

from trainables.batching import by_token_count, pad
from trainables.hardware import batch_tokens
from trainables.pretrained import load_pretrained, position_limit
from trainables.reader.text import spans_of

LONGEST_WINDOW = 512


class WordEncoder:
    def __init__(self, model: str, revision: str | None, precision: str) -> None:
        net, self.tokenizer = load_pretrained(transformers.AutoModel, model, revision, precision)
        self.net = net.get_encoder() if net.config.is_encoder_decoder else net
        self.window = min(position_limit(net.config, self.tokenizer), LONGEST_WINDOW)

    def __call__(self, rows: list[dict[str, Any]]) -> pa.Table:
        """Each text's vectors as the bytes of a half-precision array [words, width]."""
        vectors = [each.numpy().tobytes() for each in self.encode([row["text"] for row in rows])]
        return pa.table({"vectors": pa.array(vectors, pa.large_binary())})

    @torch.inference_mode()
    def encode(self, texts: list[str]) -> list[Tensor]:
        """A word's vector is the mean over its pieces, and over the overlapping windows of a long text."""
        options = {"truncation": True, "max_length": self.window, "stride": self.window // 4}
        windows = self.tokenizer(texts, return_overflowing_tokens=True, return_offsets_mapping=True, **options)
        device, spans = self.net.device, [spans_of(text) for text in texts]
        sizes = [len(own) for own in spans]
        firsts = [0, *accumulate(sizes)]
        totals = torch.zeros(firsts[-1] + 1, self.net.config.hidden_size, device=device)  # padding adds to the last
        counts = torch.zeros(len(totals), 1, device=device)
        for batch in by_token_count([len(ids) for ids in windows.input_ids], batch_tokens(device)):
            ids, mask = pad([windows.input_ids[i] for i in batch], self.tokenizer.pad_token_id or 0, device)
            states = self.net(input_ids=ids, attention_mask=mask).last_hidden_state.float()
            owners = [windows.overflow_to_sample_mapping[i] for i in batch]
            words = _padded_spans([spans[text] for text in owners], device)[:, :, None]
            pieces = _padded_spans([windows.offset_mapping[i] for i in batch], device)[:, None]
            overlap = ((words[..., 0] < pieces[..., 1]) & (words[..., 1] > pieces[..., 0])).float()
            rows = pad([range(firsts[text], firsts[text + 1]) for text in owners], firsts[-1], device)[0].flatten()
            totals.index_add_(0, rows, (overlap @ states).flatten(0, 1))
            counts.index_add_(0, rows, overlap.sum(2).view(-1, 1))
        # Models differ a hundredfold in scale, so each vector is normalised, which also keeps it within fp16.
        means = torch.nn.functional.layer_norm(totals / counts.clamp_min(1), totals.shape[1:])
        return list(means[:-1].half().cpu().split(sizes))


def _padded_spans(rows: Sequence[Sequence[tuple[int, int]]], device: torch.device) -> Tensor:
    """[rows, longest, 2]. Padding is an empty span, which overlaps nothing."""
    return pad([list(chain.from_iterable(row)) for row in rows], 0, device)[0].unflatten(1, (-1, 2))
