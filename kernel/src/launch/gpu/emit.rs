//! A kernel's CUDA source and its layouts, for reading.

use std::fmt;
use std::panic::Location;

use layout_types::DynLayout;

use super::Gpu;
use super::resident::planned_call;
use crate::cuda::compile::{Hardware, Specialisation, compile};
use crate::launch::arguments::{Arguments, Bound};
use crate::launch::kernel::{Kernel, UntypedKernel};
use crate::{Arch, Error, Schedule};

/// What the compiler makes of a kernel. It displays as a report of all but the source, in which each layout is in the
/// notation that `layout show` and `layout banks` read.
///
/// ```
/// use layout_kernel::prelude::*;
///
/// fn transpose(y: Out<f32, 64, 64>, x: In<f32>) {
///     let [i, j, batch] = y.position();
///     y.store(x.tiles::<64, 64>(batch).load(j, i).t());
/// }
///
/// let (x, mut y, square) = (vec![0.0; 1 << 16], vec![0.0; 1 << 16], layout!((256, 256):(256, 1)));
/// let emitted = Kernel::new(transpose)?.emit(Arch::Sm90a, (ViewMut::new(&mut y, square)?, View::new(&x, square)?))?;
/// assert!(emitted.source.contains("__global__"));
/// assert!(emitted.bank_conflicts.is_empty());
/// for note in &emitted.layouts {
///     println!("line {}: {} is {}", note.location.line(), note.subject, note.layout);
/// }
/// println!("{emitted}");
/// # Ok::<(), layout_kernel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Emitted {
    /// CUDA C++ that needs no header.
    pub source: String,
    /// The kernel's schedule, with the compiler's choices filled in.
    pub schedule: Schedule,
    /// The layouts that the kernel ended up with, in the order of their lines.
    pub layouts: Vec<LayoutNote>,
    /// The number of places at which a tile passes through shared memory to change its layout.
    pub exchanges: usize,
    /// Each access to shared memory that has bank conflicts, with the remedy.
    pub bank_conflicts: Vec<String>,
}

/// One of the layouts of a compiled kernel. See [`Emitted`] for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayoutNote {
    /// The line of the kernel's function that it serves.
    pub location: &'static Location<'static>,
    /// What it arranges.
    pub subject: String,
    /// The layout.
    pub layout: DynLayout,
}

impl fmt::Display for Emitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "schedule: {}", self.schedule)?;
        for LayoutNote { location, subject, layout } in &self.layouts {
            writeln!(f, "{}:{}: {subject}\n    {layout}", location.file(), location.line())?;
        }
        writeln!(f, "exchanges through shared memory: {}", self.exchanges)?;
        if self.bank_conflicts.is_empty() {
            return write!(f, "bank conflicts: none");
        }
        write!(f, "bank conflicts:")?;
        self.bank_conflicts.iter().try_for_each(|conflict| write!(f, "\n{conflict}"))
    }
}

impl<P> Kernel<P> {
    /// Compiles the kernel as an A100 or an H100 would for these arguments. With host views it needs no GPU and no CUDA
    /// software, and it reads no element. See [`Emitted`] for an example.
    ///
    /// **Refused** where [`run`](Self::run) would be.
    pub fn emit(&self, arch: Arch, mut arguments: impl Arguments<P, Gpu>) -> Result<Emitted, Error> {
        emit(&self.untyped, arch, arguments.bind()?)
    }
}

pub(crate) fn emit(kernel: &UntypedKernel, arch: Arch, arguments: Vec<Bound<'_>>) -> Result<Emitted, Error> {
    let specialisation = Specialisation::of(&planned_call(&kernel.program, arguments)?);
    let compiled = compile(&kernel.program, &specialisation, &kernel.schedule, Hardware::typical(arch))?;
    let notes = compiled.notes.into_iter();
    let mut layouts: Vec<_> =
        notes.map(|note| LayoutNote { location: note.line, subject: note.subject, layout: note.layout }).collect();
    layouts.sort_by_key(|note| (note.location.file(), note.location.line()));
    Ok(Emitted {
        source: compiled.source,
        schedule: compiled.schedule,
        layouts,
        exchanges: compiled.exchanges,
        bank_conflicts: compiled.bank_conflicts,
    })
}
