//! Where the product goes: a file that takes its name only once it is whole, or a stream.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

use super::{is_standard_stream, signals};

pub(super) struct Output {
    /// For messages.
    pub(super) name: String,
    target: Target,
}

enum Target {
    /// A regular file, by a path that is no link. It keeps its permissions and its owner.
    File(PathBuf),
    /// Standard output, a pipe or a device.
    Stream(Box<dyn Write>),
}

impl Output {
    /// Checks that the output can be written, and leaves it as it is.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let name = if is_standard_stream(path) { "standard output".into() } else { path.display().to_string() };
        let target = Target::open(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, target })
    }

    pub(super) fn is_stream(&self) -> bool {
        matches!(self.target, Target::Stream(_))
    }

    pub(super) fn save(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let outcome = match &mut self.target {
            Target::Stream(stream) => write(stream),
            Target::File(path) => signals::deferred(|| {
                let mut file = AtomicWriteFile::open(path)?;
                write(&mut file)?;
                file.commit()
            }),
        };
        outcome.with_context(|| format!("cannot write {}", self.name))
    }
}

impl Target {
    fn open(path: &Path) -> Result<Self> {
        if is_standard_stream(path) {
            return Self::stream(io::stdout());
        }
        match fs::metadata(path) {
            Ok(existing) => {
                ensure!(!existing.is_dir(), "it is a folder");
                // Replacing a file would not need the permission to write to it, so that is asked for here.
                let opened = File::options().write(true).open(path)?;
                if existing.is_file() { Self::file(path.canonicalize()?) } else { Self::stream(opened) }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                ensure!(!path.is_symlink(), "it is a link to a file that does not exist");
                ensure!(!path.to_string_lossy().ends_with(std::path::is_separator), "it is not a file name");
                let path = std::path::absolute(path)?;
                let folder = path.parent().context("it is not a file name")?;
                ensure!(folder.is_dir(), "there is no folder {}", folder.display());
                Self::file(path)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn stream(stream: impl Write + IsTerminal + 'static) -> Result<Self> {
        ensure!(!stream.is_terminal(), "it is a terminal, and a .npy file is binary: redirect it");
        Ok(Self::Stream(Box::new(stream)))
    }

    /// A trial finds a folder that cannot be written before the product is computed.
    fn file(path: PathBuf) -> Result<Self> {
        signals::deferred(|| AtomicWriteFile::open(&path)?.discard())?;
        Ok(Self::File(path))
    }
}
