//! The manual as a whole. Its Rust runs as doctests, and its terminal sessions in the tests of the command.

use std::fs;
use std::path::PathBuf;

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = fs::read_dir("../docs").unwrap().map(|entry| entry.unwrap().path()).chain(["../README.md".into()]);
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

#[test]
fn every_page_with_rust_is_a_doctest() {
    let included = [include_str!("../src/lib.rs"), include_str!("../interop/src/lib.rs")].concat();
    for (path, text) in pages() {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(!text.contains("```rust") || included.contains(&format!("/{name}\")]")), "{name} is not run");
        // That page quotes the source of attention, and the tests of `layout-nn` compare each quote with it.
        assert!(name == "nn.md" || !text.contains("```rust,ignore"), "{name} has code that is not compiled");
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for (path, text) in pages() {
        // Code has every second piece between backticks.
        let prose: String = text.split('`').step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}
