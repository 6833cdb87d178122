//! A folder of mock libraries, and a process that has only those.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

pub(super) const DRIVER_SOURCE: &str = include_str!("driver.c");
pub(super) const NVRTC_SOURCE: &str = include_str!("nvrtc.c");

/// The loader stops at an empty file, so these hide any real library.
const HIDDEN: [&str; 7] = [
    "libcuda.so",
    "libcuda.so.1",
    "libnvrtc.so",
    "libnvrtc.so.11.2",
    "libnvrtc.so.12",
    "libnvrtc.so.13",
    "libnvrtc.so.14",
];

pub(super) struct Machine {
    folder: TempDir,
}

impl Machine {
    pub(super) fn without_cuda() -> Self {
        let folder = tempfile::tempdir().unwrap();
        HIDDEN.iter().for_each(|file| fs::write(folder.path().join(file), "").unwrap());
        Self { folder }
    }

    /// With a driver for this version of CUDA, a GPU of this capability, and no NVRTC.
    pub(super) fn new([major, minor]: [u32; 2], capability: u32, macros: &[&str]) -> Self {
        let numbers = [format!("VERSION={}", 1000 * major + 10 * minor), format!("CAPABILITY={capability}")];
        Self::without_cuda().with_library("driver.c", "libcuda.so.1", &numbers, macros)
    }

    pub(super) fn with_nvrtc(self, file: &str, [major, minor, patch]: [u32; 3], macros: &[&str]) -> Self {
        let numbers = [format!("MAJOR={major}"), format!("MINOR={minor}"), format!("PATCH={patch}")];
        self.with_library("nvrtc.c", file, &numbers, macros)
    }

    fn with_library(self, source: &str, file: &str, numbers: &[String], macros: &[&str]) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cuda/tests/with_mocks").join(source);
        let definitions = numbers.iter().map(String::as_str).chain(macros.iter().copied());
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC"]).args(definitions.map(|definition| format!("-D{definition}")));
        assert!(compiler.arg(source).arg("-o").arg(self.folder.path().join(file)).status().unwrap().success());
        self
    }

    /// What the test with this name in `programs` prints here, with its error if it has one. It must not panic.
    pub(super) fn run(&self, program: &str) -> String {
        self.run_after("", program)
    }

    /// [`run`](Self::run), in a shell that has run these commands.
    pub(super) fn run_after(&self, commands: &str, program: &str) -> String {
        let output = Command::new("sh")
            .args(["-ec", &format!("{commands}\nexec \"$0\" --ignored --nocapture --exact \"$1\"")])
            .arg(env::current_exe().unwrap())
            .arg(format!("cuda::tests::with_mocks::programs::{program}"))
            .current_dir(self.folder.path())
            .env("LD_LIBRARY_PATH", self.folder.path())
            .env("LAYOUT_GEMM_CACHE", "kernels")
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains("running 1 test") && !printed.contains("panicked"), "{printed}");
        assert!(output.status.success() || printed.contains("Error: "), "{printed}");
        printed
    }

    pub(super) fn cached_kernels(&self) -> usize {
        fs::read_dir(self.folder.path().join("kernels")).unwrap().count()
    }
}
