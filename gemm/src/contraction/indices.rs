//! The index of each mode of A, B and C, and the extent of each index.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use layout_types::MAX_LEAVES;

use super::Refusal;
use super::text::{Equation, Subscripts};

/// An index of a contraction. Letters are ordered as an implicit output has them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Index {
    /// A mode under `...`, counted from the last of those, which is 1.
    Unnamed(usize),
    Letter(char),
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Letter(letter) => write!(f, "the index {letter}"),
            Self::Unnamed(from_last) => write!(f, "mode -{from_last} of `...`"),
        }
    }
}

/// A contraction whose text fits the extents of A and B. The product of its extents other than 0 fits in an `i64`.
pub(super) struct Indices {
    /// The index of each mode. A scalar has none, although its view may have modes of size 1.
    pub(super) a: Vec<Index>,
    pub(super) b: Vec<Index>,
    /// These all differ, and each is in A or in B.
    pub(super) c: Vec<Index>,
    pub(super) extents: BTreeMap<Index, u64>,
}

impl Indices {
    pub(super) fn new(text: &str, extents_of_a: &[u64], extents_of_b: &[u64]) -> Result<Self, Refusal> {
        let equation = Equation::parse(text)?;
        let a = indices_of_input("A", &equation.a, extents_of_a)?;
        let b = indices_of_input("B", &equation.b, extents_of_b)?;
        let subscripts_of_c = equation.c.unwrap_or_else(|| implicit_output(&equation.a, &equation.b));
        let c = indices_of_output(&subscripts_of_c, &a.iter().chain(&b).copied().collect())?;
        let in_a = extents_by_index("A", &a, extents_of_a)?;
        let in_b = extents_by_index("B", &b, extents_of_b)?;
        let extents = broadcast(in_a, in_b, &c)?;
        let terms = extents.values().try_fold(1_u64, |terms, &extent| terms.checked_mul(extent.max(1)));
        if terms.is_none_or(|terms| i64::try_from(terms).is_err()) {
            return Err(Refusal::limit("the product of its extents does not fit in 63 bits", "use smaller tensors"));
        }
        Ok(Self { a, b, c, extents })
    }

    pub(super) fn extents_of_c(&self) -> Vec<u64> {
        self.c.iter().map(|index| self.extents[index]).collect()
    }
}

/// Whether a tensor with these extents has exactly one element, and so can be a scalar.
pub(super) fn is_scalar(extents: &[u64]) -> bool {
    extents.iter().all(|&extent| extent == 1)
}

/// Extents in the notation of layouts, such as `(4,6)`.
pub(super) fn shape(extents: &[u64]) -> String {
    format!("({})", Vec::from_iter(extents.iter().map(u64::to_string)).join(","))
}

/// The letters, with `unnamed` modes in place of any `...`.
fn expand(Subscripts { letters, ellipsis }: &Subscripts, unnamed: usize) -> Vec<Index> {
    let mut indices = Vec::from_iter(letters.iter().copied().map(Index::Letter));
    if let Some(place) = *ellipsis {
        indices.splice(place..place, (1..=unnamed).rev().map(Index::Unnamed));
    }
    indices
}

fn indices_of_input(name: &str, subscripts: &Subscripts, extents: &[u64]) -> Result<Vec<Index>, Refusal> {
    let rank = extents.len();
    if rank > MAX_LEAVES {
        let reason = format_args!("{name} has {rank} modes, and the limit is {MAX_LEAVES}");
        return Err(Refusal::limit(reason, "merge neighbouring modes"));
    }
    let indices = expand(subscripts, rank.saturating_sub(subscripts.letters.len()));
    if indices.len() == rank || indices.is_empty() && is_scalar(extents) {
        return Ok(indices);
    }
    let named = match indices.len() {
        1 => "1 index".into(),
        count => format!("{count} indices"),
    };
    Err(Refusal::mistake(
        format_args!("it gives {name} {named}, but {name} has the shape {}", shape(extents)),
        "each mode has one index, and each index is one letter",
    ))
}

/// The extent of each index of one input. The modes of a diagonal must be equally long.
fn extents_by_index(name: &str, indices: &[Index], extents: &[u64]) -> Result<BTreeMap<Index, u64>, Refusal> {
    let mut by_index = BTreeMap::new();
    for (&index, &extent) in indices.iter().zip(extents) {
        if let Some(earlier) = by_index.insert(index, extent).filter(|&earlier| earlier != extent) {
            return Err(Refusal::mistake(
                format_args!("{index} has the extents {earlier} and {extent} in {name}"),
                "a repeated index takes a diagonal, so its modes need one extent",
            ));
        }
    }
    Ok(by_index)
}

/// The extents of both inputs together. Along an index of C, an extent of 1 yields to the other input's.
///
/// NumPy lets it yield along a summed index too, which turns a wrong K into a plausible result.
fn broadcast(
    mut extents: BTreeMap<Index, u64>,
    b: BTreeMap<Index, u64>,
    c: &[Index],
) -> Result<BTreeMap<Index, u64>, Refusal> {
    for (index, in_b) in b {
        let in_a = extents.entry(index).or_insert(in_b);
        let help = match (*in_a, in_b) {
            _ if *in_a == in_b => continue,
            _ if !c.contains(&index) => "it is summed over, so the two must be equal; for two sums, use two letters",
            (1, extent) | (extent, 1) => {
                *in_a = extent;
                continue;
            }
            _ => "the two must be equal, or one must be 1; a nested mode with a stride of 0 repeats each element",
        };
        return Err(Refusal::mistake(format_args!("{index} has the extent {in_a} in A, but {in_b} in B"), help));
    }
    Ok(extents)
}

/// As in NumPy: `...`, and then the letters that occur once, in the order of their code points.
fn implicit_output(a: &Subscripts, b: &Subscripts) -> Subscripts {
    let mut all = [&a.letters[..], &b.letters[..]].concat();
    all.sort_unstable();
    let letters = all.chunk_by(char::eq).filter(|same| same.len() == 1).flatten().copied().collect();
    Subscripts { letters, ellipsis: Some(0) }
}

fn indices_of_output(subscripts: &Subscripts, of_inputs: &BTreeSet<Index>) -> Result<Vec<Index>, Refusal> {
    let unnamed = of_inputs.iter().filter(|index| matches!(index, Index::Unnamed(_))).count();
    if unnamed > 0 && subscripts.ellipsis.is_none() {
        return Err(Refusal::mistake(
            "C has no `...` for the modes that it stands for in A or B",
            "write `...` after the arrow too, or give those modes letters to sum over them",
        ));
    }
    let indices = expand(subscripts, unnamed);
    for (place, index) in indices.iter().enumerate() {
        if !of_inputs.contains(index) {
            let reason = format_args!("{index} of C is in neither A nor B");
            return Err(Refusal::mistake(reason, "use only the letters before the arrow; capitals are other letters"));
        }
        if indices[..place].contains(index) {
            let reason = format_args!("C has {index} twice");
            return Err(Refusal::mistake(reason, "to write a diagonal, give C one mode with the sum of both strides"));
        }
    }
    Ok(indices)
}
