//! The files that people give in place of a `.npy` file: what each is called, and how to convert it.

use std::path::Path;

pub(super) struct Format {
    pub(super) name: &'static str,
    /// How to get a `.npy` file from it. It names a file that is unlikely to be the other operand.
    pub(super) advice: &'static str,
    /// In lower case. They count only for a file whose first bytes are those of no format.
    extensions: &'static [&'static str],
    /// Whether a file that starts with these bytes has the format.
    is_start: fn(&[u8]) -> bool,
}

const ZIP: &[u8] = b"PK\x03\x04";

/// A format comes before any other that it is a kind of.
const FORMATS: &[Format] = &[
    Format {
        name: "a PyTorch checkpoint (.pt)",
        advice: "save one tensor with `numpy.save(\"converted.npy\", tensor.float().numpy(force=True))`",
        extensions: &["pt", "pth", "ckpt"],
        is_start: |start| start.starts_with(ZIP) && contains(start, b"/data.pkl"),
    },
    Format {
        name: "a SciPy sparse matrix (.npz)",
        advice: "use `numpy.save(\"converted.npy\", scipy.sparse.load_npz(file).toarray())`",
        extensions: &[],
        is_start: |start| start.starts_with(ZIP) && contains(start, b"format.npy"),
    },
    Format {
        name: "a NumPy archive (.npz)",
        advice: "`unzip` it, which gives a .npy file for each array",
        extensions: &["npz"],
        is_start: |start| start.starts_with(ZIP) && contains(start, b".npy"),
    },
    Format {
        name: "an Excel workbook (.xlsx)",
        advice: "use `numpy.save(\"converted.npy\", pandas.read_excel(file, header=None).to_numpy(float))`",
        extensions: &["xlsx", "xls"],
        is_start: |start| start.starts_with(ZIP) && contains(start, b"xl/"),
    },
    Format { name: "a zip archive", advice: "`unzip` it", extensions: &[], is_start: |start| start.starts_with(ZIP) },
    Format {
        name: "a safetensors file",
        advice: "use `numpy.save(\"converted.npy\", safetensors.numpy.load_file(file)[name])`, \
                 after `import safetensors.numpy` and, for bfloat16, `import ml_dtypes`",
        extensions: &["safetensors"],
        // The length of a JSON object, in 64 bits, and then that object.
        is_start: |start| start.get(4..10) == Some(b"\0\0\0\0{\""),
    },
    Format {
        name: "a GGUF model",
        advice: "read one tensor with `gguf.GGUFReader`, and save it with `numpy.save`",
        extensions: &["gguf"],
        is_start: |start| start.starts_with(b"GGUF"),
    },
    Format {
        name: "an ONNX model",
        advice: "read one tensor with `onnx.numpy_helper.to_array`, and save it with `numpy.save`",
        extensions: &["onnx"],
        is_start: |_| false,
    },
    Format {
        name: "a MATLAB file (.mat)",
        advice: "use `numpy.save(\"converted.npy\", scipy.io.loadmat(file)[name])`, or h5py for version 7.3",
        extensions: &["mat"],
        is_start: |start| start.starts_with(b"MATLAB "),
    },
    Format {
        name: "an HDF5 file",
        advice: "use `numpy.save(\"converted.npy\", h5py.File(file)[name][:])`",
        extensions: &["h5", "hdf5"],
        is_start: |start| start.starts_with(b"\x89HDF"),
    },
    Format {
        name: "a Parquet table",
        advice: "use `numpy.save(\"converted.npy\", pandas.read_parquet(file).to_numpy(float))`",
        extensions: &["parquet"],
        is_start: |start| start.starts_with(b"PAR1"),
    },
    Format {
        name: "an Arrow or Feather table",
        advice: "use `numpy.save(\"converted.npy\", pandas.read_feather(file).to_numpy(float))`",
        extensions: &["arrow", "feather"],
        is_start: |start| start.starts_with(b"ARROW1"),
    },
    Format {
        name: "a Matrix Market file (.mtx)",
        advice: "read it with `scipy.io.mmread`, and save a dense array with `numpy.save`",
        extensions: &["mtx"],
        is_start: |start| start.starts_with(b"%%MatrixMarket"),
    },
    Format {
        name: "a Python pickle",
        advice: "load it in Python, and save the array with `numpy.save`",
        extensions: &["pkl", "pickle", "joblib"],
        // The opcode PROTO, and a protocol that has it.
        is_start: |start| matches!(start, [0x80, 2..=5, ..]),
    },
    Format {
        name: "compressed with gzip",
        advice: "`gunzip` it",
        extensions: &[],
        is_start: |start| start.starts_with(b"\x1f\x8b"),
    },
    Format {
        name: "compressed with Zstandard",
        advice: "`unzstd` it",
        extensions: &[],
        is_start: |start| start.starts_with(b"\x28\xb5\x2f\xfd"),
    },
    Format {
        name: "compressed with xz",
        advice: "`unxz` it",
        extensions: &[],
        is_start: |start| start.starts_with(b"\xfd7zXZ"),
    },
    Format {
        name: "compressed with bzip2",
        advice: "`bunzip2` it",
        extensions: &[],
        is_start: |start| start.starts_with(b"BZh"),
    },
    Format {
        name: "a Git LFS pointer, without its data",
        advice: "run `git lfs pull`",
        extensions: &[],
        is_start: |start| start.starts_with(b"version https://git-lfs"),
    },
    Format {
        name: "CSV text (.csv)",
        advice: "use `numpy.save(\"converted.npy\", numpy.loadtxt(file, delimiter=\",\", ndmin=2, encoding=\"utf-8-sig\"))`, \
                 with `skiprows=1` if the columns have names",
        extensions: &["csv"],
        is_start: |start| is_table(start) && start.contains(&b','),
    },
    Format {
        name: "a table in text (.tsv or .txt)",
        advice: "use `numpy.save(\"converted.npy\", numpy.loadtxt(file, ndmin=2, encoding=\"utf-8-sig\"))`, \
                 with `skiprows=1` if the columns have names",
        extensions: &["tsv", "txt"],
        is_start: is_table,
    },
    Format {
        name: "JSON text (.json)",
        advice: "use `numpy.save(\"converted.npy\", numpy.array(json.load(open(file)), float))`",
        extensions: &["json"],
        is_start: |start| start.starts_with(b"[[") && start.is_ascii() && start.contains(&b','),
    },
    Format {
        name: "raw data without a type or a shape",
        advice: "use `numpy.save(\"converted.npy\", numpy.fromfile(file, dtype).reshape(rows, columns))`",
        extensions: &["bin", "raw", "dat"],
        is_start: |_| false,
    },
];

fn contains(bytes: &[u8], wanted: &[u8]) -> bool {
    bytes.windows(wanted.len()).any(|window| window == wanted)
}

/// Whether there are only numbers and what separates them.
fn is_table(start: &[u8]) -> bool {
    let belongs = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_whitespace() || b"+-.eE,".contains(byte);
    start.iter().all(belongs) && start.iter().any(u8::is_ascii_digit)
}

impl Format {
    /// The format of a file, from its first bytes or else from its name.
    pub(super) fn of_file(path: &Path, start: &[u8]) -> Option<&'static Self> {
        FORMATS.iter().find(|format| (format.is_start)(start)).or_else(|| Self::of_name(path))
    }

    pub(super) fn of_name(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        FORMATS.iter().find(|format| format.extensions.contains(&extension.as_str()))
    }
}
