//! A matrix in a file, a pipe or standard input.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use layout_types::prelude::*;

use super::formats::Format;
use super::is_standard_stream;
use super::npy::{self, Header};

/// An input whose header has been read and checked.
pub(super) struct Input {
    /// For messages.
    pub(super) name: String,
    pub(super) header: Header,
    elements: Box<dyn Read>,
}

impl Input {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let name = if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() };
        let (header, elements) = read_header(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, header, elements })
    }

    /// Fills `elements` in the file's order.
    pub(super) fn read<T: Pod>(mut self, elements: &mut [T]) -> Result<()> {
        let bytes = bytemuck::cast_slice_mut(elements);
        match self.elements.read_exact(bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                bail!("cannot read {}: {}", self.name, cut_short(&self.header))
            }
            outcome => outcome.with_context(|| format!("cannot read {}", self.name))?,
        }
        if self.header.is_swapped {
            bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

/// The header, and what follows it.
fn read_header(path: &Path) -> Result<(Header, Box<dyn Read>)> {
    let (mut source, file_bytes) = open(path)?;
    let mut start = Vec::new();
    source.by_ref().take(npy::LONGEST_HEADER as u64).read_to_end(&mut start)?;
    ensure!(!start.is_empty(), "it is empty");
    if !start.starts_with(npy::MAGIC) {
        match Format::of_file(path, &start) {
            Some(Format { name, advice, .. }) => bail!("it is {name}, and only .npy files are read\nhelp: {advice}"),
            None => bail!("it is not a .npy file as `numpy.save` writes them"),
        }
    }
    let mut rest = &start[..];
    let header = Header::parse(&mut rest)?;
    // A file is refused before any memory is asked for. A pipe's length shows only when it is read.
    if let Some(file_bytes) = file_bytes {
        let present = file_bytes.saturating_sub((start.len() - rest.len()) as u64);
        ensure!(u128::from(present) >= bytes_of(&header), "{}, and it has {present}", cut_short(&header));
    }
    Ok((header, Box::new(Cursor::new(rest.to_vec()).chain(source))))
}

/// The bytes, and for a regular file their number.
fn open(path: &Path) -> Result<(Box<dyn Read>, Option<u64>)> {
    if is_standard_stream(path) {
        ensure!(!io::stdin().is_terminal(), "it is a terminal: pipe a .npy file in");
        return Ok((Box::new(io::stdin()), None));
    }
    ensure!(!path.is_dir(), "it is a folder");
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
}

fn bytes_of(header: &Header) -> u128 {
    header.layout.size() as u128 * header.float.bytes() as u128
}

fn cut_short(header: &Header) -> String {
    let Header { rows, columns, float, .. } = header;
    format!("it is cut short: a {rows}x{columns} matrix of {float} takes {} bytes", bytes_of(header))
}
