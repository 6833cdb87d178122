"""Checks the example on the real model: its tokens against those of transformers, and its refusals of bad folders.

usage: check.py FOLDER PROGRAM [OPTION...]
"""

import codecs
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

# What is done to a file: some bytes are replaced once, a part is kept, or the file is removed.
Edit = tuple[bytes, bytes] | slice | None

# A file, its edit, and a part of the message.
DAMAGES: list[tuple[str, Edit, str]] = [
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
    ("model.safetensors", (b"\x80\x3d", b"\xff\xff"), "a NaN in model."),
    ("tokenizer.json", slice(100), "tokenizer.json: EOF"),
    ("tokenizer_config.json", (b'"chat_template"', b'"other"'), "missing field `chat_template`"),
]
TRUNCATION = b'"truncation": {"max_length": 4, "strategy": "LongestFirst", "stride": 0}'
HARMLESS: list[tuple[str, Edit]] = [
    ("config.json", (b"", codecs.BOM_UTF8)),
    ("tokenizer.json", (b"", codecs.BOM_UTF8)),
    ("tokenizer.json", (b'"truncation": null', TRUNCATION)),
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


def run_with(folder: Path, program: list[str], name: str, edit: Edit) -> subprocess.CompletedProcess[str]:
    """Asks a question of a copy of the folder in which one file is edited."""
    with tempfile.TemporaryDirectory() as copy:
        for file in folder.iterdir():
            if file.name != name:
                Path(copy, file.name).symlink_to(file.resolve())
        if edit is not None:
            data = (folder / name).read_bytes()
            Path(copy, name).write_bytes(data[edit] if isinstance(edit, slice) else data.replace(*edit, 1))
        command = [*program, "--tokens", "--max-tokens=2", copy, "Hello"]
        return subprocess.run(command, check=False, capture_output=True, text=True)


def check_folders(folder: Path, program: list[str]) -> None:
    for name, damage, cause in DAMAGES:
        result = run_with(folder, program, name, damage)
        if result.returncode != 1 or result.stdout or cause not in result.stderr:
            sys.exit(f"{name} with {damage} is not refused for {cause!r}: {result}")
        print(result.stderr, end="", flush=True)
    expected = run_with(folder, program, "config.json", slice(None)).stdout
    for name, edit in HARMLESS:
        result = run_with(folder, program, name, edit)
        if result.returncode != 0 or result.stdout != expected:
            sys.exit(f"{name} with {edit} does not give {expected}: {result}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    check_tokens(Path(sys.argv[1]), sys.argv[2:])
    check_folders(Path(sys.argv[1]), sys.argv[2:])
