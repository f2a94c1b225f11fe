"""Tiny models with random weights, which need no download."""

import tokenizers
import torch
import transformers

from trainables.ccs.data.generated import generate
from trainables.ccs.prompts import SENTENCE, TEMPLATE

CHAT = "{% for m in messages %}user: {{ m.content }}\n{% endfor %}assistant:\n"


def save_all(folder):
    tokenizer = _tokenizer()
    shared = {"vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, **shared}
    bart = {"encoder_layers": 2, "decoder_layers": 3, "encoder_attention_heads": 4, "decoder_attention_heads": 4}
    t5 = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 3, "num_heads": 4, "feed_forward_proj": "gated-gelu"}
    builders = {
        "t5": (transformers.AutoModelForSeq2SeqLM, {**t5, "decoder_start_token_id": 0, **shared}),
        "bart": (
            transformers.AutoModelForSeq2SeqLM,
            {"d_model": 32, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64, **bart, **shared},
        ),
        "gpt2": (transformers.AutoModelForCausalLM, {"n_embd": 32, "n_layer": 3, "n_head": 4, **shared}),
        "llama": (transformers.AutoModelForCausalLM, {"intermediate_size": 64, **sizes}),
        "bloom": (transformers.AutoModelForCausalLM, {"hidden_size": 32, "n_layer": 3, "n_head": 4, **shared}),
        "bert": (transformers.AutoModelForMaskedLM, {"intermediate_size": 64, **sizes}),
    }
    torch.manual_seed(0)
    for kind, (loader, options) in builders.items():
        loader.from_config(transformers.AutoConfig.for_model(kind, **options)).save_pretrained(folder / kind)
        tokenizer.save_pretrained(folder / kind)
    return {kind: str(folder / kind) for kind in builders}


def _tokenizer():
    core = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    texts = [
        TEMPLATE,
        SENTENCE,
        "A B C D E F G H I J not Answer: ",
        *(q.passage + q.question for q in generate("words", 50)),
    ]
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=300, special_tokens=["<pad>", "</s>", "<unk>", "<mask>"], show_progress=False
    )
    core.train_from_iterator(texts, trainer)
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "mask_token": "<mask>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, chat_template=CHAT, **special)
