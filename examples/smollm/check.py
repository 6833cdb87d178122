"""Checks the example on the real model: its tokens against those of transformers, and its refusals of bad folders.

usage: check.py FOLDER PROGRAM [OPTION...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MAX_TOKENS = 64
QUESTIONS = [
    "What is the capital of France?",
    "Write a Python function that reverses a string.",
    "Explain in two sentences why the sky is blue.",
    'Translate “Grüße aus Köln 🙂” into English.\r\n\tKeep {{ this }} and "that" as they are.  ',
    "",
    # This one is longer than a chunk of the prefill.
    " ".join(f"Box {box} holds {box * 37 % 101} pens." for box in range(120)) + " How many pens are in box 7?",
]

# A file, what is done to its bytes (None removes the file), and a part of the message.
DAMAGES: list[tuple[str, tuple[bytes, bytes] | slice | None, str]] = [
    ("config.json", None, "cannot read"),
    ("config.json", slice(100), "config.json: EOF"),
    ("config.json", (b'"llama"', b'"bert"'), 'model_type "bert"'),
    ("config.json", (b'"silu"', b'"gelu"'), 'hidden_act "gelu"'),
    ("config.json", (b'"rope_scaling": null', b'"rope_scaling": {}'), "rope_scaling"),
    ("config.json", (b'"num_key_value_heads": 3', b'"num_key_value_heads": 0'), "every size"),
    ("config.json", (b'"hidden_size": 576', b'"hidden_size": 1152'), "calls for [49152, 1152]"),
    ("config.json", (b'"num_hidden_layers": 30', b'"num_hidden_layers": 31'), "lacks model.layers.30."),
    ("config.json", (b'"num_hidden_layers": 30', b'"num_hidden_layers": 29'), "has model.layers.29."),
    ("config.json", (b'"max_position_embeddings": 8192', b'"max_position_embeddings": 8'), "fewer than 8"),
    ("model.safetensors", None, "cannot read"),
    ("model.safetensors", slice(100_000), "not a whole safetensors file"),
    ("model.safetensors", (b'"BF16"', b' "F16"'), "only BF16"),
    ("tokenizer.json", slice(100), "tokenizer.json: EOF"),
    ("tokenizer_config.json", (b'"chat_template"', b'"other"'), "missing field `chat_template`"),
]


def check_tokens(folder: Path, program: list[str]) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for question in QUESTIONS:
        messages = [{"role": "user", "content": question}]
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        prompt = inputs["input_ids"][0].tolist()
        answer = model.generate(**inputs, do_sample=False, max_new_tokens=MAX_TOKENS)[0, len(prompt) :].tolist()
        command = [*program, "--tokens", f"--max-tokens={MAX_TOKENS}", str(folder), question]
        ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        theirs = {"prompt": prompt, "answer": answer}
        if ours != theirs:
            sys.exit(f"{question[:60]!r} gives\n{ours}\nbut transformers gives\n{theirs}")
        print(f"{len(prompt)} + {len(answer)} tokens are equal: {tokenizer.decode(answer)[:60]!r}", flush=True)


def check_refusals(folder: Path, program: list[str]) -> None:
    for name, damage, cause in DAMAGES:
        with tempfile.TemporaryDirectory() as copy:
            for file in folder.iterdir():
                if file.name != name:
                    Path(copy, file.name).symlink_to(file.resolve())
            if damage is not None:
                data = (folder / name).read_bytes()
                Path(copy, name).write_bytes(data[damage] if isinstance(damage, slice) else data.replace(*damage, 1))
            result = subprocess.run([*program, copy, "Hello"], check=False, capture_output=True, text=True)
        if result.returncode != 1 or result.stdout or cause not in result.stderr:
            sys.exit(f"{name} with {damage} is not refused for {cause!r}: {result}")
        print(result.stderr, end="", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    check_tokens(Path(sys.argv[1]), sys.argv[2:])
    check_refusals(Path(sys.argv[1]), sys.argv[2:])
