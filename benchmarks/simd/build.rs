//! Takes the GEMM out of the tutorial, so that the benchmark times the very text that a reader sees.

use std::path::Path;
use std::{env, fs};

const TUTORIAL: &str = "../../docs/tutorial.md";

fn main() {
    println!("cargo::rerun-if-changed={TUTORIAL}");
    let page = fs::read_to_string(TUTORIAL).expect("the tutorial can be read").replace("\r\n", "\n");
    let (_, section) = page.split_once("## A tiled GEMM").expect("the tutorial has that section");
    let (_, code) = section.split_once("```rust\n").expect("the section has code");
    let (items, _) = code.split_once("\n}\n").expect("the code has a function");
    let folder = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&folder).join("tutorial.rs"), format!("{items}\n}}\n")).expect("the folder can be written");
}
