//! What `layout explain` says of a layout of shared memory. The manual has more of its text.

use serde_json::json;

use super::{assert_refused, json, output};

#[test]
fn a_legal_layout_has_its_box_and_its_descriptor() {
    let tile = "tile_to_shape(Layout_MN_SW64_Atom<f16>, (64,32,2), (1,0,2))";
    assert_eq!(
        json(&["explain", tile, "--json", "--multicast", "2"]),
        json!({
            "layout": "Sw<2,3,3> o 0 o ((32,2),(8,4),(1,2)):((1,1024),(32,256),(0,2048))",
            "element_bits": 16,
            "bytes": 8192,
            "swizzle_bytes": 64,
            "tma": {
                "legal": true,
                "inner_mode": 0,
                "box": [32, 16],
                "multicast": 2,
                "starts": [{ "coordinate": [0, 0], "offset": 0 }, { "coordinate": [32, 0], "offset": 1024 }],
            },
            "wgmma": {
                "legal": true,
                "major": "MN",
                "rows": [8, 16, 32, 64],
                "descriptor": "0x8000002000800000",
                "leading_byte_offset": 2048,
                "stride_byte_offset": 512,
                "swizzle_mode": 2,
                "starts": "(1,2,2):(0,64,256)",
            },
            "remedy": null,
        })
    );
}

#[test]
fn each_refusal_has_its_reason_and_each_remedy_is_legal() {
    for (tile, element, tma, wgmma, has_remedy) in [
        ("(64,64):(72,1)", "f16", "at byte 144", "(1,0) has the offset 72", true),
        ("(64,64):(64,1)", "f16", "", "(1,0) has the offset 64", true),
        ("S<3,4,3> o 0 o (64,64):(64,1)", "f16", "no swizzle Sw<3,4,3>", "no swizzle Sw<3,4,3>", true),
        ("Sw<3,3,3> o (64,32):(32,1)", "f16", "lines have 64 bytes", "(1,0) has the offset 32", true),
        ("Sw<3,2,3> o (32,8):(1,32)", "f32", "", "transposes only elements of 16 bits", true),
        ("Sw<3,3,3> o (8,64,2):(64,1,576)", "f16", "", "would start at byte 1152", true),
        ("(64,64):(0,1)", "f16", "overlaps", "overlaps", true),
        ("(64,64):(2,128)", "f16", "neither", "neither", true),
        ("(8,16):(16,1)", "f64", "", "no elements of 64 bits", false),
        ("(5,3):(3,1)", "f16", "lines have 6 bytes", "does not split", false),
        ("(64,64):(64,1)", "4", "no elements of 4 bits", "no elements of 4 bits", false),
        ("64 o Sw<3,3,3> o 0 o (8,64):(64,1)", "f16", "128 bytes into", "128 bytes into", false),
        ("(65536,65536):(1,65536)", "f16", "lies outside", "lies outside", false),
    ] {
        let verdicts = json(&["explain", tile, "--element", element, "--json"]);
        let text = output(&["explain", tile, "--element", element]).split_whitespace().collect::<Vec<_>>().join(" ");
        for (verdict, reason) in [(&verdicts["tma"], tma), (&verdicts["wgmma"], wgmma)] {
            assert_eq!(verdict["legal"], reason.is_empty(), "{verdicts}");
            assert!(verdict["reason"].as_str().unwrap_or("").contains(reason) && text.contains(reason), "{verdicts}");
            assert_eq!(verdict["help"].is_string(), !reason.is_empty(), "{verdicts}");
        }
        assert_eq!(verdicts["remedy"].is_string(), has_remedy, "{verdicts}");
        if let Some(remedy) = verdicts["remedy"].as_str() {
            let again = json(&["explain", remedy, "--element", element, "--json"]);
            assert!(again["tma"]["legal"] == true && again["wgmma"]["legal"] == true, "{again}");
        }
    }
}

#[test]
fn the_verdicts_come_unasked_only_for_a_tile_in_shared_memory() {
    for (text, is_judged) in [
        ("Sw<3,4,3>_smem_ptr[16b](0x400) o (_8,_64):(_64,_1)", true),
        ("tile_to_shape(GMMA::Layout_K_SW128_Atom<half_t>{}, Shape<_64,_64>{})", true),
        ("gmem_ptr[16b](0x400) o (_8,_64):(_64,_1)", false),
        ("local_partition(smem_ptr[16b](0x400) o (8,64):(64,1), (4,8):(8,1), 3)", false),
        ("(8,64):(64,1)", false),
    ] {
        assert_eq!(output(&["explain", text]).contains("In shared memory"), is_judged, "{text}");
    }
    assert!(output(&["explain", "Sw<3,3,3> o (4096,64):(64,1)", "--element", "f16"]).contains("at most 232448"));
    assert_refused(&["explain", "(8,64):(64,1)", "--json"], "add --element");
    assert_refused(&["explain", "(8,64)", "--element", "f16"], "only a layout or a tensor");
    assert_refused(&["explain", "composition((4,6):(6,1), 4:3)", "--json"], "cannot compose");
}

#[test]
fn the_narrower_choice_of_n_for_integers_is_stated() {
    let has_note =
        |tile, element| output(&["explain", tile, "--element", element]).contains("For integers, an N above 32");
    assert!(has_note("Sw<3,4,3> o (40,128):(128,1)", "i8"));
    assert!(!has_note("Sw<3,4,3> o (64,128):(128,1)", "i8") && !has_note("Sw<3,3,3> o (40,64):(64,1)", "f16"));
}
