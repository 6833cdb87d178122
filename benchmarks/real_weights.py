"""Multiplies two weight matrices of a public model with `layout gemm`, and compares the result with NumPy's.

usage: real_weights.py LAYOUT_COMMAND FOLDER DEVICE...

The weights are those of the first feed-forward layer of sentence-transformers/all-MiniLM-L6-v2 (Apache-2.0).
They are downloaded into FOLDER unless they are there already.
"""

import subprocess
import sys
from pathlib import Path
from typing import Literal

import numpy as np

NAMES = ["encoder.layer.0.intermediate.dense.weight", "encoder.layer.0.output.dense.weight"]
TYPES = [np.dtype(name) for name in ["float16", "float32", "float64"]]
# Of A and B: "C" is row-major, and "F" column-major.
ORDERS: list[list[Literal["C", "F"]]] = [["C", "C"], ["F", "C"], ["C", "F"]]


def weights(folder: Path) -> list[np.ndarray]:
    paths = [folder / f"{name}.npy" for name in NAMES]
    if not all(path.exists() for path in paths):
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file

        model = load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
        for name, path in zip(NAMES, paths):
            np.save(path, model[name])
    return [np.load(path) for path in paths]


def check(command: str, folder: Path, device: str, a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Returns the largest error as a fraction of its rounding bound, and the largest difference from NumPy's `a @ b`."""
    a_path, b_path, c_path = (folder / f"{name}.npy" for name in "ABC")
    np.save(a_path, a)
    np.save(b_path, b)
    subprocess.run(
        [command, "gemm", a_path, b_path, "-o", c_path, "--device", device], check=True, stdout=subprocess.DEVNULL
    )
    c = np.load(c_path)
    assert c.dtype == a.dtype and c.shape == (a.shape[0], b.shape[1])
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    exact, stored, summed = wide_a @ wide_b, np.finfo(c.dtype), np.finfo(np.promote_types(c.dtype, np.float32))
    rounding = float(stored.eps) / 2 * np.maximum(abs(exact), float(stored.tiny))
    bound = a.shape[1] * float(summed.eps) * (abs(wide_a) @ abs(wide_b)) + rounding
    return float(np.max(abs(c - exact) / bound)), float(np.max(abs(c.astype(np.float64) - a @ b)))


def main() -> None:
    command, folder, devices = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    folder.mkdir(parents=True, exist_ok=True)
    up, down = weights(folder)
    print("| Device | Type | Order of A, B | Largest error / bound | Largest difference from NumPy |")
    print("|---|---|---|---|---|")
    for device in devices:
        for dtype in TYPES:
            for orders in ORDERS:
                a, b = (np.asarray(matrix, dtype, order) for matrix, order in zip([down, up], orders))
                fraction, difference = check(command, folder, device, a, b)
                print(f"| {device} | {dtype} | {', '.join(orders)} | {fraction:.3f} | {difference:.1e} |")
                if not fraction <= 1:
                    sys.exit("the result is not within rounding")


if __name__ == "__main__":
    main()
