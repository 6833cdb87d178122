//! The names of element types, and the nearest of any names to a misspelt one.

use super::{is_atom, tma};

/// The element types, by their names in C++, Python and Rust, with their widths in bits.
pub(super) const ELEMENT_TYPES: [(u32, &str); 7] = [
    (1, "uint1_t uint1b_t"),
    (4, "int4_t uint4_t int4b_t uint4b_t float_e2m1_t Float4E2M1FN i4 f4E2M1FN"),
    (
        8,
        "int8_t uint8_t float_e4m3_t float_e5m2_t Int8 Uint8 Float8E4M3FN Float8E5M2 i8 u8 ui8 e4m3 e5m2 f8E4M3FN f8E5M2",
    ),
    (
        16,
        "half_t bfloat16_t int16_t uint16_t half __half __nv_bfloat16 Float16 BFloat16 Int16 Uint16 f16 bf16 i16 u16 ui16",
    ),
    (32, "float tfloat32_t int int32_t uint32_t Float32 TFloat32 Int32 Uint32 f32 tf32 i32 u32 ui32"),
    (64, "double int64_t uint64_t float2 Float64 Int64 Uint64 f64 i64 u64 ui64"),
    (128, "uint128_t float4 Int128 Uint128 i128 u128"),
];

/// Whether `name` is one of the words of `list`, which has one space between each two.
pub(super) fn is_among(name: &str, list: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|known| known == name.as_bytes())
}

/// The width in bits of the element type that C++, Python or Rust calls `name`.
///
/// ```
/// assert_eq!(["half_t", "Float16", "f16", "text"].map(layout_core::element_bits), [Some(16), Some(16), Some(16), None]);
/// ```
pub fn element_bits(name: &str) -> Option<u32> {
    ELEMENT_TYPES.iter().find(|(_, names)| is_among(name, names)).map(|(bits, _)| *bits)
}

/// Whether `name` means something in the notation when it stands alone.
pub fn is_keyword(name: &str) -> bool {
    matches!(name, "o" | "X" | "LayoutLeft" | "LayoutRight")
        || element_bits(name).is_some()
        || is_atom(name)
        || is_among(name, tma::INSTRUCTIONS)
}

/// The known name that is most like `name`, and how many letters they differ in.
pub(super) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> (&'a str, usize) {
    // Only the start of a long name is compared, which bounds the time.
    let start = name.get(..40).unwrap_or(name);
    let scored = known.map(|known| (known, letters_apart(known, start)));
    // Of equally near names, one with the same first letter wins.
    scored.min_by_key(|(known, apart)| (*apart, known.get(..1) != name.get(..1))).unwrap_or_default()
}

/// The known name that `name` may be a misspelling of: one letter is wrong, or no more than about a third differ.
pub(super) fn near<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // A wrong letter counts twice, and in a shorter name it would change the whole word.
    const SHORTEST_WITH_WRONG_LETTER: usize = 4;
    let (nearest, apart) = nearest(name, known);
    let is_near = 3 * apart <= name.len() + 1 || apart <= 2 && name.len() >= SHORTEST_WITH_WRONG_LETTER;
    Some(nearest).filter(|nearest| is_near && !nearest.is_empty())
}

/// The number of letters to delete and insert to turn one name into the other, ignoring case.
fn letters_apart(a: &str, b: &str) -> usize {
    // One row of the table of longest common subsequences.
    let mut common = alloc::vec![0; b.len() + 1];
    for x in a.bytes() {
        let mut diagonal = 0;
        for (j, y) in b.bytes().enumerate() {
            let longest = if x.eq_ignore_ascii_case(&y) { diagonal + 1 } else { common[j].max(common[j + 1]) };
            diagonal = core::mem::replace(&mut common[j + 1], longest);
        }
    }
    a.len() + b.len() - 2 * common[b.len()]
}
