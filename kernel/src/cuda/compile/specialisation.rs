//! What a kernel's source may assume of its arguments. Calls that agree in this share one compiled kernel.

use std::fmt;

use layout_types::DynSwizzle;

use crate::Dtype;
use crate::call::{Argument, Call, Guard, Integer, Leaf, MAX_GUARDS, Operand};
use crate::cuda::element::{VECTOR_BYTES, per_vector};
use crate::cuda::lower::gcd;
use crate::cuda::runtime::MAX_BATCH_LEAVES;
use crate::tile::ir::{Axis, BATCH, COLUMNS, MODE_NAMES, Parameter};

/// A tensor map's pitches are below this many bytes.
const TMA_PITCH_LIMIT: i64 = 1 << 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Specialisation {
    /// One for each parameter that is a tensor.
    pub(super) forms: Vec<Option<Form>>,
    /// Whether the grid has one tile across, and whether it has one matrix. Each saves a division in every thread.
    pub(crate) is_one_tile_wide: bool,
    pub(crate) is_one_matrix: bool,
}

/// An operand, less its run-time integers and its address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub(crate) modes: [Vec<LeafForm>; 3],
    pub(crate) guards: Vec<Guard>,
    /// With the offset before it. Without a swizzle, that offset is part of the address.
    pub(crate) swizzle: Option<(DynSwizzle, i64)>,
    /// The axis along which elements lie closest.
    pub(crate) fastest: Axis,
    /// From each index along that axis that is a multiple of this, so many elements are consecutive and aligned as one.
    /// The last such vector may pass the end of the mode.
    pub(crate) alignment: i64,
    /// The same, for vectors that lie wholly inside or wholly outside.
    pub(crate) vector: i64,
    /// Whether a tensor map can describe it, with lines along the fastest axis.
    pub(crate) suits_tma: bool,
    /// Whether the offsets within each nested mode fit in an `i32`.
    pub(crate) has_small_offsets: bool,
    /// Whether TMA may leave out the rows of a tile that lie past the end, where it would be slow to write zeros. Only a
    /// library says so, of an operand whose tiles start at multiples of their height.
    pub(crate) needs_no_padding_rows: bool,
}

/// A leaf, with `None` for an integer that is a parameter of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LeafForm {
    pub(crate) extent: Option<i64>,
    pub(crate) stride: Option<i64>,
    pub(crate) guard_steps: [i64; MAX_GUARDS],
}

impl Specialisation {
    pub(crate) fn of(call: &Call<'_>) -> Self {
        let form = |(argument, parameter): (&Argument, &Parameter)| match argument {
            Argument::Tensor(operand) => Some(Form::of(operand, parameter.ty().dtype())),
            Argument::Scalar(_) => None,
        };
        Self {
            forms: call.arguments().iter().zip(&call.program().parameters).map(form).collect(),
            is_one_tile_wide: call.grid()[COLUMNS] == 1,
            is_one_matrix: call.grid()[BATCH] == 1,
        }
    }

    /// That of a parameter which is a tensor.
    pub(crate) fn form(&self, parameter: usize) -> &Form {
        self.forms[parameter].as_ref().expect("the parameter is a tensor")
    }
}

/// The address that a kernel counts an operand's offsets from.
pub(crate) fn base_address(operand: &Operand, element: Dtype) -> u64 {
    let offset = if operand.is_swizzled() { 0 } else { operand.offset };
    (operand.origin.expose_provenance() as u64).wrapping_add_signed(offset.wrapping_mul(element.bytes()))
}

/// Whether a leaf's coordinate changes the address.
pub(crate) fn moves(leaf: &Leaf) -> bool {
    leaf.extent.value > 1 && leaf.stride.value != 0
}

impl LeafForm {
    fn of(leaf: &Leaf) -> Self {
        let known = |integer: Integer| integer.is_static.then_some(integer.value);
        // Vectors and tensor maps depend on strides of 0 and 1, so those are constants too.
        let stride = match leaf.stride.value {
            _ if !moves(leaf) => Some(0),
            1 => Some(1),
            _ => known(leaf.stride),
        };
        Self { extent: known(leaf.extent), stride, guard_steps: leaf.guard_steps }
    }
}

impl Form {
    /// Whether the source may assume a stride of 1 from a column to the next.
    pub(super) fn has_consecutive_columns(&self) -> bool {
        self.modes[COLUMNS][0].stride == Some(1)
    }

    fn of(operand: &Operand, element: Dtype) -> Self {
        let first_leaf = |axis: Axis| operand.modes[axis as usize].leaves()[0];
        let distance = |axis: Axis| {
            let leaf = first_leaf(axis);
            if moves(&leaf) { leaf.stride.value.unsigned_abs() } else { u64::MAX }
        };
        let fastest = if distance(Axis::Rows) < distance(Axis::Columns) { Axis::Rows } else { Axis::Columns };
        let alignment = alignment(operand, element, fastest);
        let reach = |leaf: &Leaf| i128::from(leaf.stride.value).abs() * i128::from(leaf.extent.value);
        let mut nested_modes = operand.modes.iter().filter(|mode| mode.stride().is_none());
        Self {
            modes: operand.modes.each_ref().map(|mode| mode.leaves().iter().map(LeafForm::of).collect()),
            guards: operand.guards.clone(),
            swizzle: operand.is_swizzled().then_some((operand.swizzle, operand.offset)),
            fastest,
            alignment,
            vector: gcd(alignment, first_leaf(fastest).extent.value),
            suits_tma: alignment == per_vector(element) && suits_tma(operand, element, fastest),
            has_small_offsets: nested_modes
                .all(|mode| mode.leaves().iter().map(reach).sum::<i128>() <= i32::MAX.into()),
            needs_no_padding_rows: false,
        }
    }
}

fn alignment(operand: &Operand, element: Dtype, axis: Axis) -> i64 {
    let [first, outer @ ..] = operand.modes[axis as usize].leaves() else { unreachable!("a mode has a leaf") };
    if !moves(first) || first.stride.value != 1 || first.guard_steps != [0; MAX_GUARDS] || operand.is_swizzled() {
        return 1;
    }
    let other_modes = [axis.other() as usize, BATCH].map(|mode| operand.modes[mode].leaves());
    let strides = outer.iter().chain(other_modes.into_iter().flatten()).filter(|leaf| moves(leaf));
    let address = (base_address(operand, element) % VECTOR_BYTES as u64) as i64 / element.bytes();
    // A vector must not carry from the first leaf into the next.
    let carry = if outer.is_empty() { 0 } else { first.extent.value };
    let multiples = strides.map(|leaf| leaf.stride.value % VECTOR_BYTES).chain([address, carry]);
    multiples.fold(per_vector(element), gcd)
}

/// For an operand whose vectors along `axis` are aligned.
fn suits_tma(operand: &Operand, element: Dtype, axis: Axis) -> bool {
    let is_pitch = |leaf: &Leaf| (1..TMA_PITCH_LIMIT / element.bytes()).contains(&leaf.stride.value);
    let batch: Vec<_> = operand.modes[BATCH].leaves().iter().filter(|leaf| moves(leaf)).collect();
    let lines_suit = match operand.modes[axis.other() as usize].leaves() {
        [lines] => lines.extent.value == 1 || is_pitch(lines),
        _ => false,
    };
    operand.guards.is_empty()
        && !operand.is_empty()
        && operand.modes[axis as usize].stride().is_some()
        && lines_suit
        && batch.len() <= MAX_BATCH_LEAVES
        && batch.into_iter().all(is_pitch)
}

/// The layout, with `?` for each parameter of the kernel, and then what else is assumed.
impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tuples = |integer: fn(&LeafForm) -> Option<i64>| {
            let text = |leaf: &LeafForm| integer(leaf).map_or("?".into(), |value| value.to_string());
            let of_mode = |leaves: &Vec<LeafForm>| match &leaves[..] {
                [leaf] => text(leaf),
                leaves => format!("({})", leaves.iter().map(text).collect::<Vec<_>>().join(",")),
            };
            self.modes.each_ref().map(of_mode).join(",")
        };
        if let Some((swizzle, offset)) = self.swizzle {
            write!(f, "{swizzle} o {offset} o ")?;
        }
        write!(f, "({}):({})", tuples(|leaf| leaf.extent), tuples(|leaf| leaf.stride))?;
        if self.alignment > 1 {
            write!(f, ", aligned to {} elements", self.alignment)?;
        }
        if self.vector > 1 {
            write!(f, ", with a multiple of {} {}", self.vector, MODE_NAMES[self.fastest as usize])?;
        }
        if !self.guards.is_empty() { f.write_str(", masked") } else { Ok(()) }
    }
}
