//! Calls `g++` for the emulator's runtime and for kernels.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::Arch;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/emulator");
const KERNEL: &str = "kernel.so";

/// The runtime follows frame pointers to find a fault's line, and jumps between stacks, which a fortified `longjmp` refuses.
const FLAGS: &str = "-std=c++17 -shared -fPIC -pipe -fvisibility=hidden -fno-omit-frame-pointer -U_FORTIFY_SOURCE";

/// The kernel's address sanitizer has no runtime of its own, and with these parameters only calls a hook at each access.
/// Variables share no memory, so that a write to one is never taken for a write to the registers of a `wgmma`.
const KERNEL_FLAGS: &str = "-O0 -g1 -w -Wno-psabi -fmax-errors=3 -nostdlib -fno-exceptions -fno-stack-protector \
    -fstack-reuse=none -ftrivial-auto-var-init=pattern -fsanitize=kernel-address \
    --param=asan-instrumentation-with-call-threshold=0 --param=asan-stack=0 --param=asan-globals=0 \
    -fsanitize=signed-integer-overflow,integer-divide-by-zero,shift-exponent,bounds,float-cast-overflow";

fn compile(command: &mut Command) -> Result<(), String> {
    let output = command.args(FLAGS.split(' ')).output().expect("the emulator needs g++");
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

/// The runtime's library. It is kept beside the test program, under a name that changes with its source.
pub fn runtime() -> &'static Path {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        let sources = Path::new(FOLDER).join("runtime");
        let mut files: Vec<_> = fs::read_dir(&sources).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        let mut hasher = DefaultHasher::new();
        files.iter().for_each(|file| fs::read(file).unwrap().hash(&mut hasher));
        let file = env::current_exe().unwrap().with_file_name(format!("emulator-{:x}.so", hasher.finish()));
        if !file.exists() {
            let unfinished = file.with_extension(std::process::id().to_string());
            let mut command = Command::new("g++");
            command.args(["-O2", "-ftree-vectorize", "-fno-optimize-sibling-calls"]).arg(sources.join("runtime.cpp"));
            compile(command.arg("-o").arg(&unfinished)).unwrap_or_else(|messages| panic!("{messages}"));
            fs::rename(unfinished, &file).unwrap();
        }
        file
    });
    &FILE
}

/// Compiles a rewritten source into a library in `folder`, whose `emulator_entry` calls the kernel `name`.
pub fn kernel(folder: &Path, source: &str, name: &str, arch: Arch) -> Result<PathBuf, String> {
    let entry = format!(
        "extern \"C\" __attribute__((visibility(\"default\"))) void emulator_entry(const emulator::Argument* arguments) {{\n  \
           emulator::call(::{name}, arguments);\n\
         }}\n"
    );
    fs::write(folder.join("kernel.cpp"), format!("{source}\n{entry}")).unwrap();
    let mut command = Command::new("g++");
    command.current_dir(folder).args(KERNEL_FLAGS.split_whitespace());
    command.arg(format!("-D__CUDA_ARCH__={}", if arch == Arch::Sm80 { 800 } else { 900 }));
    command.arg("-include").arg(Path::new(FOLDER).join("prelude.h"));
    compile(command.arg("kernel.cpp").arg(runtime()).args(["-lm", "-o", KERNEL]))?;
    Ok(folder.join(KERNEL))
}

/// The line of the code at a hexadecimal offset in the library in `folder`.
pub fn line_of(folder: &Path, offset: &str) -> Option<usize> {
    let output = Command::new("addr2line").current_dir(folder).args(["-e", KERNEL, offset]).output().ok()?;
    let place = String::from_utf8(output.stdout).ok()?;
    place.split_once("kernel.cpp:")?.1.split_whitespace().next()?.parse().ok()
}
