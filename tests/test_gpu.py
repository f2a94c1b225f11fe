"""The paths that only a GPU takes. The other tests of the numerics use a GPU too, if there is one."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from benchmarks import plain_reader
from tests.reader.test_models import ASKED, corpus_of
from tests.support.running import ROOT
from trainables.reader import recurrent
from trainables.reader.fields import Params
from trainables.reader.learner import Learner
from trainables.reader.reader import Reader
from trainables.replay import Replays

on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def check_kernel(hidden, device, dtype, tolerance):
    from trainables.reader.lstm_kernel import bilstm

    torch.manual_seed(hidden)
    layer, lengths = recurrent.BiLSTM(7, hidden, 0).to(device), torch.tensor([9, 1, *range(2, 10), *range(9, 1, -1)])
    x, pull = torch.randn(18, 9, 7, device=device, requires_grad=True), torch.randn(18, 9, 2 * hidden, device=device)
    fast, plain = (
        [states, *torch.autograd.grad((states * pull).sum(), [x, *layer.parameters()])]
        for states in (bilstm(layer.lstm, x.to(dtype), lengths.to(device)), plain_reader.bilstm(layer, x, lengths))
    )
    assert max((own - true).norm() / true.norm() for own, true in zip(fast, plain, strict=True)) < tolerance


def test_the_lstm_kernel_in_tritons_interpreter():
    pytest.importorskip("triton")
    code = "import torch; from tests.test_gpu import check_kernel; check_kernel(12, 'cpu', torch.float32, 1e-5)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


@on_gpu
@pytest.mark.parametrize("hidden", [6, 100])
def test_the_lstm_kernel_equals_a_packed_lstm(hidden):
    check_kernel(hidden, "cuda", torch.bfloat16, 0.015)
    assert recurrent.kernel_works(hidden)


@on_gpu
@pytest.mark.filterwarnings("ignore:using cuDNN")
@pytest.mark.parametrize("fault", [lambda states: states.flip(1), lambda states: states.no_such_thing])
def test_a_kernel_that_is_wrong_or_does_not_run_gives_way(monkeypatch, fault):
    from trainables.reader import lstm_kernel

    right = lstm_kernel.bilstm
    monkeypatch.setattr(lstm_kernel, "bilstm", lambda *arguments: fault(right(*arguments)))
    assert not recurrent.kernel_works.__wrapped__(6)


@on_gpu
@pytest.mark.parametrize("precision", ["bf16", "fp32"])
@pytest.mark.parametrize(("model", "hidden"), [("mnemonic", 6), ("bidaf", 6), ("mnemonic", 130)])
def test_replayed_steps_equal_plain_ones(model, hidden, precision):
    params, (corpus, questions) = Params(model=model, hidden_size=hidden, characters=4), corpus_of(ASKED)
    reader, outcomes = Reader(corpus, params, precision, {}), []
    for plain_runs in (1, 100):
        learner = Learner(reader, params, seed=0, steps=20)
        learner._replays = Replays(reader.device, plain_runs)
        losses = [learner.learn(reader.batch(questions, np.array(rows))) for rows in [[0, 1], [3, 4], [1, 0]] * 4]
        assert bool(learner._replays._recordings) == (plain_runs == 1)
        outcomes.append([losses, learner.state()])
    torch.testing.assert_close(*outcomes)
