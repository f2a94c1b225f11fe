from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import plain_reader
from trainables.reader.corpus import Corpus, length_buckets
from trainables.reader.dataset import by_word
from trainables.reader.embedding import Reading
from trainables.reader.fields import Params
from trainables.reader.generated import generate
from trainables.reader.preparation import question_table
from trainables.reader.reader import Reader, best_spans, build_model, span_nll
from trainables.reader.text import Tokenizer

MODELS = [
    {"model": "mnemonic"},
    {"model": "mnemonic", "reattention": False, "characters": 0},
    {"model": "bidaf"},
    {"model": "bidaf", "characters": 0},
]
ASKED = [
    replace(q, context=q.context + " Überraschungsei's 日本語." * n**2, question="And " * 4 * n + q.question)
    for n, q in enumerate(generate("x", 5))
]


def corpus_of(asked):
    texts = list(dict.fromkeys(text for q in asked for text in (q.context, q.question)))
    corpus = Corpus(Tokenizer()([{"text": text} for text in texts]))
    return corpus, corpus.questions(question_table(asked, {text: index for index, text in enumerate(texts)}))


def set_up(precision="fp32", **params):
    torch.manual_seed(0)
    params, (corpus, questions) = (
        Params(**{"hidden_size": 6, "characters": 4, "dropout": 0, **params}),
        corpus_of(ASKED),
    )
    corpus.vectors = by_word(torch.randn(len(corpus.vocabulary), 5))
    reader = Reader(corpus, params, precision, {})
    model = build_model(params, 5).to(reader.device)
    for weight in model.parameters():
        weight.data *= 3 if weight.ndim == 2 else 1  # so that attention is far from even
    return reader, model, lambda *rows: reader.batch(questions, np.array(rows or range(5)))


@pytest.mark.parametrize("params", MODELS)
def test_the_fast_path_equals_the_plain_one_in_output_and_gradients(params):
    _, model, batch = set_up(**params)
    results = []
    for reading in (model(batch()), Reading(*plain_reader.read(model, batch()), [])):
        gradients = torch.autograd.grad(span_nll(reading, batch().targets).sum(), list(model.parameters()))
        results.append([reading.start.exp(), reading.end.exp(), *gradients])
    torch.testing.assert_close(*results, atol=2e-4, rtol=2e-3)


@pytest.mark.parametrize("params", MODELS)
def test_an_output_depends_on_neither_batch_nor_padding(params):
    _, model, batch = set_up(**params)
    together = model(batch())
    for row in range(5):
        alone = model(batch(row))
        for own, shared in ((alone.start, together.start), (alone.end, together.end)):
            torch.testing.assert_close(own[0].exp(), shared[row, : own.shape[1]].exp(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("params", MODELS[::2])
def test_bf16_follows_fp32(params):
    losses = []
    for precision in ("fp32", "bf16"):
        reader, model, batch = set_up(precision, **params)
        losses.append(span_nll(reader.read(model, batch()), batch().targets).mean())
        losses[-1].backward()
    torch.testing.assert_close(*losses, atol=0, rtol=0.02)


def test_reattention_changes_the_output_and_gamma_learns():
    _, model, batch = set_up()
    gammas = [weight for name, weight in model.named_parameters() if name.endswith("gamma")]
    assert [gamma.item() for gamma in gammas] == [3.0] * 4
    before = model(batch())
    assert all(gradient.abs() > 0 for gradient in torch.autograd.grad(span_nll(before, batch().targets).sum(), gammas))
    for gamma in gammas:
        gamma.data.zero_()
    assert (model(batch()).start - before.start).abs()[before.start > -100].max() > 5e-5


def test_features_mark_shared_words_and_follow_their_switches():
    reader, _, batch = set_up()
    words, features = reader.corpus.words(0), batch(0).context.features[0]
    assert features[:, 0].nonzero().tolist() == [[0]]
    assert features[1 : len(words) + 1, 1].tolist() == [word in reader.corpus.words(1) for word in words]
    assert features[1 + words.index("."), 3].item() == pytest.approx(4 / len(words))
    assert not set_up(exact_match=False, term_frequency=False)[2](0).context.features[0, :, 1:].any()


def test_targets_quote_their_answers_from_the_original_text():
    corpus, questions = corpus_of(
        [replace(ASKED[0], context="It's  Zoë's\u00a0(big)  day.", answers=["Zoë's\u00a0(big)"], start=6)]
    )
    assert corpus.quote(0, *questions.targets[0]) == "Zoë's\u00a0(big)"


@given(st.integers(0, 1000), st.integers(2, 40))
def test_the_best_span_is_the_best_of_at_most_15_tokens(seed, length):
    start, end = torch.randn(2, 1, length, generator=torch.Generator().manual_seed(seed))
    spans = [(first, last) for first in range(1, length) for last in range(first, min(first + 15, length))]
    assert tuple(map(int, best_spans(Reading(start, end, []))[1:])) == max(
        spans, key=lambda s: start[0, s[0]] + end[0, s[1]]
    )


@given(st.lists(st.integers(1, 500), min_size=1, max_size=60), st.integers(1, 9))
def test_an_epoch_has_each_question_once(lengths, size):
    batches = length_buckets(np.array(lengths), np.arange(len(lengths)), size, 0)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths))) and max(map(len, batches)) <= size
