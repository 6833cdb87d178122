//! Limits, signals, permissions and pipes.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::{data, header};

/// A folder with `A.npy` and `B.npy`, whose product is `c_f32.npy`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("A.npy"), data("a_f32_fortran.npy")).unwrap();
        fs::write(folder.path("B.npy"), data("b_f32.npy")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    /// Writes a matrix of float32 zeros, which takes no room on the disk.
    fn zeros(&self, name: &str, rows: u64, columns: u64) {
        let start = float32_header(rows, columns);
        let mut file = File::create(self.path(name)).unwrap();
        file.write_all(&start).unwrap();
        file.set_len(start.len() as u64 + 4 * rows * columns).unwrap();
    }

    /// A shell in the folder, for which `$0` is the command.
    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.current_dir(&self.0).args(["-c", script, env!("CARGO_BIN_EXE_layout")]);
        command
    }

    fn run(&self, script: &str) -> Output {
        self.shell(script).output().unwrap()
    }

    /// Runs the command so that permissions hold for it, even if the tests run as root.
    fn run_unprivileged(&self, arguments: &str) -> Output {
        let is_root = fs::metadata(&self.0).unwrap().uid() == 0;
        let prefix = if is_root { "setpriv --bounding-set=-all --inh-caps=-all" } else { "" };
        self.run(&format!("{prefix} $0 {arguments}"))
    }

    fn has_only_inputs(&self) -> bool {
        fs::read_dir(&self.0).unwrap().count() == 2
    }
}

fn float32_header(rows: u64, columns: u64) -> Vec<u8> {
    header(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {columns}), }}\n"))
}

fn assert_refused(output: &Output, message: &str) {
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
}

#[test]
fn a_product_takes_the_memory_of_its_matrices_or_says_so() {
    let folder = Folder::new();
    folder.zeros("A.npy", 12_000, 12_000);
    folder.zeros("B.npy", 12_000, 2);
    let output = folder.run("ulimit -v 500000; $0 gemm A.npy B.npy -o C.npy");
    assert_refused(&output, "not enough memory for a 12000x2 result and its two inputs, which take 577 MB");
    assert!(folder.has_only_inputs());
    let output = folder.run("ulimit -v 900000; RAYON_NUM_THREADS=64 $0 gemm A.npy B.npy -o C.npy");
    assert_eq!(output.stdout, b"C.npy: 12000x2 float32\n", "{output:?}");

    folder.zeros("A.npy", 1 << 31, 0);
    folder.zeros("B.npy", 0, 1 << 31);
    assert_refused(&folder.run("$0 gemm A.npy B.npy -o C.npy"), "not enough memory");
}

#[test]
fn a_write_that_fails_leaves_nothing() {
    let folder = Folder::new();
    folder.zeros("B.npy", 3, 10_000);
    assert_refused(&folder.run("ulimit -f 8; $0 gemm A.npy B.npy -o C.npy"), "cannot write C.npy: File too large");
    assert_refused(&folder.run("$0 gemm A.npy B.npy -o - >/dev/full"), "cannot write standard output: No space");
    assert_refused(&folder.run("$0 gemm A.npy B.npy -o absent/C.npy"), "there is no folder");
    assert_refused(&folder.run("$0 gemm A.npy B.npy -o absent/"), "it is not a file name");
    assert_refused(&folder.run("$0 gemm A.npy B.npy -o absent/."), "it is not a file name");
    assert_refused(&folder.run("$0 gemm A.npy B.npy -o ."), "it is a folder");
    assert!(folder.has_only_inputs());
}

/// The command, once it has opened its output and is waiting for the last element of B.
fn stalled(folder: &Folder, prefix: &str) -> Child {
    const COLUMNS: usize = 100_000;
    let script = format!("{prefix} exec $0 gemm A.npy - -o C.npy");
    let mut child = folder.shell(&script).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    // This is more than a pipe holds, so the write returns only after the command has read most of it.
    let bytes = [float32_header(3, COLUMNS as u64), vec![0; 4 * (3 * COLUMNS - 1)]].concat();
    child.stdin.as_ref().unwrap().write_all(&bytes).unwrap();
    assert!(child.try_wait().unwrap().is_none());
    child
}

#[test]
fn a_signal_ends_the_command_and_leaves_nothing() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let folder = Folder::new();
        let mut child = stalled(&folder, "");
        let _open = child.stdin.take();
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal as i32));
        assert!(folder.has_only_inputs());
    }
}

#[test]
fn a_signal_during_the_save_waits_for_the_whole_file() {
    let folder = Folder::new();
    folder.zeros("A.npy", 4000, 1);
    folder.zeros("B.npy", 1, 4000);
    let is_saving = || {
        let mut others = fs::read_dir(&folder.0).unwrap().flatten().filter(|file| file.path().extension().is_none());
        others.any(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0))
    };
    let mut child = folder.shell("exec $0 gemm A.npy B.npy -o C.npy").stdout(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        if is_saving() {
            kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
            break;
        }
    }
    child.wait().unwrap();
    assert_eq!(fs::metadata(folder.path("C.npy")).unwrap().len(), 128 + 4 * 4000 * 4000);
    fs::remove_file(folder.path("C.npy")).unwrap();
    assert!(folder.has_only_inputs());
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let folder = Folder::new();
    let mut child = stalled(&folder, "trap '' HUP;");
    kill(Pid::from_raw(child.id() as i32), Signal::SIGHUP).unwrap();
    child.stdin.take().unwrap().write_all(&[0; 4]).unwrap();
    assert!(child.wait().unwrap().success() && folder.path("C.npy").exists());
}

#[test]
fn an_output_keeps_its_permissions_and_its_link() {
    let folder = Folder::new();
    let mode = || fs::metadata(folder.path("C.npy")).unwrap().permissions().mode() & 0o777;
    assert!(folder.run("umask 027; $0 gemm A.npy B.npy -o C.npy").status.success());
    assert_eq!(mode(), 0o640);
    symlink("C.npy", folder.path("link.npy")).unwrap();
    for (name, wanted) in [("C.npy", 0o600), ("C.npy", 0o666), ("link.npy", 0o604)] {
        fs::write(folder.path("C.npy"), "earlier").unwrap();
        fs::set_permissions(folder.path("C.npy"), Permissions::from_mode(wanted)).unwrap();
        assert!(folder.run(&format!("$0 gemm A.npy B.npy -o {name}")).status.success());
        assert_eq!((mode(), fs::read(folder.path("C.npy")).unwrap()), (wanted, data("c_f32.npy")));
    }
    assert!(folder.path("link.npy").is_symlink());
}

#[test]
fn an_output_may_have_the_longest_name() {
    let (folder, name) = (Folder::new(), "c".repeat(255));
    assert!(folder.run(&format!("$0 gemm A.npy B.npy -o {name}")).status.success());
    assert_eq!(fs::read(folder.path(&name)).unwrap(), data("c_f32.npy"));
}

#[test]
fn an_output_needs_only_a_folder_that_can_be_written() {
    let folder = Folder::new();
    let set_mode =
        |name: &str, mode: u32| fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
    let multiply = || folder.run_unprivileged("gemm A.npy B.npy -o out/C.npy");
    fs::create_dir(folder.path("out")).unwrap();
    fs::write(folder.path("out/C.npy"), "earlier").unwrap();

    set_mode("out", 0o555);
    assert_refused(&multiply(), "cannot write out/C.npy: no file can be made in");
    assert_eq!(fs::read(folder.path("out/C.npy")).unwrap(), b"earlier");

    set_mode("out", 0o333);
    set_mode("out/C.npy", 0o444);
    let output = multiply();
    set_mode("out", 0o755);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(fs::read(folder.path("out/C.npy")).unwrap(), data("c_f32.npy"));
    assert_eq!(fs::metadata(folder.path("out/C.npy")).unwrap().mode() & 0o777, 0o444);
}

#[test]
fn a_rename_that_fails_leaves_nothing() {
    let folder = Folder::new();
    let mut child = stalled(&folder, "exec 2>/dev/null;");
    fs::create_dir(folder.path("C.npy")).unwrap();
    child.stdin.take().unwrap().write_all(&[0; 4]).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    fs::remove_dir(folder.path("C.npy")).unwrap();
    assert!(folder.has_only_inputs());
}

#[test]
fn a_warning_that_cannot_be_written_is_no_failure() {
    assert!(Folder::new().run("$0 gemm A.npy B.npy -o C.bin 2>/dev/full").status.success());
}

#[test]
fn pipes_are_read_and_written() {
    let folder = Folder::new();
    for script in ["$0 gemm - B.npy -o - <A.npy", "$0 gemm <(cat A.npy) <(cat B.npy) -o /dev/stdout"] {
        assert_eq!(folder.run(script).stdout, data("c_f32.npy"), "{script}");
    }
    assert_refused(&folder.run("head -c 140 A.npy | $0 gemm - B.npy -o C.npy"), "standard input: it is cut short");
    assert!(folder.has_only_inputs());
}

#[test]
fn the_output_may_be_an_input() {
    let folder = Folder::new();
    assert!(folder.run("$0 gemm A.npy B.npy -o A.npy").status.success());
    assert_eq!(fs::read(folder.path("A.npy")).unwrap(), data("c_f32.npy"));
}
