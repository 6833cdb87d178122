//! Compiled kernels and tuned choices on disk.
//!
//! A kernel's file is named for a digest of the source, the options and the compiler's full version. A file holds a checksum
//! and then its contents. The checksum covers the file's name too, so a damaged, renamed or half-written file is only a
//! miss.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use sha2::{Digest, Sha256};

use super::Device;
use super::compiler::Compiler;
use crate::Error;

/// The environment variable that names the folder of the cache. If its value is empty, nothing is cached.
const FOLDER_VARIABLE: &str = "LAYOUT_GEMM_CACHE";

fn folder() -> Option<PathBuf> {
    match env::var_os(FOLDER_VARIABLE) {
        Some(folder) => (!folder.is_empty()).then(|| folder.into()),
        None => Some(dirs::cache_dir()?.join("layout-gemm")),
    }
}

/// The code of `source`, from the cache if it is there.
pub(super) fn compiled(source: &str, compiler: &Compiler) -> Result<Vec<u8>, Error> {
    let compile = || compiler.compile(source);
    let key = format!("{}\n{source}", compiler.identity());
    folder().map_or_else(compile, |folder| cached(&folder, &key, compile))
}

/// The code that `folder` holds for `key`. If it holds none, the result of `compile` is stored there.
fn cached(folder: &Path, key: &str, compile: impl FnOnce() -> Result<Vec<u8>, Error>) -> Result<Vec<u8>, Error> {
    let entry = Entry::new(folder, key, "kernel");
    entry.read().map_or_else(|| compile().inspect(|code| entry.write(code)), Ok)
}

impl Device {
    /// The text that [`keep_choice`](Self::keep_choice) last stored under `key` on this model of GPU, in any process.
    pub fn kept_choice(&self, key: &str) -> Option<String> {
        String::from_utf8(self.entry_of_choice(key)?.read()?).ok()
    }

    /// Stores the name of a tuned choice, if there is a cache and it can be written.
    pub fn keep_choice(&self, key: &str, choice: &str) {
        if let Some(entry) = self.entry_of_choice(key) {
            entry.write(choice.as_bytes());
        }
    }

    fn entry_of_choice(&self, key: &str) -> Option<Entry> {
        Some(Entry::new(&folder()?, &format!("{}\n{key}", self.context().name().ok()?), "choice"))
    }
}

/// A file of the cache, which need not exist.
struct Entry {
    folder: PathBuf,
    name: String,
}

impl Entry {
    fn new(folder: &Path, key: &str, extension: &str) -> Self {
        Self { folder: folder.into(), name: format!("{:x}.{extension}", Sha256::digest(key)) }
    }

    fn checksum(&self, contents: &[u8]) -> Vec<u8> {
        Sha256::new_with_prefix(&self.name).chain_update(contents).finalize().to_vec()
    }

    /// The contents, if the file is there and whole.
    fn read(&self) -> Option<Vec<u8>> {
        let file = fs::read(self.folder.join(&self.name)).ok()?;
        let (checksum, contents) = file.split_at_checked(Sha256::output_size())?;
        (checksum == self.checksum(contents)).then(|| contents.to_vec())
    }

    fn write(&self, contents: &[u8]) {
        // The file gets its name only when it is whole, since other processes may be reading the folder.
        let store = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&[&self.checksum(contents), contents].concat())?;
            Ok(file.persist(self.folder.join(&self.name)).map(drop)?)
        };
        // A cache that cannot be written costs only the next compile or tuning.
        let _ = store();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_misplaced_file_costs_only_a_recompile() -> Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let get = |key: &str, made: &str| cached(folder.path(), key, || Ok(made.into())).unwrap();
        assert_eq!([get("source", "first"), get("source", "other")], [b"first"; 2]);
        let path = fs::read_dir(folder.path())?.next().unwrap()?.path();
        let good = fs::read(&path)?;
        let flipped = [&good[..good.len() - 1], b"T"].concat();
        for damaged in [&good[..good.len() - 1], &good[..7], b"", &flipped] {
            fs::write(&path, damaged)?;
            assert_eq!([get("source", "again"), get("source", "other")], [b"again"; 2]);
        }
        fs::write(folder.path().join(format!("{:x}.kernel", Sha256::digest("another"))), good)?;
        assert_eq!(get("another", "its own"), b"its own");
        assert_eq!(cached(&path.join("not a folder"), "source", || Ok(vec![1]))?, [1]);
        Ok(())
    }

    #[test]
    fn a_later_choice_replaces_an_earlier_one_and_a_damaged_one_is_absent() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let entry = Entry::new(folder.path(), "problem", "choice");
        entry.write(b"first");
        entry.write(b"second");
        assert_eq!(entry.read().unwrap(), b"second");
        fs::OpenOptions::new().append(true).open(folder.path().join(&entry.name))?.write_all(b"!")?;
        assert_eq!(entry.read(), None);
        Ok(())
    }

    #[test]
    fn writers_that_share_a_folder_never_see_half_a_file() {
        let (folder, code) = (tempfile::tempdir().unwrap(), vec![7; 100_000]);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for key in 0..8 {
                        assert_eq!(cached(folder.path(), &key.to_string(), || Ok(code.clone())).unwrap(), code);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 8);
    }
}
