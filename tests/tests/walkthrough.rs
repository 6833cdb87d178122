//! The product walkthrough, run as a user runs it.

use std::process::Command;

#[test]
fn the_walkthrough_verifies_prints_and_saves() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tables.json");
    let arguments =
        ["run", "--quiet", "--offline", "--package", "layout-types", "--example", "product_walkthrough", "--"];
    let output = Command::new(env!("CARGO")).args(arguments).arg(&path).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        printed.contains("\nraked                  ((_2,_2),(_2,_3)):((_6,_3),(_12,_1))\n"),
        "{printed}{:?}",
        output.stderr
    );
    assert!(printed.ends_with("Verified 510 coordinate mappings. No GPU required.\n"), "{printed}");

    let tables: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(tables["gaps"], serde_json::json!([[0, 2, 4], [1, 3, 5], [6, 8, 10], [7, 9, 11]]));
    assert_eq!((&tables["raked"][1], &tables["checked"]), (&serde_json::json!([6, 18, 7, 19, 8, 20]), &510.into()));
}
