//! What the compiler prints for a static product of wrong shapes.

use layout_tests::probe;

const USERS_LINE: &str = "Gemm::new().run_static(a, b, c);";

/// What the compiler prints for a static product of these layouts.
fn build(profile: &str, [a, b, c]: [&str; 3]) -> String {
    let source = format!(
        "use layout_gemm::{{Gemm, View, ViewMut, layout}};\n\
         #[inline(never)]\n\
         pub fn multiply(input: &[f32], output: &mut [f32]) {{\n\
             let a = View::new(input, layout!({a})).unwrap();\n\
             let b = View::new(input, layout!({b})).unwrap();\n\
             let c = ViewMut::new(output, layout!({c})).unwrap();\n\
             {USERS_LINE}\n\
         }}\n"
    );
    let folder =
        probe::write_with_gemm(env!("CARGO_TARGET_TMPDIR").as_ref(), "static_product", "layout-types", &source)
            .unwrap();
    let output = probe::cargo(&folder).args(["build", "--profile", profile]).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_static_product_of_wrong_shapes_is_refused_on_one_screen() {
    let (wide, tall, square) = ("(2, 3):(3, 1)", "(3, 2):(2, 1)", "(2, 2):(2, 1)");
    for profile in ["dev", "release"] {
        assert!(!build(profile, [wide, tall, square]).contains("error"));
        for (layouts, message, help) in [
            ([wide, wide, square], "A is 2x3 and B is 2x3: A needs as many columns as B has rows", "give B 3 rows"),
            ([wide, tall, wide], "A is 2x3 and B is 3x2, so C must be 2x2, not 2x3", "give C the shape (2,2)"),
            ([wide, "3:1", square], "B has rank 1", "give it two modes"),
            ([wide, tall, "(2, 2, 2):(2, 1, 4)"], "C has rank 3", "use `run`"),
            (["({input.len()}, 3):(3, 1)", tall, square], "A has a run-time extent", "use `run`"),
        ] {
            let printed = build(profile, layouts);
            let error = &printed[printed.find("error").expect(message)..];
            assert!([message, help, USERS_LINE].iter().all(|part| error.contains(part)), "{profile}: {error}");
            assert!(error.lines().count() <= 20 && error.contains("1 previous error"), "{profile}: {error}");
        }
    }
}
