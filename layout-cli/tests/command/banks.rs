//! `layout banks`.

use serde_json::{Value as Json, json};

use crate::{LDMATRIX_COPY, assert_refused, output, rows};

fn banks(arguments: &[&str]) -> Json {
    crate::json(&[&["banks", "--json"], arguments].concat())
}

#[test]
fn the_counts_are_those_of_an_h100() {
    for (instruction, rest) in rows(include_str!("../../../layout-core/tests/data/h100.tsv")) {
        let [bits, width, offsets, counts @ ..] = &rest.split('\t').collect::<Vec<_>>()[..] else { panic!("{rest}") };
        let kind = instruction.trim_start_matches("global_").trim_end_matches("_trans");
        let (name, bytes) =
            if kind.ends_with("matrix") { (format!("{kind}.x{width}"), "16") } else { (kind.into(), *width) };
        let access = &banks(&[offsets, "--element", bits, "--bytes", bytes, "--instruction", &name])["accesses"][0];
        let found = match instruction.starts_with("global") {
            true => vec![access["global"]["sectors"].to_string()],
            false => ["wavefronts", "conflicts"].map(|key| access["shared"][key].to_string()).into(),
        };
        assert_eq!(found, counts, "{instruction} {rest}");
    }
}

#[test]
fn a_remedy_pastes_back_in_each_language_and_has_no_conflicts() {
    for tile in ["(128,32):(32,1)", "((8,4),(16,2),3):((64,512),(1,16),2048)", "Sw<1,3,3> o 8 o (32,64):(64,1)"] {
        let report = banks(&[LDMATRIX_COPY, "--tensor", tile]);
        assert!(report["accesses"][0]["shared"]["conflicts"].as_i64() > Some(0), "{tile}");
        for remedy in [&report["swizzle"], &report["padding"]] {
            let text = |key: &str| remedy[key].as_str().unwrap();
            for source in [text("rust"), text("cpp"), text("python")] {
                assert_eq!(output(&["eval", source]).trim_end(), text("layout"));
                assert_eq!(banks(&[LDMATRIX_COPY, "--tensor", source])["accesses"][0]["shared"]["conflicts"], 0);
            }
        }
    }
}

#[test]
fn pointers_and_atoms_say_what_the_access_is() {
    let facts = |arguments: &[&str]| {
        let access = &banks(arguments)["accesses"][0];
        json!([
            access["instruction"],
            access["element_bits"],
            access["bytes"],
            access["shared"]["ways"],
            access["global"]["sectors"]
        ])
    };
    assert_eq!(facts(&["(32,4):(4,1)"]), json!(["load", 32, 16, 1, 16]));
    assert_eq!(facts(&["gmem_ptr[16b](0x7f0010) o (_32,_8):(_8,_1)"]), json!(["load", 16, 16, null, 17]));
    assert_eq!(facts(&["gmem_ptr[16b](0x7f0004) o (_32,_8):(_8,_1)"])[2], 4);
    // The same swizzle of bytes suits these rows, and of elements does not.
    let ldmatrix = |tile| facts(&[tile, "--instruction", "ldmatrix"]);
    assert_eq!(
        ldmatrix("Sw<3,4,3> o smem_ptr[16b](unset) o (_32,_8):(_64,_1)"),
        json!(["ldmatrix.x4", 16, 16, 1, null])
    );
    assert_eq!(ldmatrix("Sw<3,4,3> o (_32,_8):(_64,_1)")[3], 2);

    let mma = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN)";
    let copy = |of, atom| format!("make_tiled_copy_{of}(Copy_Atom<{atom},half_t>, {mma})");
    assert_eq!(
        facts(&[&copy("B", "SM75_U32x2_LDSM_N"), "--tensor", "(8,64):(64,1)"]),
        json!(["ldmatrix.x2", 16, 16, 8, null])
    );
    assert_eq!(
        facts(&[&copy("C", "SM90_U32x2_STSM_N"), "--tensor", "(16,8):(8,1)"]),
        json!(["stmatrix.x2", 16, 16, 1, null])
    );
    let fragment = |operand| facts(&[mma, "--operand", operand, "--tensor", "(16,16):(16,1)", "--memory", "shared"]);
    assert_eq!([fragment("A"), fragment("C")], [json!(["load", 16, 4, 2, null]), json!(["load", 32, 8, 2, null])]);
    let vectors = "make_tiled_copy(Copy_Atom<UniversalCopy<uint64_t>,float>, (32,1):(1,0), (1,4):(0,1))";
    assert_eq!(facts(&[vectors, "--tensor", "(32,4):(4,1)", "--operand", "D"]), json!(["store", 32, 8, 2, 32]));
}

#[test]
fn threads_past_the_edge_are_idle() {
    let access = &banks(&["local_partition((20,2):(32,1), (32,1):(1,0), tid)", "--bytes", "4"])["accesses"][0];
    assert_eq!((&access["shared"]["ways"], &access["global"]["sectors"]), (&json!(20), &json!(40)));
}

#[test]
fn accesses_that_cannot_be_judged_are_refused() {
    assert_refused(&["banks", LDMATRIX_COPY], "give its layout with --tensor");
    assert_refused(&["banks", LDMATRIX_COPY, "--tensor", "(32,16):(16,1)", "--operand", "D"], "in registers");
    assert_refused(&["banks", LDMATRIX_COPY, "--tensor", "(32,16):(1,32)"], "not in one vector of 16 bytes");
    assert_refused(&["banks", "(32,4):(33,1)", "--bytes", "16"], "not aligned to 16 bytes");
    assert_refused(&["banks", "(32,8):(8,1)", "--instruction", "ldmatrix", "--bytes", "4"], "has 16 bytes");
    assert_refused(
        &["banks", "SM90_64x8x8_F32TF32TF32_SS", "--operand", "B", "--tensor", "(8,8):(8,1)"],
        "not modelled",
    );
    assert_refused(&["banks"], "standard input is empty");
    assert_refused(&["banks", "32:1", "32:2"], "different tiles");
    let part = format!("partition_S({LDMATRIX_COPY}, 0, (32,64):(64,1))");
    for of_one_thread in [format!("slice((_,_,0), {part})"), format!("group({part}, 1, 3)")] {
        assert_refused(&["banks", &of_one_thread], "slice the tensor before you partition it");
    }
    assert_refused(&["banks", "(32,4)"], "has no strides");
    assert_refused(&["banks", "make_identity_tensor((32,4))"], "holds coordinates");
}

#[test]
fn the_part_of_a_warp_can_be_composed_with_its_threads_and_values() {
    let access = |index| format!("composition(local_partition((32,64):(64,1), (1,2):(0,1), {index}), (32,32):(1,32))");
    assert_eq!(banks(&[&access("1"), "--element", "f32", "--bytes", "4"])["accesses"][0]["shared"]["ways"], 32);
    assert_refused(&["banks", &access("threadIdx.x")], "one thread's part");
}

#[test]
fn what_is_made_from_one_threads_part_is_refused() {
    let program = |last| {
        format!(
            "auto tile = make_tensor(make_smem_ptr((half_t*)p), Layout<Shape<_32,_64>, Stride<_64,_1>>{{}});
            auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{{}});
            auto part = mma.get_slice(3).partition_A(tile);
            {last};"
        )
    };
    for last in [
        "part(_,_,0)",
        "part.layout()",
        "layout<0>(part)",
        "recast<uint32_t>(part)",
        "make_layout(part.shape(), part.stride())",
        "make_tensor(part.data(), Layout<Shape<_4,_2>>{})",
        "make_fragment_like(part)",
        "outer_partition(tile, Shape<_8,_4>{}, 3)",
        "composition(local_partition(tile, Layout<Shape<_8,_4>>{}, 3), Layout<Shape<_4,_16>>{})",
    ] {
        assert_refused(&["banks", &program(last)], "one thread's part");
    }
    assert_refused(&["banks", &program("part.layout()"), "--tensor", "(32,64):(64,1)"], "one thread's part");
    for last in ["part", "make_layout(make_shape(32, size(part)))", "tile.layout()"] {
        assert_eq!(banks(&[&program(last)])["accesses"][0]["threads"], 32, "{last}");
    }
}

#[test]
fn a_swizzle_of_bytes_before_a_layout_gets_a_note() {
    let rows = |tile| {
        let report = banks(&["((16,2),(8,4)):((1,128),(16,256))", "--tensor", tile, "--instruction", "ldmatrix"]);
        let access = &report["accesses"][0];
        (access["shared"]["ways"].clone(), access["assumptions"].to_string().contains("write Sw<3,3,3>"))
    };
    assert_eq!(rows("S<3,4,3> o 0 o ((8,2),(64,1)):((64,512),(1,0))"), (json!(2), true));
    let on_pointer = "cute.make_tensor(cute.recast_ptr(p, cute.make_swizzle(3,4,3), cutlass.Float16), (16,64):(64,1))";
    assert_eq!(rows(on_pointer), (json!(1), false));
}
