//! Python's keyword arguments.

use alloc::vec::Vec;

use super::Argument;
use crate::notation::names::{is_among, near};
use crate::notation::pasted::item::{Item, Operand, Read, refuse};
use crate::notation::pasted::located;
use crate::notation::{Form, LocatedError};

/// Functions, and their parameters in order. A `/` stands between two names of one parameter, and those after `[` may be
/// left out or be `None`.
const PARAMETERS: &[(&str, &str)] = &[
    ("make_layout Layout", "shape [ stride"),
    ("make_ordered_layout", "shape order"),
    ("make_identity_layout make_identity_tensor", "shape"),
    ("make_composed_layout", "inner offset outer"),
    ("make_swizzle", "b m s"),
    ("make_layout_like right_inverse left_inverse filter flatten depth product product_each", "input/layout/a"),
    ("size cosize rank shape get select", "obj/input/layout/a [ mode"),
    ("coalesce filter_zeros", "input/layout [ target_profile"),
    ("composition shape_div", "lhs rhs"),
    ("complement", "input/layout [ cotarget"),
    ("logical_divide zipped_divide tiled_divide flat_divide ceil_div", "target/input tiler"),
    ("logical_product zipped_product tiled_product flat_product blocked_product raked_product", "block tiler"),
    ("tile_to_shape", "atom trg_shape [ order"),
    ("max_common_layout max_common_vector", "a b"),
    ("append prepend", "input elem [ up_to_rank"),
    ("append_ones prepend_ones", "t [ up_to_rank"),
    ("group_modes", "input begin [ end"),
    ("slice_", "src coord"),
    ("slice_and_offset", "coord src"),
    ("dice", "src dicer"),
    ("crd2idx", "coord layout"),
    ("idx2crd", "idx shape"),
    ("recast_layout", "new_type_bits old_type_bits src_layout"),
    ("size_in_bytes", "dtype layout"),
    ("assume", "src [ divby"),
    ("make_ptr", "dtype value [ mem_space assumed_align swizzle_"),
    ("get_dyn_smem", "element_type [ alignment"),
    ("recast_ptr", "ptr [ swizzle_ dtype"),
    ("recast_tensor", "src dtype"),
    ("make_tensor", "iterator layout"),
    ("get_tensor", "layout [ swizzle dtype"),
    ("allocate_tensor", "element_type layout [ byte_alignment swizzle"),
    ("make_fragment make_rmem_tensor", "layout_or_shape dtype"),
    ("make_fragment_like make_rmem_tensor_like", "src [ dtype"),
    ("domain_offset", "coord tensor"),
    ("local_tile", "input tiler coord [ proj"),
    ("local_partition", "target tiler index [ proj"),
    ("make_layout_tv", "thr_layout val_layout"),
    ("make_tiled_mma", "op_or_atom [ atom_layout_mnk permutation_mnk"),
    ("make_tiled_copy", "atom layout_tv tiler_mn"),
    ("make_tiled_copy_tv", "atom thr_layout val_layout"),
    ("make_tiled_copy_A make_tiled_copy_B make_tiled_copy_C", "atom tiled_mma"),
    ("make_tiled_copy_S make_tiled_copy_D", "atom tiled_copy"),
    ("get_slice", "thr_idx"),
    ("make_copy_atom", "op copy_internal_type [ num_bits_per_copy"),
    ("make_smem_layout_atom", "kind element_type"),
    ("CopyG2SOp", "[ cache_mode"),
    ("LdMatrix8x8x16bOp StMatrix8x8x16bOp", "[ transpose num_matrices"),
    ("MmaUniversalOp", "abacc_dtype"),
    (
        "MmaF16BF16Op MmaFP8Op",
        "ab_dtype acc_dtype shape_mnk/instruction_shape [ cta_group a_src a_major_mode b_major_mode",
    ),
    (
        "MmaF8Op MmaI8Op MmaF8F6F4Op",
        "a_dtype/ab_dtype [ b_dtype acc_dtype instruction_shape cta_group a_src a_major_mode b_major_mode",
    ),
    ("MmaTF32Op", "shape_mnk/instruction_shape [ cta_group a_src a_major_mode b_major_mode"),
];

/// The arguments of `function`, in the order of its parameters. One that is left out before another is `None`.
pub(super) fn in_order<'a>(function: &str, arguments: Vec<Argument<'a>>) -> Read<Vec<Operand<'a>>> {
    let list = PARAMETERS.iter().find(|(functions, _)| is_among(function, functions)).map_or("", |(_, list)| list);
    let parameters = || list.split_whitespace().filter(|parameter| *parameter != "[");
    let required = list.split_whitespace().take_while(|parameter| *parameter != "[").count();
    let has_optional = list.contains('[');
    // The instructions of one name differ in their parameters, so theirs are told apart by kind, and not by place.
    let is_instruction = function.starts_with("Mma");
    let mut ordered = Vec::<Option<Operand>>::new();
    for Argument { keyword, operand } in arguments {
        let Some((keyword, position)) = keyword else {
            ordered.push(Some(operand));
            continue;
        };
        let Some(place) = parameters().position(|names| names.split('/').any(|name| name == keyword)) else {
            return Err(LocatedError::unknown_name(
                keyword,
                near(keyword, parameters().flat_map(|names| names.split('/'))),
                &position,
            )
            .into());
        };
        let place = if is_instruction { ordered.len() } else { place };
        if ordered.len() <= place {
            ordered.resize(place + 1, None);
        }
        if ordered[place].replace(operand).is_some() {
            return refuse!(&position, "`{keyword}` is given twice");
        }
    }
    let is_none = |operand: &Operand| matches!(&operand.item, Item::Value(value) if matches!(value.form, Form::Keep));
    while has_optional
        && ordered.len() > required
        && ordered.last().is_some_and(|last| last.as_ref().is_none_or(is_none))
    {
        ordered.pop();
    }
    let position = ordered.last().and_then(Option::as_ref).map_or(0..0, |last| last.position.clone());
    Ok(ordered
        .into_iter()
        .map(|operand| operand.unwrap_or_else(|| Operand::of(located(Form::Keep, &position))))
        .collect())
}
