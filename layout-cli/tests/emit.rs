//! `layout emit`, run as a user runs it.

#![cfg(feature = "gemm")]

use std::process::Command;

/// The exit code, and what was printed on either stream.
fn emit(arguments: &str) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_layout")).arg("emit").args(arguments.split(' ')).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn every_architecture_and_type_gets_its_own_instruction() {
    for (dtype, hopper, ampere) in [
        ("bf16", "k16.f32.bf16.bf16 {", "m16n8k16.row.col.f32.bf16"),
        ("f16", "k16.f32.f16.f16 {", "m16n8k16.row.col.f32.f16"),
        ("tf32", "k8.f32.tf32.tf32 {", "m16n8k8.row.col.f32.tf32"),
        ("f32", "= multiply_add(a[", "= multiply_add(a["),
        ("f64", "m16n8k4.row.col.f64", "m8n8k4.row.col.f64"),
        ("e4m3", "k32.f32.e4m3.e4m3 {", "m16n8k32.row.col.f32.e4m3"),
        ("i8", "k32.s32.s8.s8 {", "m16n8k32.row.col.s32.s8"),
    ] {
        for (arch, instruction) in [("sm_90a", hopper), ("sm_80", ampere)] {
            let (code, source) = emit(&format!("--arch {arch} --dtype {dtype}"));
            assert!(code == 0 && source.contains(instruction), "{arch} {dtype}: {source}");
            assert!(source.contains("// Launch   `product` with") && !source.contains("#include"), "{arch} {dtype}");
        }
    }
}

#[test]
fn options_reach_the_kernel() {
    let (_, source) = emit("--shape 256 512 64 --b row-major --out-dtype f32 --bias --activation silu --gated");
    for line in [
        "Silu(gates) * values of alpha * A * B + bias, from bf16 to f32",
        "m = 256, n = 512, k = 64",
        "B        is consecutive along N",
    ] {
        assert!(source.contains(line), "{line}");
    }
}

#[test]
fn layouts_tensors_and_shapes_print_as_index_arithmetic() {
    for (arguments, line) in [
        ("--index (4,6)", "return i0 + i1 * 4;"),
        ("--index -5\to\t(_4,_6):(_6,_1)", "return s32(i0) * 6 + s32(i1) + -5;"),
        ("--index make_identity_tensor((4,6)) --name place", "DEVICE u32 place_1(u32 i0, u32 i1) {"),
    ] {
        let (code, source) = emit(arguments);
        assert!(code == 0 && source.contains(line), "{arguments}: {source}");
    }
}

#[test]
fn impossible_kernels_are_refused() {
    for (arguments, code, message) in [
        ("--dtype i8 --b row-major", 1, "make both consecutive along K"),
        ("--dtype f64 --out-dtype f16", 1, "cannot multiply f64 into f16"),
        ("--dtype i8 --activation gelu", 1, "needs a C of floating-point numbers"),
        ("--shape 0 1 1", 1, "must each be from 1 to"),
        ("--shape 1 18446744073709551615 1", 1, "must each be from 1 to"),
        ("--index 4:1 --dtype f16", 2, "cannot be used with"),
        ("--name tile", 2, "--index"),
        ("--index 4:1 --name 2d", 1, "cannot name a CUDA function"),
        ("--index (4,6):(1,", 1, "^"),
        ("--index UniversalFMA", 1, "is not a layout"),
        ("--arch sm_70", 2, "possible values: sm_90a, sm_80"),
    ] {
        let (found, text) = emit(arguments);
        assert!(found == code && text.contains(message), "{arguments}: {text}");
    }
}
