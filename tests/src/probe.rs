//! A crate of a user's, in a folder of its own, for looking at what the compiler makes of `layout-types`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Writes a library that depends on bytemuck and on `layout-types`, under the name `dependency`, and returns its folder.
///
/// Probes share a target folder beside it, and this workspace's versions of dependencies.
pub fn write(parent: &Path, name: &str, dependency: &str, source: &str) -> io::Result<PathBuf> {
    let (folder, workspace) = (parent.join("probes").join(name), Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let manifest = format!(
        "[package]\nname = \"{name}\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n\
         {dependency} = {{ package = \"layout-types\", path = {:?} }}\nbytemuck = \"1\"\n",
        workspace.join("layout-types")
    );
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock"))?;
    fs::write(folder.join("src/lib.rs"), source)?;
    Ok(folder)
}

/// As [`write()`], but the library also depends on `layout-gemm` without `std`.
///
/// `layout-gemm` changes the features of some dependencies. So every test uses this, and their probes share one build.
/// The dependencies get no debug information. [`write()`] keeps it, because the benchmarks time a user's default build.
pub fn write_with_gemm(parent: &Path, name: &str, dependency: &str, source: &str) -> io::Result<PathBuf> {
    let folder = write(parent, name, dependency, source)?;
    let gemm = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gemm");
    let mut manifest = fs::OpenOptions::new().append(true).open(folder.join("Cargo.toml"))?;
    writeln!(manifest, "layout-gemm = {{ path = {gemm:?}, default-features = false }}")?;
    // No test reads debug information, and without it the dependencies build sooner.
    writeln!(manifest, "\n[profile.dev.package.\"*\"]\ndebug = false")?;
    Ok(folder)
}

/// Cargo, about to run in a probe's folder.
pub fn cargo(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", folder.join("../target"))
        .env("CARGO_INCREMENTAL", "0")
        .args(["--quiet", "--offline"]);
    command
}

/// Has trybuild, which builds every dependency again in `tests/` beside `temporary`, leave ours unoptimised. It would
/// copy this workspace's profile, but its cases compute next to nothing.
pub fn unoptimise_trybuild(temporary: &Path) -> io::Result<()> {
    let folder = temporary.with_file_name("tests").join(".cargo");
    let settings =
        "[profile.dev]\ndebug = false\npackage.layout-core.opt-level = 0\npackage.layout-gemm.opt-level = 0\n";
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("config.toml"), settings)
}
