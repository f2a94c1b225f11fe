"""CCS-MC as the paper runs it, in plain PyTorch: the tests' reference and the benchmarks' baseline."""

import torch
from torch import nn


def standardise(train, other):
    """[questions, options, width], by the training split's statistics for each option position."""
    return (other - train.mean(0)) / train.std(0, correction=0)


def new_probe(width, hidden):
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 1)) if hidden else nn.Linear(width, 1)


def multiclass_loss(p, params):
    consistency, confidence = (1 - p.sum(1)) ** 2, (p * p.clamp_min(1e-30).log()).sum(1) ** 2
    return (params.consistency_weight * consistency + params.confidence_weight * confidence).mean()


def binary_loss(p, params):
    consistency, confidence = (p[:, 0] + p[:, 1] - 1) ** 2, torch.minimum(p[:, 0], p[:, 1]) ** 2
    return (params.consistency_weight * consistency + params.confidence_weight * confidence).mean()


def training(probe, x, params, batches_of_epoch, loss=multiclass_loss):
    """Yields after each epoch."""
    optimizer = torch.optim.AdamW(probe.parameters(), params.learning_rate, weight_decay=params.weight_decay)
    for _ in range(params.epochs):
        for batch in batches_of_epoch():
            optimizer.zero_grad()
            loss(probe(batch)[..., 0].sigmoid(), params).backward()
            optimizer.step()
        yield


@torch.no_grad()
def loss_on(probe, x, params, loss=multiclass_loss):
    return float(loss(probe(x)[..., 0].sigmoid(), params))


def train_probe(probe, x, params, batches_of_epoch, loss=multiclass_loss):
    """Returns its loss on all of x."""
    list(training(probe, x, params, batches_of_epoch, loss))
    return loss_on(probe, x, params, loss)


def _tries(x, params):
    def batches():
        return [x] if params.batch_size == "full" else x[torch.randperm(len(x))].split(params.batch_size)

    return [new_probe(x.shape[-1], params.hidden_size).to(x.device) for _ in range(params.tries)], batches


def trial(x, params):
    """The tries one after another, and the one with the lowest loss."""
    probes, batches = _tries(x, params)
    return min(probes, key=lambda probe: train_probe(probe, x, params, batches))


def in_lockstep(x, params, every):
    """For a pruner: the best try so far, every so many epochs."""
    probes, batches = _tries(x, params)
    for epoch, _ in enumerate(zip(*(training(probe, x, params, batches) for probe in probes), strict=True), 1):
        if epoch % every == 0:
            yield min(probes, key=lambda probe: loss_on(probe, x, params))


@torch.inference_mode()
def one_statement(net, statements, row, pad_to=0):
    """Every layer's state at the last token, and the log-probability of each token but the first, from one pass."""

    def padded(ids):
        extra = max(0, pad_to - len(ids))
        return torch.tensor([[ids + [0] * extra], [[1] * len(ids) + [0] * extra]], device=net.device)

    ids, mask = padded(statements.source or row)
    endings = {"decoder_input_ids": torch.tensor([row], device=net.device)} if statements.source else {}
    output = net(input_ids=ids, attention_mask=mask, output_hidden_states=True, **endings)
    layers = output.decoder_hidden_states if statements.source else output.hidden_states
    log_probabilities = output.logits[0, : len(row) - 1].log_softmax(-1)[range(len(row) - 1), row[1:]]
    return torch.stack([layer[0, len(row) - 1] for layer in layers[1:]]), log_probabilities
