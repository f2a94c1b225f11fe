"""Extraction from real RACE passages, against one pass per statement."""

from dataclasses import asdict

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import plain_ccs
from benchmarks.common import compare, seconds, show_share_of_peak
from raysearch.cache import Cache
from raysearch.settings import Settings
from trainables.batching import by_token_count, pad
from trainables.ccs.extraction.extractor import Extractor
from trainables.ccs.fields import Data
from trainables.ccs.preparation import QUESTIONS_PER_SHARD, extractor_rows, read_splits
from trainables.hardware import DTYPES, batch_tokens, resolve_precision
from trainables.hub import find_model

MODELS = ("google/flan-t5-small", "distilbert/distilgpt2", "distilbert/distilbert-base-uncased")
# The paper's way pads to 512, so every question takes it as long. A GPU gets a whole shard.
QUESTIONS, PAPERS_QUESTIONS = (QUESTIONS_PER_SHARD, 8) if torch.cuda.is_available() else (16, 2)


@torch.inference_mode()
def sorted_batches(net, sets):
    """What a careful user would write: no padding to speak of and no vocabulary head, but no shared work."""
    pairs = [(each.source, row) for each in sets for row in each.rows]
    for batch in by_token_count([len(source or row) for source, row in pairs], max(2048, batch_tokens(net.device))):
        ids, mask = pad([pairs[index][0] or pairs[index][1] for index in batch], 0, net.device)
        endings = (
            {"decoder_input_ids": pad([pairs[index][1] for index in batch], 0, net.device)[0]} if pairs[0][0] else {}
        )
        (net if endings else net.base_model)(input_ids=ids, attention_mask=mask, output_hidden_states=True, **endings)


def main():
    settings, precision = Settings.from_environment(), resolve_precision()
    questions = read_splits(Data(), Cache(settings.cache, settings.data))[0]["validation"]
    for name in MODELS:
        measure(name, precision, extractor_rows(questions[: 4 * QUESTIONS], 1, zero_shot=False))


def measure(name, precision, rows):
    ours = Extractor(
        name, None, precision, list(range(1, find_model(name, None).depth + 1)), asdict(Data().wording), 512
    )
    exact, quick = (
        type(ours.model.net).from_pretrained(name, dtype=dtype).to(ours.model.device)
        for dtype in (torch.float32, DTYPES[precision])
    )

    def papers_way(rows):
        for statements in (ours.prompter(row)[0] for row in rows):
            for row in statements.rows:
                plain_ccs.one_statement(exact, statements, row, pad_to=512)

    def timed(work, count):
        """Each round takes new questions, the same for all."""
        rounds = (rows[start : start + count] for start in range(QUESTIONS, len(rows), QUESTIONS))
        work(rows[: count if torch.cuda.is_available() else 1])
        return lambda: seconds(lambda: work(next(rounds))) / count

    contenders = {
        "the paper's way: fp32, one padded statement per pass": timed(papers_way, PAPERS_QUESTIONS),
        f"sorted {precision} batches, one pass per statement": timed(
            lambda own: sorted_batches(quick, [ours.prompter(row)[0] for row in own]), QUESTIONS
        ),
        "raysearch": timed(ours, QUESTIONS),
    }
    compare(f"Extraction from {name} ({ours.model.kind})", "question", contenders)
    with FlopCounterMode(display=False) as counter:
        ours(rows[:QUESTIONS])
    show_share_of_peak("raysearch", counter.get_total_flops(), seconds(lambda: ours(rows[:QUESTIONS])))
