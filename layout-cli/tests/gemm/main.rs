//! `layout gemm`, run as a user runs it. NumPy wrote the files in `data/`; `data/make.py` says how.

#[cfg(target_os = "linux")]
mod system;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use layout_gemm::f16;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");

fn data(name: &str) -> Vec<u8> {
    fs::read(Path::new(DATA).join(name)).unwrap()
}

fn gemm(arguments: &[&str], output: Option<&Path>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    command.current_dir(DATA).arg("gemm").args(arguments);
    command.args(output.iter().flat_map(|path| [Path::new("-o"), path])).output().unwrap()
}

fn product<T: npyz::Deserialize + Into<f64>>(arguments: &[&str]) -> (Vec<u64>, Vec<f64>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("C.npy");
    let output = gemm(arguments, Some(&path));
    assert!(output.status.success(), "{output:?}");
    let file = npyz::NpyFile::new(fs::File::open(path).unwrap()).unwrap();
    (file.shape().into(), file.into_vec::<T>().unwrap().into_iter().map(T::into).collect())
}

fn expected() -> (Vec<u64>, Vec<f64>) {
    (vec![2, 4], vec![20.0, 23.0, 26.0, 29.0, 56.0, 68.0, 80.0, 92.0])
}

fn every_type_and_order_multiplies(device: &str) {
    assert_eq!(product::<f16>(&["a_f16.npy", "b_f16_fortran.npy", "--device", device]), expected());
    assert_eq!(product::<f32>(&["a_f32_fortran.npy", "b_f32.npy", "--device", device]), expected());
    assert_eq!(product::<f64>(&["a_f64.npy", "b_f64_big_endian.npy", "--device", device]), expected());
    assert_eq!(product::<f32>(&["no_columns.npy", "no_rows.npy", "--device", device]), (vec![2, 3], vec![0.0; 6]));
    // These are compared with what `numpy.save` wrote, byte for byte.
    let printed = |a: &str, b: &str| gemm(&[a, b, "--device", device, "-o", "-"], None).stdout;
    assert_eq!(printed("a_bf16.npy", "b_bf16_fortran.npy"), data("c_bf16.npy"));
    assert_eq!(printed("a_f32_fortran.npy", "b_f32.npy"), data("c_f32.npy"));
}

#[test]
fn the_cpu_multiplies_files() {
    every_type_and_order_multiplies("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_multiplies_files_and_the_built_in_pair() {
    every_type_and_order_multiplies("cuda");
    assert!(String::from_utf8(gemm(&["--device", "cuda"], None).stdout).unwrap().contains("rows are exact"));
}

#[test]
fn a_refusal_names_the_cause_and_leaves_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("C.npy");
    fs::write(&path, "earlier").unwrap();
    for (arguments, message) in [
        (&["b_f32.npy", "a_f32_fortran.npy"][..], "b_f32.npy is 3x4 and a_f32_fortran.npy is 2x3"),
        (&["a_f16.npy", "b_f32.npy"], "a_f16.npy is float16 and b_f32.npy is float32"),
        (&["a_f64.npy", "integers.npy"], "cannot read integers.npy: its type is '<i8' (int64)"),
        (&["vector.npy", "b_f32.npy"], "cannot read vector.npy: its shape is [3]"),
        (&["cut_short.npy", "b_f32.npy"], "cannot read cut_short.npy: it is cut short"),
        (&["make.py", "b_f32.npy"], "cannot read make.py: it is not a .npy file"),
        (&["a_f16.npy", "b_bf16_fortran.npy"], "a_f16.npy is float16 and b_bf16_fortran.npy is bfloat16"),
        (&["a_bf16.npy", "b_f32.npy"], "`numpy.load(file).view(ml_dtypes.bfloat16)`"),
        (&["a_f16.npy", "e4m3.npy"], "`astype` before saving it"),
        (&["a_f16.npy", "e5m2.npy"], "such as float8"),
        (&["a_f16.npy", "records.npy"], "its elements are records"),
        (&["a_f16.npy", "b.npz"], "it is a NumPy archive (.npz), and only .npy files are read\nhelp: `unzip` it"),
        (&["a_f16.npy", "b.safetensors"], "it is a safetensors file"),
        (&["a_f16.npy", "b.safetensors"], "after `import safetensors.numpy`"),
        (&["a_f16.npy", "b.csv"], "it is CSV text"),
        (&["a_f16.npy", "b.csv"], r#"save("converted.npy", numpy.loadtxt(file, delimiter=",", ndmin=2, encoding="#),
        (&[".", "b_f32.npy"], "cannot read .: it is a folder"),
        (&["-", "b_f32.npy"], "cannot read standard input: it is empty"),
        (&["-", "-"], "only one of the matrices"),
        (&["absent.npy", "b_f32.npy"], "cannot read absent.npy"),
    ] {
        let output = gemm(arguments, Some(&path));
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && error.contains(message), "{error}");
        assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"earlier".into(), 1));
    }
}

/// The start of a file of version 1 whose header is `text`.
fn header(text: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

#[test]
fn a_format_is_named_by_its_bytes_or_else_by_its_extension() {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes, message) in [
        ("b.npy", data("b.npz"), "a NumPy archive"),
        ("b.npy", data("b.safetensors"), "a safetensors file"),
        ("b.npy", data("b.csv"), "CSV text"),
        ("b.CSV", "\u{feff}x,y\r\n1,2\r\n".into(), "CSV text"),
        ("b", b"1.0e+00\t2\n".into(), "a table in text"),
        ("b", b"[[1, 2]]".into(), "JSON text"),
        ("b.bin", b"PK\x03\x04\0\0model/data.pkl".into(), "a PyTorch checkpoint"),
        ("b", b"\x80\x04\x95".into(), "a Python pickle"),
        ("b", b"GGUF\x03".into(), "a GGUF model"),
        ("b", b"\x89HDF\r\n".into(), "an HDF5 file"),
        ("b", b"MATLAB 5.0 MAT-file".into(), "a MATLAB file"),
        ("b", b"%%MatrixMarket matrix".into(), "a Matrix Market file"),
        ("b.npy.gz", b"\x1f\x8b\x08".into(), "compressed with gzip"),
        ("b.npy", b"version https://git-lfs.github.com/spec/v1".into(), "a Git LFS pointer"),
        ("b.bin", 1.0_f32.to_le_bytes().into(), "raw data"),
        ("b.npy", vec![], "it is empty"),
        ("b.npy", data("b_f32.npy")[..7].into(), "cut short in its header"),
        ("b.npy", data("b_f32.npy")[..50].into(), "cut short in its header"),
        ("b.npy", [b"\x93NUMPY\x02\0\xff\xff\xff\xff", &[b' '; 20_000][..]].concat(), "takes 4294967295 bytes"),
        ("b.npy", header(&"(".repeat(5000)), "records"),
        ("b.npy", header("{'descr': '<M8[s]', 'fortran_order': False, 'shape': (3, 4), }\n"), "'<M8[s]' (times)"),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        let output = gemm(&["a_f16.npy", path.to_str().unwrap(), "-o", "-"], None);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && output.stdout.is_empty() && error.contains(message), "{error}");
    }
}

#[test]
fn an_output_that_is_named_as_another_format_gets_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let output = gemm(&["a_f32_fortran.npy", "b_f32.npy"], Some(&folder.path().join("C.csv")));
    assert!(output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().contains("C.csv is a .npy file, and not CSV text"));
}

#[test]
fn without_a_gpu_the_error_says_what_is_missing() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    let output = command.args(["gemm", "--device", "cuda"]).env("CUDA_VISIBLE_DEVICES", "-1").output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && (error.contains("install it") || error.contains("there is no GPU 0")),
        "{error}"
    );
}

#[test]
fn files_without_an_output_are_misuse() {
    assert_eq!(
        [&["a_f16.npy"][..], &["a_f16.npy", "b_f32.npy"], &["-o", "C.npy"]]
            .map(|arguments| gemm(arguments, None).status.code()),
        [Some(2); 3]
    );
}

#[test]
fn the_built_in_product_is_verified() {
    let printed = String::from_utf8(gemm(&[], None).stdout).unwrap();
    assert!(
        ["register tile (MR,NR)", "verified: 1024 rows are exact", "GFLOP/s"].iter().all(|part| printed.contains(part)),
        "{printed}"
    );
}
