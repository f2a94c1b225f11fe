"""A frozen transformer's activations, one vector for each word of a text."""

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
        words = [torch.tensor(spans_of(text)).view(-1, 2) for text in texts]
        totals = [torch.zeros(len(own), self.net.config.hidden_size) for own in words]
        counts = [torch.zeros(len(own), 1) for own in words]
        for batch in by_token_count([len(ids) for ids in windows.input_ids], batch_tokens(self.net.device)):
            ids, mask = pad([windows.input_ids[i] for i in batch], self.tokenizer.pad_token_id or 0, self.net.device)
            states = self.net(input_ids=ids, attention_mask=mask).last_hidden_state.float().cpu()
            for index, state in zip(batch, states, strict=True):
                text, pieces = windows.overflow_to_sample_mapping[index], torch.tensor(windows.offset_mapping[index])
                overlap = ((words[text][:, :1] < pieces[:, 1]) & (words[text][:, 1:] > pieces[:, 0])).float()
                totals[text] += overlap @ state[: len(pieces)]
                counts[text] += overlap.sum(1, True)
        # Models differ a hundredfold in scale, so each vector is normalised, which also keeps it within fp16.
        means = (total / count.clamp_min(1) for total, count in zip(totals, counts, strict=True))
        return [torch.nn.functional.layer_norm(mean, mean.shape[1:]).half() for mean in means]
