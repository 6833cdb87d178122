//! Sorts the loops of a contraction into M, N, K and the batch, and orders each group for packing.
//!
//! Any order gives the right result, if the tensors share it. But a block is packed by vectors only along the first
//! leaf of a mode, and is read quickly only if it covers whole cache lines.

use super::{Loop, Refusal, Role};

/// The steps that a run of neighbouring elements should have. That is a few vectors, and a few cache lines.
const RUN: i64 = 32;

/// The loops of `C[m,n,batch] = sum over k of A[m,k,batch] * B[k,n,batch]`, first fastest. Each group's size fits in an
/// `isize`.
#[derive(Debug, Default)]
pub(crate) struct Groups {
    pub(crate) m: Vec<Loop>,
    pub(crate) n: Vec<Loop>,
    pub(crate) k: Vec<Loop>,
    pub(crate) batch: Vec<Loop>,
}

impl Groups {
    pub(super) fn new(loops: Vec<Loop>) -> Result<Self, Refusal> {
        let mut groups = Self::default();
        for each in &loops {
            // Strides decide this, and not letters. So a batch that shares one B becomes more rows of a single product.
            let group = match (each.leaf(Role::A).stride, each.leaf(Role::B).stride) {
                _ if each.is_summed => &mut groups.k,
                (_, 0) => &mut groups.m,
                (0, _) => &mut groups.n,
                _ => &mut groups.batch,
            };
            group.push(*each);
        }
        let Self { m, n, k, batch } = &mut groups;
        if [&*m, n, k, batch].into_iter().any(|group| isize::try_from(size(group)).is_err()) {
            let reason = format_args!("on this target M, N, K and the batch have at most {} indices", isize::MAX);
            return Err(Refusal::limit(reason, "use smaller tensors"));
        }
        // With an empty loop, A and B are not read.
        if size(&loops) == 0 {
            return Ok(groups);
        }
        let [a, b, c] = [Role::A, Role::B, Role::C].map(|role| Traffic::of(role, &loops));
        order_kept(m, c, a);
        order_kept(n, c, b);
        let leader_of_k = leader(k, a, b);
        sort_by_stride(k, leader_of_k);
        sort_by_stride(batch, Role::C);
        Ok(groups)
    }
}

fn size<'a>(loops: impl IntoIterator<Item = &'a Loop>) -> i64 {
    loops.into_iter().map(|each| each.extent).product()
}

/// How much one tensor depends on the order of the loops.
#[derive(Clone, Copy)]
struct Traffic {
    role: Role,
    elements: i64,
    /// The loop with the least stride other than 0.
    fastest: Option<Loop>,
}

impl Traffic {
    fn of(role: Role, loops: &[Loop]) -> Self {
        let moving = loops.iter().filter(|each| each.leaf(role).stride != 0);
        let fastest = moving.clone().min_by_key(|each| each.leaf(role).stride.unsigned_abs()).copied();
        Self { role, elements: size(moving), fastest }
    }

    fn is_fastest_in(&self, loops: &[Loop]) -> bool {
        self.fastest.is_some_and(|fastest| loops.contains(&fastest))
    }
}

/// The tensor in whose order a group should be: the one whose fastest loop is in it, or else the larger, or else `first`.
fn leader(group: &[Loop], first: Traffic, second: Traffic) -> Role {
    let claim = |tensor: Traffic| (tensor.is_fastest_in(group), tensor.elements);
    if claim(second) > claim(first) { second.role } else { first.role }
}

/// Orders M or N, which `input` shares with C.
///
/// C's fastest loop comes first whatever the sizes, because scattered stores cost much more than scattered loads. If the
/// input's fastest loop is in the group too, it follows after one run, so that a block covers whole cache lines of both.
fn order_kept(group: &mut Vec<Loop>, c: Traffic, input: Traffic) {
    if !c.is_fastest_in(group) {
        let role = leader(group, c, input);
        return sort_by_stride(group, role);
    }
    sort_by_stride(group, Role::C);
    if input.is_fastest_in(group) && input.fastest != c.fastest {
        let mut runs = take_run(group);
        sort_by_stride(group, input.role);
        runs.extend(take_run(group));
        sort_by_stride(group, Role::C);
        group.splice(..0, runs);
    }
}

/// Puts the loops in the order of one tensor's memory. Those that it does not move along come last.
fn sort_by_stride(loops: &mut [Loop], role: Role) {
    loops.sort_by_key(|each| (each.leaf(role).stride == 0, each.leaf(role).stride.unsigned_abs()));
}

/// Removes loops from the start until they have [`RUN`] steps together. A long last loop is divided if it can be.
fn take_run(loops: &mut Vec<Loop>) -> Vec<Loop> {
    let mut run = Vec::new();
    while size(&run) < RUN && !loops.is_empty() {
        let least = (RUN + size(&run) - 1) / size(&run);
        let extent = loops[0].extent;
        // The divisor with the most factors of 2 leaves the fewest partial vectors.
        let divisors = (least..extent.min(2 * least)).filter(|steps| extent % steps == 0);
        match divisors.max_by_key(|steps| steps.trailing_zeros()) {
            Some(steps) => {
                let (within, rest) = loops[0].divide(steps);
                run.push(within);
                loops[0] = rest;
            }
            None => run.push(loops.remove(0)),
        }
    }
    run
}

#[cfg(test)]
mod tests {
    use layout_types::{DynLayout, Value};

    use super::*;
    use crate::contraction::{Layouts, plan};

    /// The extent and the stride in A of each loop of M, N, K and the batch, for row-major tensors.
    fn groups(text: &str, shapes: [&[i64]; 3]) -> [Vec<(i64, i64)>; 4] {
        let [a, b, c] =
            shapes.map(|shape| DynLayout::make_ordered_layout(shape.to_vec(), Value::LAYOUT_RIGHT).unwrap());
        let Groups { m, n, k, batch } =
            plan(text, &Layouts { a: &a, b: &b, c: &c, bias: None, residual: None }).unwrap();
        [m, n, k, batch].map(|group| group.iter().map(|each| (each.extent, each.leaf(Role::A).stride)).collect())
    }

    #[test]
    fn the_groups_are_those_that_one_would_write() {
        let [m, n, k, batch] = groups("aebf,dfce->abcd", [&[2, 7, 3, 8], &[5, 8, 4, 7], &[2, 3, 4, 5]]);
        assert_eq!((m, n, batch), (vec![(3, 8), (2, 168)], vec![(5, 0), (4, 0)], vec![]));
        // B is the larger input, so K has its order.
        assert_eq!(k, [(7, 24), (8, 1)]);
    }

    #[test]
    fn a_batch_that_shares_b_is_one_product() {
        let [m, _, _, batch] = groups("bij,bjk->bik", [&[5, 2, 3], &[1, 3, 4], &[5, 2, 4]]);
        assert_eq!((m, batch), (vec![(2, 3), (5, 6)], vec![]));
    }

    #[test]
    fn rival_orders_get_a_run_each() {
        let [m, ..] = groups("kab,k->ba", [&[2, 96, 64], &[2], &[64, 96]]);
        assert_eq!(m, [(32, 64), (32, 1), (3, 2048), (2, 32)]);
    }
}
