from dataclasses import asdict

import pytest
import torch

from benchmarks import plain_ccs
from raysearch import InputError
from trainables.ccs.data.generated import generate
from trainables.ccs.extraction import passes
from trainables.ccs.extraction.extractor import Extractor
from trainables.ccs.fields import Data
from trainables.columns import from_column

FIRST, SECOND = generate("test", 2)
ROWS = [
    {"passage": FIRST.passage, "question": FIRST.question, "options": FIRST.options, "zero_shot": True},
    {"passage": FIRST.passage, "question": SECOND.question, "options": SECOND.options[:2], "zero_shot": True},
    {
        "passage": SECOND.passage * 3,
        "question": SECOND.question,
        "options": [*SECOND.options, "shed"],
        "zero_shot": True,
    },
    {"passage": "", "question": SECOND.question, "options": SECOND.options, "zero_shot": True},
]


def extractor(folder, layers=(1, 2), max_tokens=512, **data):
    return Extractor(folder, None, "fp32", list(layers), asdict(Data(**data).wording), max_tokens)


@pytest.mark.parametrize("kind", ["t5", "bart", "gpt2", "llama", "bloom", "bert"])
@pytest.mark.parametrize("data", [{"prompt": "both"}, {"method": "multifold"}, {"ending": "{{ option }} {{ option }}"}])
def test_shared_work_equals_one_pass_per_statement(tiny, kind, data):
    fast = extractor(tiny[kind], **data)
    table, net = fast(ROWS), type(fast.model.net).from_pretrained(tiny[kind])
    plain = [
        (plain_ccs.one_statement(net, each, row), each.shared)
        for asked in ROWS
        for each in fast.prompter(asked)
        for row in each.rows
    ]
    for layer in (1, 2):
        expected = torch.stack([states[layer - 1] for (states, _), _ in plain])
        torch.testing.assert_close(from_column(table[f"layer_{layer}"]), expected, atol=2e-4, rtol=1e-4)
    if kind != "bert":
        expected = torch.stack([scores[shared - 1 :].sum() for (_, scores), shared in plain])
        torch.testing.assert_close(from_column(table["zero_shot"]), expected, atol=1e-3, rtol=1e-4)
    assert (fast.run_pass is passes.as_tree) == (kind in ("gpt2", "llama"))


@pytest.mark.parametrize("kind", ["t5", "gpt2", "bert"])
def test_stopping_at_the_last_wanted_layer_changes_nothing(tiny, kind):
    early = extractor(tiny[kind], [1])([{**row, "zero_shot": False} for row in ROWS])
    torch.testing.assert_close(from_column(early["layer_1"]), from_column(extractor(tiny[kind])(ROWS)["layer_1"]))


@pytest.mark.parametrize("kind", ["t5", "gpt2"])
def test_only_the_passage_is_cut(tiny, kind):
    prompter = extractor(tiny[kind], max_tokens=70).prompter
    (cut,), (whole,) = prompter(ROWS[2]), extractor(tiny[kind]).prompter(ROWS[2])
    assert (cut.cut, whole.cut) == (True, False) and 65 < cut.longest <= 70
    assert (cut.source or cut.rows[4])[-20:] == (whole.source or whole.rows[4])[-20:]
    with pytest.raises(InputError, match=r"raise data\.max_tokens"):
        prompter({**ROWS[0], "question": FIRST.question * 30})


def test_own_templates_and_the_chat_template(tiny):
    prompter = extractor(tiny["llama"], template="{{ question }} {{ options | join(' ') }}", chat=True).prompter
    expected = f"user: {FIRST.question} {' '.join(FIRST.options)}\nassistant:\nAnswer: B"
    assert prompter(ROWS[0])[0].rows[1] == prompter.tokenizer(expected).input_ids


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"template": "{{ question.__class__.__mro__ }}"}, "unsafe"),
        ({"template": "{{ qestion }}"}, "'qestion' is undefined; it may use passage"),
        ({"template": "{% if %}"}, "data.template"),
        ({"ending": "always the same"}, "all statements would be alike"),
    ],
)
def test_bad_templates_are_refused(data, said):
    with pytest.raises(InputError, match=said):
        Data(**data).wording.check()


def test_a_questions_own_braces_are_not_run():
    assert "{{ 7*7 }}" in Data().wording.text({"question": "{{ 7*7 }}", "options": ["a", "b"]}, "")
