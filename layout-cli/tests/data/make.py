"""Writes the other files in this folder."""

from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

a, b = np.arange(6).reshape(2, 3), np.arange(12).reshape(3, 4)
FILES: dict[str, np.ndarray] = {
    "a_f16": a.astype("f2"),
    "a_f32_fortran": a.astype("f4", order="F"),
    "a_f64": a.astype("f8"),
    "b_f16_fortran": b.astype("f2", order="F"),
    "b_f32": b.astype("f4"),
    "b_f64_big_endian": b.astype(">f8"),
    "a_bf16": a.astype(ml_dtypes.bfloat16),
    "b_bf16_fortran": b.astype(ml_dtypes.bfloat16, order="F"),
    "c_bf16": (a @ b).astype(ml_dtypes.bfloat16),
    "c_f32": (a @ b).astype("f4"),
    "e4m3": b.astype(ml_dtypes.float8_e4m3fn),
    "e5m2": b.astype(ml_dtypes.float8_e5m2),
    "records": np.zeros((3, 4), [("x", "f4"), ("y", "f4")]),
    "no_columns": np.zeros((2, 0), "f4"),
    "no_rows": np.zeros((0, 3), "f4"),
    "integers": b.astype("<i8"),
    "vector": np.zeros(3, "f4"),
}

folder = Path(__file__).parent
for name, array in FILES.items():
    np.save(folder / f"{name}.npy", array)
(folder / "cut_short.npy").write_bytes((folder / "a_f32_fortran.npy").read_bytes()[:-1])
np.savez(folder / "b.npz", b=b.astype("f4"))
np.savetxt(folder / "b.csv", b, delimiter=",", fmt="%g")
save_file({"b": b.astype("f4")}, folder / "b.safetensors")
