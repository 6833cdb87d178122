"""The Llama of transformers as a contestant, eager or compiled. `src/pytorch.rs` runs it."""

import json
import sys

import torch
import torch._inductor.config
from transformers import AutoModelForCausalLM, DynamicCache, StaticCache
from transformers.utils.logging import disable_progress_bar


class Contestant:
    def __init__(self, folder: str, is_compiled: bool, dtype: str, capacity: int) -> None:
        types = {"f32": torch.float32, "bf16": torch.bfloat16}
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=types[dtype], attn_implementation="sdpa")
        self.is_compiled = is_compiled
        self.forward = self.model.forward
        if is_compiled:
            # Freezing packs the weights once, and joins the products that share an input.
            torch._inductor.config.freezing = True
            torch._inductor.config.cpp_wrapper = True
            self.forward = torch.compile(self.forward, dynamic=False)
            # It also binds the compiled step to the tensors of one cache, so that cache serves every sequence.
            self.static_cache = StaticCache(config=self.model.config, max_cache_len=capacity)

    def predict(self, tokens: list[int]) -> int:
        output = self.forward(torch.tensor([tokens]), past_key_values=self.cache, logits_to_keep=1)
        self.logits = output.logits[0, -1]
        return int(self.logits.argmax())

    def prefill(self, prompt: list[int]) -> int:
        self.cache = DynamicCache(config=self.model.config)
        prediction = self.predict(prompt)
        if self.is_compiled:
            # Compiled decoding needs a cache of fixed size. Prefill is faster without one, for it then needs no mask.
            self.static_cache.reset()
            for number, layer in enumerate(self.cache.layers):
                self.static_cache.update(layer.keys, layer.values, number)
            self.cache = self.static_cache
        return prediction


def main() -> None:
    folder, mode, dtype, capacity, threads = sys.argv[1:]
    disable_progress_bar()
    torch.set_num_threads(int(threads))
    contestant = Contestant(folder, mode == "compiled", dtype, int(capacity))
    with torch.inference_mode(not contestant.is_compiled), torch.no_grad():
        for line in sys.stdin:
            reply: object = None
            match json.loads(line):
                case {"prefill": prompt}:
                    reply = contestant.prefill(prompt)
                case {"decode": tokens}:
                    reply = [contestant.predict([token]) for token in tokens]
                case {"logits": _}:
                    reply = contestant.logits.tolist()
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
