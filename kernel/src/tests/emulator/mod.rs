//! Runs CUDA source on the CPU, and reports the faults that a GPU may hide. It needs GCC 12 or later, and `addr2line`.
//!
//! `g++` compiles the source, with each `asm` statement turned into a call (`rewrite.rs`) and with sanitizer hooks at each
//! access. `runtime/` runs a fiber for each thread, interprets the PTX, and implements the hooks. It reports:
//!
//! - accesses that are misaligned, or outside the operands or the shared memory;
//! - races in shared and global memory, by vector clocks, so whether or not this run's order gave a wrong value;
//! - uses of the memory and the registers that an asynchronous operation still owns, and a missing `fence.proxy.async`;
//! - uses of another block's shared memory that may come before its mbarriers are initialised, or after it has exited;
//! - deadlock, two teams that share a numbered barrier, and warps that diverge at an instruction that needs all lanes;
//! - signed overflow, division by zero and the like, which NVRTC assumes never happen.
//!
//! Shared memory and variables start poisoned. Approximate instructions are as exact as the host's.
//! The blocks of a cluster run together. Clusters run one after another, so the first draws all that is left of an atomic
//! counter, and none can wait for a later one.

#![allow(unsafe_code)]

mod build;
mod rewrite;
mod tensor_map;
mod with_emulator;

use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, Mutex};

use libloading::Library;
use tempfile::TempDir;

pub(crate) use self::tensor_map::TensorMap;
use crate::Arch;

#[derive(Clone, Debug)]
pub(crate) enum Argument {
    /// The bytes of a parameter, and perhaps more after them. A pointer is an address on the host.
    Plain(Vec<u8>),
    Map(TensorMap),
    /// A map of the type `TFLOAT32`, whose loads round to nearest. The manual is silent on ties, which here go to even.
    Tf32Map(TensorMap),
}

impl From<u64> for Argument {
    fn from(bits: u64) -> Self {
        Self::Plain(bits.to_le_bytes().into())
    }
}

/// Global memory that a kernel may use.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Region {
    pub start: u64,
    pub bytes: u64,
    pub writable: bool,
}

impl Region {
    pub fn input<T>(elements: &[T]) -> Self {
        Self { start: elements.as_ptr() as u64, bytes: size_of_val(elements) as u64, writable: false }
    }

    pub fn output<T>(elements: &mut [T]) -> Self {
        Self { start: elements.as_mut_ptr() as u64, bytes: size_of_val(elements) as u64, writable: true }
    }
}

/// Which of the threads that can run does, until it must wait. `Descending` also reverses the clusters.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub(crate) enum Order {
    Ascending,
    Descending,
    Random,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub order: Order,
    /// Whether a copy signals its mbarrier only when no thread can run, rather than at once.
    pub late: bool,
}

impl Timing {
    pub const ALL: [Self; 3] = [
        Self { order: Order::Ascending, late: true },
        Self { order: Order::Descending, late: false },
        // Only here can a thread that waits for an mbarrier fall two phases behind.
        Self { order: Order::Random, late: false },
    ];
}

#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    pub arguments: Vec<Argument>,
    /// They must not overlap, and an access must lie within one.
    pub regions: Vec<Region>,
}

/// `Argument` of `runtime/interface.h`.
#[repr(C)]
struct RawArgument {
    bytes: *const u8,
    size: u64,
}

type Entry = unsafe extern "C" fn(*const RawArgument);

/// `Launch` of `runtime/threads.h`.
#[repr(C)]
struct RawLaunch {
    entry: Entry,
    arguments: *const RawArgument,
    regions: *const Region,
    argument_count: u32,
    region_count: u32,
    blocks: u32,
    cluster_size: u32,
    threads: u32,
    shared_bytes: u32,
    order: Order,
    late: bool,
}

/// Room for a parameter, with a tensor map's alignment.
#[repr(C, align(64))]
struct Parameter([u8; 512]);

/// The runtime keeps its state in globals, so one launch runs at a time.
static RUNTIME: LazyLock<Mutex<Library>> = LazyLock::new(|| {
    // SAFETY: the library is `runtime/`, whose initialisers only construct its globals.
    Mutex::new(unsafe { Library::new(build::runtime()) }.expect("the emulator's runtime loads"))
});

/// A kernel that is compiled for the emulator.
pub(crate) struct Emulated {
    library: Library,
    folder: TempDir,
    source: String,
    arch: Arch,
    cluster_size: u32,
}

impl Emulated {
    /// Compiles the kernel `name` of a source that includes no header. An error has the compiler's messages.
    pub fn compile(source: &str, name: &str, arch: Arch) -> Result<Self, String> {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        let file = build::kernel(folder.path(), &rewrite::calls_for_asm(source)?, name, arch)?;
        LazyLock::force(&RUNTIME);
        // SAFETY: CUDA source has no initialisers that run.
        let library = unsafe { Library::new(file) }.map_err(|error| format!("{error:?}"))?;
        Ok(Self { library, folder, source: source.into(), arch, cluster_size: rewrite::cluster_size(source, name)? })
    }

    /// Runs the kernel until its first fault, whose report quotes the lines of the source.
    ///
    /// # Safety
    ///
    /// The launch's regions must be valid to read, and the writable ones to write.
    pub unsafe fn run(&self, launch: &Launch, timing: Timing) -> Result<(), String> {
        let Launch { blocks, threads, shared_bytes, .. } = *launch;
        let most_shared_bytes = if self.arch == Arch::Sm80 { 163 << 10 } else { 227 << 10 };
        if blocks == 0 || !(1..=1024).contains(&threads) || shared_bytes > most_shared_bytes {
            return Err(format!(
                "no GPU launches {blocks} blocks of {threads} threads with {shared_bytes} shared bytes"
            ));
        }
        let cluster_size = self.cluster_size;
        let most_in_cluster = if self.arch == Arch::Sm80 { 1 } else { 8 };
        if !(1..=most_in_cluster).contains(&cluster_size) || blocks % cluster_size != 0 {
            return Err(format!("no GPU launches {blocks} blocks in clusters of {cluster_size}"));
        }
        let mut parameters = Vec::with_capacity(launch.arguments.len());
        let mut arguments = Vec::new();
        for argument in &launch.arguments {
            let bytes = match argument {
                Argument::Plain(bytes) => bytes.clone(),
                Argument::Map(map) => map.encode(false)?,
                Argument::Tf32Map(map) => map.encode(true)?,
            };
            let mut parameter = Box::new(Parameter([0; _]));
            parameter.0[..bytes.len()].copy_from_slice(&bytes);
            arguments.push(RawArgument { bytes: parameter.0.as_ptr(), size: bytes.len() as u64 });
            parameters.push(parameter);
        }
        let mut regions: Vec<Region> = launch.regions.iter().copied().filter(|region| region.bytes > 0).collect();
        regions.sort_by_key(|region| region.start);

        let runtime = RUNTIME.lock().expect("no launch panics");
        // SAFETY: the types are those of `build::kernel` and `runtime.cpp`. The runtime checks each access against the
        // regions, for which the caller answers, and its report lasts until the next launch, which the lock keeps out.
        let report = unsafe {
            let raw = RawLaunch {
                entry: *self.library.get::<Entry>("emulator_entry").expect("a kernel has an entry"),
                arguments: arguments.as_ptr(),
                regions: regions.as_ptr(),
                argument_count: arguments.len() as u32,
                region_count: regions.len() as u32,
                blocks,
                cluster_size,
                threads,
                shared_bytes,
                order: timing.order,
                late: timing.late,
            };
            let run = runtime.get::<unsafe extern "C" fn(&RawLaunch) -> *const c_char>("emulator_launch");
            CStr::from_ptr(run.expect("the runtime has an entry")(&raw)).to_string_lossy().into_owned()
        };
        if report.is_empty() { Ok(()) } else { Err(format!("{}\n  with {timing:?}", self.with_lines(&report))) }
    }

    /// Replaces each offset that stands between two `@` with its line.
    fn with_lines(&self, report: &str) -> String {
        let quote = |offset: &str| match build::line_of(self.folder.path(), offset) {
            Some(line) => format!("line {line}: `{}`", self.source.lines().nth(line - 1).unwrap_or_default().trim()),
            None => "an unknown line".into(),
        };
        report.split('@').enumerate().map(|(i, part)| if i % 2 == 1 { quote(part) } else { part.into() }).collect()
    }
}
