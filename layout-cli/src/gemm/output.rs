//! Where the product goes: a file that takes its name only once it is whole, or a stream.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::{is_standard_stream, signals};

pub(super) struct Output {
    /// For messages.
    pub(super) name: String,
    target: Target,
}

enum Target {
    /// A regular file, by an absolute path that is no link.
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
                let mut file = replacement_for(path)?;
                write(file.as_file_mut())?;
                file.persist(path).map(drop).map_err(|failure| failure.error)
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
                if existing.is_file() {
                    Self::file(if path.is_symlink() { path.canonicalize()? } else { path.into() })
                } else {
                    Self::stream(File::options().write(true).open(path)?)
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                ensure!(!path.is_symlink(), "it is a link to a file that does not exist");
                ensure!(ends_in_file_name(path), "it is not a file name");
                Self::file(path.into())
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
        let path = std::path::absolute(path)?;
        let folder = folder_of(&path);
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        signals::deferred(|| replacement_for(&path).map(drop))
            .with_context(|| format!("no file can be made in {}", folder.display()))?;
        Ok(Self::File(path))
    }
}

/// `Path::file_name` alone would take `new/` and `new/.` for `new`.
fn ends_in_file_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes()))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().expect("the absolute path of a file has a folder")
}

/// An empty file beside `path`, which is removed when it is dropped. Its name is short, however long that of `path` is.
fn replacement_for(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(folder_of(path), |temporary| match fs::metadata(path) {
        #[cfg(unix)]
        Ok(existing) => create_like(&existing, temporary),
        _ => File::create_new(temporary),
    })
}

/// A new file with the group, the permissions and the owner of an existing one, as far as the system allows each.
#[cfg(unix)]
fn create_like(existing: &fs::Metadata, path: &Path) -> io::Result<File> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};

    // Until it has the right group, nobody else may open it.
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    // Only root may give a file away, and some file systems have neither owners nor permissions.
    let _ = fchown(&file, None, Some(existing.gid()));
    let _ = file.set_permissions(existing.permissions());
    let _ = fchown(&file, Some(existing.uid()), None);
    Ok(file)
}
