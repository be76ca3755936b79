"""A test double of a language model: a real, tiny Llama that has whole replies as single tokens.

It starts by giving each of them equally often, and then ends its turn.
"""

import json

import tokenizers
import torch
import transformers
from harness import RELU_TASK, elementwise, submission, write_files

RIGHT = f"```python\n{submission()}```"
WRONG = f"```python\n{submission(elementwise('x[i]'))}```"
TASK = "level1/1_ReLU"
_CHAT = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


def write_model(folder, replies=(RIGHT, WRONG), context=4096):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(["<|end|>", "<|pad|>", "<|user|>", "<|assistant|>"])
    core.add_tokens(list(replies))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<|end|>", pad_token="<|pad|>", chat_template=_CHAT
    )
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(
            vocab_size=len(tokenizer),
            hidden_size=16,
            intermediate_size=16,
            num_hidden_layers=1,
            num_attention_heads=1,
            max_position_embeddings=context,
            bos_token_id=None,
            eos_token_id=tokenizer.eos_token_id,
        )
    )
    ids = tokenizer.convert_tokens_to_ids(list(replies))
    with torch.no_grad():
        inputs, outputs = model.model.embed_tokens.weight, model.lm_head.weight
        inputs[:, :2] = torch.tensor([1.0, 0.0])
        inputs[ids, :2] = torch.tensor([0.0, 1.0])
        outputs[ids, 0] = outputs[tokenizer.eos_token_id, 1] = 6.0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def write_data(folder, prompts=("Write ReLU.",), completion=RIGHT):
    """As `export` would, with prompts that are quick to read."""
    records = [{"task": TASK, "prompt": [{"role": "user", "content": text}]} for text in prompts]
    pairs = [r | {"completion": [{"role": "assistant", "content": completion}]} for r in records]
    write_files(folder / "tasks", RELU_TASK)
    for name, rows in {"rl_prompts.jsonl": records, "sft.jsonl": pairs}.items():
        write_files(folder, {name: "".join(json.dumps(row) + "\n" for row in rows)})


def likelihood(folder, reply, prompt="Write ReLU."):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    messages = [{"role": "user", "content": prompt}]
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    chances = model(torch.tensor([ids])).logits[0, -1].softmax(-1)
    return chances[tokenizer.convert_tokens_to_ids(reply)].item()


def weights(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()
