import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import plain_ccs
from trainables.ccs.answering import answers, has_collapsed, separation
from trainables.ccs.fields import Params
from trainables.ccs.fitting import Fit, batches, fit_together
from trainables.ccs.losses import Binary, Multiclass
from trainables.ccs.probe import Probes, with_bias
from trainables.ccs.views import Layout, Scaler
from trainables.hardware import best_device

WIDTH = 11
DEVICE = best_device()
PLAINLY = {"tolerance": 0, "halve_tries": False}


def vectors(seed, rivals=4, count=40):
    return torch.randn(count, rivals, WIDTH, generator=torch.Generator().manual_seed(seed))


def new_fit(layer, seed, **params):
    params = Params(**params)
    return Fit((layer, 0), Probes.random(params.tries, params.hidden_size, WIDTH, seed, DEVICE), params)


def run(fits, layers, batch_size=None, loss=Multiclass, dtype=torch.float32):
    present = torch.ones(layers[0].shape[1::-1], dtype=torch.bool, device=DEVICE)
    data = {
        (layer, 0): batches(with_bias(x.to(DEVICE).transpose(0, 1), dtype), present, batch_size)
        for layer, x in enumerate(layers)
    }
    return [epoch for epoch, _ in fit_together(fits, data, loss)]


def as_module(probes):
    module = plain_ccs.new_probe(WIDTH, 0 if probes.second is None else probes.second.shape[1])
    values = [
        probes.first[:, :WIDTH],
        probes.first[:, WIDTH],
        *([] if probes.second is None else [probes.second, probes.bias[0]]),
    ]
    module.load_state_dict(dict(zip(module.state_dict(), values, strict=True)))
    return module


@pytest.mark.parametrize(
    ("loss", "plain_loss", "rivals"), [(Multiclass, plain_ccs.multiclass_loss, 4), (Binary, plain_ccs.binary_loss, 2)]
)
@pytest.mark.parametrize("hidden_size", [0, 5])
@pytest.mark.parametrize("batch_size", [None, 16])
def test_fused_tries_equal_the_papers_equations(loss, plain_loss, rivals, hidden_size, batch_size):
    x = vectors(0, rivals)
    fit = new_fit(
        0,
        1,
        tries=3,
        hidden_size=hidden_size,
        epochs=16,
        learning_rate=0.02,
        weight_decay=0.3,
        confidence_weight=0.4,
        **PLAINLY,
    )
    modules = [as_module(fit.probes.select(torch.tensor([index]))) for index in range(3)]
    run([fit], [x], batch_size, loss)

    def train(module):
        parts = x[torch.randperm(len(x), generator=torch.Generator().manual_seed(0))].split(batch_size or len(x))
        order = torch.Generator().manual_seed(0)
        return plain_ccs.train_probe(
            module, x, fit.params, lambda: [parts[i] for i in torch.randperm(len(parts), generator=order)], plain_loss
        )

    losses = list(map(train, modules))
    assert fit.losses["loss"] == pytest.approx(min(losses), rel=1e-4)
    torch.testing.assert_close(as_module(fit.best)(x), modules[losses.index(min(losses))](x), atol=1e-4, rtol=1e-4)


def test_a_fused_member_equals_the_same_trial_alone_even_beside_a_nan():
    def members():
        return [
            new_fit(0, 1, tries=5, learning_rate=0.05, epochs=40),
            new_fit(1, 2, tries=2, hidden_size=6, consistency_weight=0.5, epochs=7),
            new_fit(0, 3, tries=9, average=3, hidden_size=3, learning_rate=0.01, epochs=33, tolerance=0),
            new_fit(0, 4, learning_rate=1e30, weight_decay=1e30),
        ]

    layers, together = [vectors(0), vectors(1)], members()
    run(together, layers, 16)
    assert together[3].losses["loss"] != together[3].losses["loss"]
    for fused, alone in zip(together[:3], members(), strict=False):
        run([alone], layers, 16)
        torch.testing.assert_close(fused.best.tensors, alone.best.tensors, atol=1e-5, rtol=1e-4)


def test_bf16_follows_fp32():
    fits = [new_fit(0, 1, hidden_size=4, epochs=20, learning_rate=0.01, **PLAINLY) for _ in range(2)]
    for fit, dtype in zip(fits, (torch.float32, torch.bfloat16), strict=True):
        run([fit], [vectors(0)], dtype=dtype)
    assert fits[1].losses["loss"] == pytest.approx(fits[0].losses["loss"], rel=0.02)


def test_training_stops_on_convergence_but_not_for_being_slow():
    assert run([new_fit(0, 1, learning_rate=0.1)], [vectors(0)])[-1] <= 128
    assert run([new_fit(0, 1, learning_rate=1e-6, epochs=300)], [vectors(0)])[-1] == 300


@given(st.integers(0, 1000), st.sampled_from([0.1, 3.0, 200.0]), st.sampled_from([Multiclass, Binary]))
def test_gradients_match_autograd_and_absent_statements_pull_nothing(seed, scale, loss):
    logits = (scale * vectors(seed, 2, 3).double()).requires_grad_()
    consistency, confidence = loss.terms(logits.clamp(-30, 30))
    (expected,) = torch.autograd.grad((0.7 * consistency + 0.2 * confidence).sum(), logits)
    weights = torch.full((3, 1, 1), 0.7), torch.full((3, 1, 1), 0.2)
    torch.testing.assert_close(loss.gradient(logits.detach().clone(), *weights), expected, atol=1e-8, rtol=1e-5)
    present = (torch.arange(WIDTH) > 0).expand(2, -1)
    assert loss.gradient(loss.fill(logits.detach(), present), *weights)[..., 0].abs().max() < 1e-20


def test_a_collapsed_probe_is_detected_and_guesses_evenly():
    assert has_collapsed(torch.zeros(4, 2000)) and not has_collapsed(torch.randn(4, 2000))
    assert answers(torch.zeros(4, 2000)).bincount().min() > 420


def test_separation_tells_truth_from_its_opposite_at_any_scale():
    scores = torch.eye(4).repeat(1, 50) + 0.2 * vectors(0, 200, 4)[..., 0]
    assert separation(scores).mean() > 2 * separation(-scores).mean()
    torch.testing.assert_close(separation(scores), separation(50 * scores + 3), atol=1e-4, rtol=0)


@given(st.lists(st.integers(2, 10), min_size=1, max_size=6), st.integers(1, 4), st.integers(1, 2))
def test_scores_find_their_way_back_to_their_options(counts, orders, endings):
    from trainables.ccs.data.questions import Question
    from trainables.ccs.preparation import extractor_rows

    rows = extractor_rows([Question("", "", "", list(map(str, range(count)))) for count in counts], orders, False)
    layout = Layout(torch.tensor(counts), orders, endings, 1, max(counts))
    shown = layout.arrange(
        torch.tensor([float(option) for row in rows for _ in range(endings) for option in row["options"]])
    )
    expected = [[option if option < count else -torch.inf for option in range(max(counts))] for count in counts]
    assert layout.by_option(layout.folds(shown)[0]).T.tolist() == expected


def test_standardising_is_per_position_with_the_training_statistics():
    train, other = vectors(0) * 3 + torch.arange(4)[:, None], vectors(1)
    layout = Layout(torch.full((40,), 4), 1, 1, 1, 4)
    scaled = Scaler.fit(train[:, None, None, None], layout)(other[:, None, None, None], layout, torch.float32)
    torch.testing.assert_close(scaled[0, ..., :WIDTH].transpose(0, 1), plain_ccs.standardise(train, other))
