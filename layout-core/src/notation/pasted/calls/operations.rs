//! The instructions of Python's `cute.nvgpu`, and the functions that make atoms of them.

use alloc::format;
use alloc::vec::Vec;

use super::Call;
use crate::notation::atoms::{self, NamedAtom};
use crate::notation::pasted::item::{Item, Operand, Read, refusal, refuse};
use crate::notation::pasted::reader::Reader;
use crate::notation::pasted::{integer, literal, located, template};
use crate::notation::{Form, LocatedError};
use crate::{DynMmaAtom, Value};

pub(super) const NAMES: &str = "MmaUniversalOp MmaF16BF16Op MmaTF32Op MmaFP8Op MmaF8Op MmaI8Op MmaF8F6F4Op CopyUniversalOp CopyG2SOp \
    LdMatrix8x8x16bOp StMatrix8x8x16bOp make_smem_layout_atom";

/// `ldmatrix` and then `stmatrix`, without and with transposing, for 1, 2 and 4 matrices.
const MATRIX_COPIES: [[[&str; 3]; 2]; 2] = [
    [
        ["SM75_U32x1_LDSM_N", "SM75_U32x2_LDSM_N", "SM75_U32x4_LDSM_N"],
        ["SM75_U16x2_LDSM_T", "SM75_U16x4_LDSM_T", "SM75_U16x8_LDSM_T"],
    ],
    [
        ["SM90_U32x1_STSM_N", "SM90_U32x2_STSM_N", "SM90_U32x4_STSM_N"],
        ["SM90_U16x2_STSM_T", "SM90_U16x4_STSM_T", "SM90_U16x8_STSM_T"],
    ],
];
/// A swizzle of bytes moves units of 2^4 bytes, and reads which run of 2^3 units they are in.
const UNIT_AND_RUN: [i64; 2] = [4, 3];

impl<'a> Reader<'_, 'a> {
    pub(super) fn operation(&mut self, call: &Call<'a, Operand<'a>>) -> Read<Option<Item<'a>>> {
        let position = &call.position;
        Ok(Some(Item::Value(match call.parts() {
            ("MmaUniversalOp", [], [_]) => template("UniversalFMA", [], position),
            (name, [], arguments) if name.starts_with("Mma") => {
                let atom = self.mma_operation(call, arguments)?;
                literal(Value::from(atom).0, position)
            }
            ("make_mma_atom", [], [operation]) => operation.expr()?,
            ("CopyUniversalOp", [], []) | ("CopyG2SOp", [], [] | [_]) => return Ok(Some(Item::AnyWidthCopy)),
            (name @ ("LdMatrix8x8x16bOp" | "StMatrix8x8x16bOp"), [], arguments) if arguments.len() <= 2 => {
                let mut given = |index: usize, default| match arguments.get(index) {
                    Some(Operand { item: Item::Value(value), .. }) if matches!(value.form, Form::Keep) => Ok(default),
                    argument => argument.map_or(Ok(default), |argument| self.number(argument)),
                };
                let (transposes, count) = (given(0, 0)? != 0, given(1, 1)?);
                let Some(count) = [1, 2, 4].iter().position(|known| *known == count) else {
                    return refuse!(position, "`{name}` moves 1, 2 or 4 matrices, not {count}");
                };
                template(
                    MATRIX_COPIES[usize::from(name.starts_with("St"))][usize::from(transposes)][count],
                    [],
                    position,
                )
            }
            ("make_copy_atom", [], [operation, element, bits @ ..]) if bits.len() <= 1 => {
                let instruction = match (&operation.item, bits) {
                    (Item::AnyWidthCopy, [bits]) if self.number(bits)? != 0 => {
                        template("UniversalCopy", [bits.expr()?], position)
                    }
                    (Item::AnyWidthCopy, _) => template("UniversalCopy", [element.expr()?], position),
                    _ => operation.expr()?,
                };
                template("Copy_Atom", [instruction, element.expr()?], position)
            }
            // Its swizzle is the one for bytes, though its layout counts elements. A kernel puts that on the pointer.
            ("make_smem_layout_atom", [], [Operand { item: Item::Choice(kind), .. }, element]) => {
                let Some(NamedAtom::Shared(shared)) = atoms::lookup(&format!("Layout_{kind}_Atom")) else {
                    return refuse!(position, "unknown atom `{kind:.40}`\nhelp: paste what CuTe's `print` gives");
                };
                let in_elements = shared.in_elements(element.element()?.bits as usize);
                let layout = in_elements.map_err(|error| LocatedError { error, position: position.clone() })?;
                let bits = layout.swizzle().map_or(0, |(swizzle, _)| swizzle.bits().into());
                let swizzle = template(
                    "Sw",
                    [bits, UNIT_AND_RUN[0], UNIT_AND_RUN[1]].map(|number| integer(number, position)),
                    position,
                );
                located(
                    Form::Chain([swizzle, integer(0, position), literal(layout.unswizzled().datum, position)].into()),
                    position,
                )
            }
            _ => return Ok(None),
        })))
    }

    /// The atom of an MMA instruction. Those of `warp`, `warpgroup` and `tcgen05` share their names, and differ in how many
    /// operands they take. The types and the orders of A and B change no layout.
    fn mma_operation(&mut self, call: &Call<'a, Operand<'a>>, arguments: &[Operand<'a>]) -> Read<DynMmaAtom> {
        let name = call.name;
        let lacking =
            |what: &str| refusal!(&call.position, "`{name}` is not given {what}\nhelp: write it out in the call");
        let shape = arguments
            .iter()
            .find(|argument| matches!(argument.item, Item::Value(_)))
            .ok_or_else(|| lacking("a known shape"))?;
        let extents = self
            .items(&shape.expr()?)?
            .iter()
            .map(|extent| Ok(self.integer(extent)?.value))
            .collect::<Read<Vec<_>>>()?;
        let [m, n, k] = extents[..] else { return Err(shape.is_not("a shape (M,N,K)")) };
        let bits = match name {
            "MmaTF32Op" => 32,
            "MmaF16BF16Op" => 16,
            _ => 8,
        };
        let has =
            |wanted| arguments.iter().any(|argument| matches!(argument.item, Item::Choice(choice) if choice == wanted));
        let atom = match (name, arguments.len()) {
            ("MmaF16BF16Op" | "MmaFP8Op", 3) | ("MmaTF32Op", 1) => DynMmaAtom::mma_sync([m, n, k], bits),
            ("MmaF16BF16Op", 6) | ("MmaF8Op" | "MmaI8Op", 7) if has("SMEM") => DynMmaAtom::wgmma_ss(n, bits),
            ("MmaF16BF16Op", 6) | ("MmaF8Op" | "MmaI8Op", 7) if has("RMEM") => DynMmaAtom::wgmma_rs(n, bits),
            ("MmaF16BF16Op", 6) | ("MmaF8Op" | "MmaI8Op", 7) => return Err(lacking("a known OperandSource")),
            _ if has("ONE") || has("TWO") => DynMmaAtom::tcgen05(if has("TWO") { 2 } else { 1 }, [m, n], bits),
            _ => return Err(lacking("a known CtaGroup")),
        };
        match atom.ok().filter(|atom| atom.shape_mnk() == [m, n, k]) {
            Some(atom) => Ok(atom),
            None => refuse!(
                &call.position,
                "unknown atom `{name}` of the shape ({m},{n},{k})\nhelp: paste what CuTe's `print` gives"
            ),
        }
    }
}
