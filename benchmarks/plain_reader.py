"""The readers' equations in plain PyTorch, on the fast models' own weights: the tests' reference and the baseline.

fp32, packed LSTMs, every token spelled, and each feature vector built as the papers write it.
"""

import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from trainables.reader.mnemonic import MnemonicReader


def read(model, batch):
    """Log-probabilities of the start and of the end."""
    context, question = (texts._replace(lengths=texts.lengths.cpu()) for texts in (batch.context, batch.question))
    batch = batch._replace(context=context, question=question)
    return (mnemonic if isinstance(model, MnemonicReader) else bidaf)(model, batch)


def mnemonic(model, batch):
    c_len, q_len = batch.context.lengths, batch.question.lengths
    u = bilstm(model.encoder, embed(model, batch, batch.context), c_len)
    v = model.drop(bilstm(model.encoder, embed(model, batch, batch.question), q_len))
    c_mask, q_mask = mask_of(u, c_len), mask_of(v, q_len)
    aligned, e, b = [], None, None  # e is [question, context] and b is [context, context], as in the paper
    for block in model.blocks:
        u, past_e, past_b = block.drop(u), e, b
        e = block.to_question.columns(v).relu() @ block.to_question.rows(u).relu().mT
        if block.to_question.gamma is not None:
            overlap = softmax(past_e, c_mask[:, None], 2) @ softmax(past_b, c_mask[:, :, None], 1)
            e = e + block.to_question.gamma * overlap
        h = fusion(block.fuse_question, u, softmax(e, q_mask[:, :, None], 1).mT @ v)
        b = block.to_self.columns(h).relu() @ block.to_self.rows(h).relu().mT
        if block.to_self.gamma is not None:
            overlap = softmax(past_b, c_mask[:, None], 2) @ softmax(past_b, c_mask[:, :, None], 1)
            b = b + block.to_self.gamma * overlap
        b = b * (1 - torch.eye(b.shape[1], device=b.device))
        aligned.append(fusion(block.fuse_self, h, softmax(b, c_mask[:, :, None], 1).mT @ h))
        u = bilstm(block.collect, torch.cat(aligned, 2) if len(aligned) == 3 else aligned[-1], c_len)
    r, s = model.drop(u), softmax(model.summary(v), q_mask[:, :, None], 1).mT @ v

    def point(pointer, summary):
        return log_softmax(pointer.score(pointer.linear(features(r, summary.expand_as(r))).tanh()), c_mask)

    start = point(model.start, s)
    return start, point(model.end, fusion(model.fuse_start, s, start.exp()[:, None] @ r))


def bidaf(model, batch):
    def encode(texts):
        x = model.project[0](model.drop(embed(model, batch, texts)))
        for highway in model.project[1:]:
            gate = highway.gate(x).sigmoid()
            x = gate * highway.transform(x).relu() + (1 - gate) * x
        return model.drop(bilstm(model.encoder, x, texts.lengths))

    c, q, c_len = encode(batch.context), encode(batch.question), batch.context.lengths
    c_mask, q_mask = mask_of(c, c_len), mask_of(q, batch.question.lengths)
    of_c, of_q, of_product = model.similarity.weight[0].chunk(3)
    s = (c @ of_c)[:, :, None] + (q @ of_q)[:, None] + (c * of_product) @ q.mT
    to_question = softmax(s, q_mask[:, None], 2) @ q
    to_context = softmax(s.masked_fill(~q_mask[:, None], -1e30).amax(2), c_mask, 1)[:, None] @ c
    flow = torch.cat([c, to_question, c * to_question, c * to_context], 2)
    m = bilstm(model.modelling[1], bilstm(model.modelling[0], flow, c_len), c_len)
    start, end = model.from_flow(flow).chunk(2, 2)
    end = end + model.end(bilstm(model.before_end, m, c_len))
    return log_softmax(start + model.start(m), c_mask), log_softmax(end, c_mask)


def embed(model, batch, texts):
    parts, speller = [texts.vectors, texts.features], model.embedding.speller
    if speller is not None:
        spellings = batch.spellings[texts.words.flatten()]
        packed = pack_padded_sequence(speller.table(spellings), (spellings > 0).sum(1).cpu(), True, False)
        parts.insert(1, torch.cat(list(speller.gru(packed)[1]), 1).unflatten(0, texts.words.shape))
    return torch.cat(parts, 2)


def bilstm(layer, x, lengths):
    packed = pack_padded_sequence(layer.drop(x), lengths, batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(layer.lstm(packed)[0], batch_first=True, total_length=x.shape[1])[0]


def fusion(layer, x, y):
    new, gate = layer.linear(features(x, y)).chunk(2, -1)
    gate = gate.sigmoid()
    return gate * new.relu() + (1 - gate) * x


def features(x, y):
    return torch.cat([x, y, x * y, x - y], -1)


def mask_of(x, lengths):
    return (torch.arange(x.shape[1]) < lengths[:, None]).to(x.device)


def softmax(x, mask, dim):
    return x.masked_fill(~mask, -1e30).softmax(dim)


def log_softmax(x, mask):
    return x[..., 0].masked_fill(~mask, -1e30).log_softmax(1)
