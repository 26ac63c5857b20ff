"""The embedded LLM writes what transformers' `generate` writes for each prompt alone."""

from itertools import cycle

import pytest
import torch
from transformers import AutoModelForCausalLM

from llmattack.inference import patches
from llmattack.llm import embedded
from llmattack.llm.backend import Request
from llmattack.llm.decoder import Decoder, joined
from llmattack.prompts.roles import Limits
from tests import tiny

CPU = torch.device("cpu")
START = "Give a word for "
PROMPTS = [START + "it", START + "a much longer one", START + "this", "Another start"]


def generated(model, prompt, limit, ends):
    ids = torch.tensor([prompt])
    options = {"do_sample": False, "max_new_tokens": limit, "eos_token_id": ends, "pad_token_id": 1}
    return model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0, len(prompt) :].tolist()


@pytest.mark.parametrize("kind", ["llama", "qwen2", "gpt2"])  # GPT-2's positions are absolute
@torch.inference_mode()
def test_a_padded_batch_after_a_shared_prefix(kind):
    model = tiny.model(kind, AutoModelForCausalLM)
    prefix, rows = [5, 6, 7, 8], [[9], [10, 11, 12, 13, 14], [15, 16, 17], [18, 19]]
    free = [generated(model, prefix + row, 10, None) for row in rows]
    ends = [free[0][1], free[2][4]]
    wanted = [generated(model, prefix + row, 10, ends) for row in rows]
    assert len(set(map(len, wanted))) > 1, "some rows should finish early"
    decoder = Decoder(model, CPU)
    primed = decoder.read(None, [prefix], len(prefix))
    for width in (5, 8):  # the second shows that the first left the prefix's state as it was
        halves = [(rows[:2], width), (rows[2:], 3)]
        (state,) = joined([decoder.read(primed.keep([0, 0]), *half) for half in halves])
        assert decoder.generate(state, 10, lambda _, tokens: tokens[-1] in ends) == wanted


@pytest.mark.parametrize("broken", [False, True])
def test_the_back_end_at_full_precision(broken, tmp_path, monkeypatch, caplog):
    if broken and not patches.has_onednn(CPU):
        pytest.skip("this patch is for x86")
    tokenizer = tiny.tokenizer("llama")
    tokenizer.chat_template = "{{ messages[0].content }} so"
    tokenizer.save_pretrained(tmp_path)
    tiny.model("llama", AutoModelForCausalLM).bfloat16().save_pretrained(tmp_path)
    stock = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    if broken:
        linear = patches._onednn_linear
        monkeypatch.setattr(patches, "_onednn_linear", lambda *arguments: linear(*arguments).flip(-1))
    backend = embedded.EmbeddedBackend(str(tmp_path), CPU, "full")
    assert ("failed its check" in caplog.text) == broken
    with torch.inference_mode():
        got = backend._decoder.read(None, [[5, 6, 7]], 4).logits
        torch.testing.assert_close(got, stock(torch.tensor([[5, 6, 7]])).logits[:, -1])
    # Prompts with different openings, and with none that fits, are written in one batch.
    openings = cycle([START, START.split()[0], "zebra"])
    asked = [Request([("user", each)], Limits(8), opening=next(openings)) for each in PROMPTS]
    replies = dict(backend.answer(asked, "text"))
    for row, prompt in enumerate(PROMPTS):
        wanted = generated(stock, tokenizer.encode(prompt + " so", add_special_tokens=False), 8, [2])
        assert replies[row].text == tokenizer.decode(wanted, skip_special_tokens=True)
    first = replies[0].text.split()[0]
    ((_, reply),) = backend.answer([Request([("user", PROMPTS[0])], Limits(3, (first,)))], "line")
    assert reply.completion_tokens <= 3 and reply.text.split()[:1] != [first]
    sampled = [Request([("user", PROMPTS[0])], Limits(8, temperature=1), seed=seed) for seed in (1, 2, 1)]
    one, other, again = (each.text for _, each in sorted(backend.answer(sampled, "text")))
    assert one == again != other
