"""The reference for test_generate.py, which runs it with the Python that has transformers.

with_transformers.py FOLDER [FAMILY SOURCE] < TEXTS

It prints the ids of each text's chat turn and of the greedy answer. With a family, it first fills
the folder with a small random model that has the source's tokens and the family's tokenizer rules.
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

NEW_TOKENS = 12
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_TEMPLATE = (
    "{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}"
    "<|eot_id|>{% endfor %}<|start_header_id|>assistant<|end_header_id|>{{ '\n\n' }}"
)
LLAMA3_ROTARY = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def make(folder, family, source):
    is_llama = family == "llama"
    tokenizer = Tokenizer.from_file(f"{source}/tokenizer.json")
    digits = r"\p{N}{1,3}" if is_llama else r"\p{N}"
    words = pre_tokenizers.Split(Regex(PATTERN.replace("DIGITS", digits)), "isolated")
    letters = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, letters])
    settings = json.loads(Path(source, "tokenizer_config.json").read_text())
    if is_llama:
        tokenizer.add_special_tokens(["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"])
        tokenizer.model.ignore_merges = True
    else:
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.add_tokens(["<think>"])
    template = LLAMA3_TEMPLATE if is_llama else settings["chat_template"]
    wrapped = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, chat_template=template
    )
    wrapped.save_pretrained(folder)

    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=49160,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=32 if family == "qwen3" else 16,
        max_position_embeddings=512,
        bos_token_id=1,
        eos_token_id=2,
        rope_parameters={"rope_theta": 5000.0}
        | (LLAMA3_ROTARY if is_llama else {"rope_type": "default"}),
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    # Biases of zero and norms of one would hide their own absence.
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)


def main():
    folder = sys.argv[1]
    if sys.argv[2:]:
        make(*sys.argv[1:])
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    answers = []
    for text in json.load(sys.stdin):
        turn = [{"role": "user", "content": text}]
        ids = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt")
        prompt = ids["input_ids"][0].tolist()
        whole = model.generate(**ids, max_new_tokens=NEW_TOKENS, do_sample=False)[0].tolist()
        answer = [token for token in whole[len(prompt) :] if token != model.config.eos_token_id]
        answers.append({"ids": [prompt, answer], "text": tokenizer.decode(answer)})
    print(json.dumps(answers))


if __name__ == "__main__":
    main()
