//! Atoms run on the CPU, lane by lane. As on a GPU, data passes between lanes only as the atom's layouts say.

use core::marker::PhantomData;
use core::ops::{Add, Mul};

use layout_core::__private::refuse_types;

use super::*;
use crate::functions::{make_identity_tensor, make_layout};
use crate::type_level::build_checks::count;
use crate::values::structure::to_usize;
use crate::values::structure::{Strided, Structure};
use crate::{Fragment, View, ViewMut};

/// The (lane, value) that holds `index` in a layout from (lane, value). Of lanes that share it, this is the first.
fn holder(values: impl Layout, index: i64) -> (usize, usize) {
    let (place, [lanes, _]) = (values.right_inverse().at(index) as usize, values.extents());
    (place % lanes, place / lanes)
}

/// The (lane, value) from which `lane` gets `index`: its own copy, or that of a lane which shares what it shares.
fn nearest_holder(values: impl Layout, lane: usize, index: i64) -> (usize, usize) {
    let (first, value) = holder(values, index);
    (first + lane - holder(values, values.at((lane, 0))).0, value)
}

/// The layout from (lane, value) that `Rule` reads from an atom.
type LaneValues<Rule, Atom, Which> = <Outcome<Rule, Atom, Which> as Export>::AsLayout;
/// The modes of `L` after the first.
type LaterModes<L> = <<L as Structure>::Inner as Strided>::Tail;

/// The size of the first mode, or 0 if that is not static.
const fn first_size<L: Structure>() -> usize {
    match <L::Inner as Strided>::Head::COUNT {
        Some(size) => to_usize(size),
        None => 0,
    }
}

/// The number of values that each lane has in a static layout from (lane, value).
const fn values_per_lane<L: Layout>() -> usize {
    first_size::<LaterModes<L>>()
}

/// The sizes of a fragment's three modes.
const fn sizes<L: Layout>() -> [usize; 3] {
    [first_size::<L>(), first_size::<LaterModes<L>>(), first_size::<LaterModes<LaterModes<L>>>()]
}

/// The position of (value, repeat, repeat) among the indices of a fragment.
fn index_of<L: Layout>(value: usize, first: usize, second: usize) -> usize {
    let [values, firsts, seconds] = sizes::<L>();
    make_layout((values, firsts, seconds)).at((value, first, second)) as usize
}

/// Checks that fragments with the layouts `A`, `B` and `C` make a product for `Atom`.
#[track_caller]
const fn check_product<Atom: Operand, A: Layout, B: Layout, C: Layout>() {
    let [a_values, a_rows, a_depth] = sizes::<A>();
    let [b_values, b_columns, b_depth] = sizes::<B>();
    let [c_values, rows, columns] = sizes::<C>();
    let a_held = values_per_lane::<LaneValues<op::mma_part, Atom, U2>>();
    let b_held = values_per_lane::<LaneValues<op::mma_part, Atom, U3>>();
    let c_held = values_per_lane::<LaneValues<op::mma_part, Atom, U4>>();

    let ranks_fit = A::RANK == 3 && B::RANK == 3 && C::RANK == 3;
    let values_fit = a_values == a_held && b_values == b_held && c_values == c_held;
    let repeats_fit = a_rows == rows && b_columns == columns && a_depth == b_depth;
    if !(ranks_fit && values_fit && repeats_fit) {
        let message = "the fragments {0}, {1} and {2} do not make a product\n\
                       help: this atom takes the shapes ({3},M,K), ({4},N,K) and ({5},M,N)";
        let (a, b, c) = (A::Term::NODE, B::Term::NODE, C::Term::NODE);
        refuse_types(message, &[a, b, c, &count(a_held), &count(b_held), &count(c_held)]);
    }
}

/// Checks that parts with the layouts `From` and `To`, if their sizes are static, hold equally many of `Atom`'s values.
#[track_caller]
const fn check_parts<Atom: Operand, From: Layout, To: Layout>() -> CheckedParts<From, To> {
    let (Some(from), Some(to)) = (From::Inner::COUNT, To::Inner::COUNT) else { return CheckedParts(PhantomData) };
    let read = values_per_lane::<LaneValues<op::copy_part, Atom, U1>>();
    let written = values_per_lane::<LaneValues<op::copy_part, Atom, U2>>();
    if repeats_of(to_usize(from), to_usize(to), read, written).is_none() {
        let message = "cannot copy {0} to {1} with an atom that reads {2} values and writes {3}\n\
                       help: take both parts from one tile, with `partitions_S` and `partitions_D` or `retile`";
        refuse_types(message, &[From::Term::NODE, To::Term::NODE, &count(read), &count(written)]);
    }
    CheckedParts(PhantomData)
}

/// Lets the compiler infer the layouts for `check_parts`, where they are `impl Layout` and have no name.
struct CheckedParts<From, To>(PhantomData<(From, To)>);

impl<From, To> CheckedParts<From, To> {
    fn of<T>(self, _: &[View<'_, T, From>], _: &[ViewMut<'_, T, To>]) {}
}

/// How often an atom runs to copy `from` values to `to` values, if it does so exactly.
const fn repeats_of(from: usize, to: usize, read: usize, written: usize) -> Option<usize> {
    match from.checked_div(read) {
        Some(repeats) if from == repeats * read && to == repeats * written => Some(repeats),
        _ => None,
    }
}

impl<P: Operand> TiledMma<P> {
    /// Runs `C += A * Bᵀ` for all threads, on the CPU. Each slice has one fragment for each thread, with the modes
    /// (value, M, K), (value, N, K) and (value, M, N). It is meant for tests, not for speed.
    ///
    /// Products are summed in `C`. Where atoms lie along K, each has its own partial sum. Fragments of other shapes
    /// fail the build. Panics, before any write, unless there is a fragment for each thread.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mma = layout!(make_tiled_mma(SM80_8x8x4_F64F64F64F64_TN));
    /// let (data, mut out): (Vec<f64>, _) = ((0..32).map(f64::from).collect(), [0.0; 64]);
    /// let (a, c) = (View::new(&data, layout!((8, 4):(4, 1)))?, ViewMut::new(&mut out, layout!((8, 8):(8, 1)))?);
    ///
    /// let a_registers: Vec<_> = mma.partitions_A(a).map(View::to_fragment).collect();
    /// let b_registers: Vec<_> = mma.partitions_B(a).map(View::to_fragment).collect();
    /// let mut sums = [mma.get_slice(0).partition_fragment_C::<f64, _>(&c); 32];
    /// mma.gemm(&a_registers, &b_registers, &mut sums);
    /// mma.partitions_C(c).zip(&sums).for_each(|(part, sum)| copy(sum.view(), part));
    /// assert_eq!(out[1], 0.0 * 4.0 + 1.0 * 5.0 + 2.0 * 6.0 + 3.0 * 7.0);
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[track_caller]
    pub fn gemm<A, B, C, LA: Layout, LB: Layout, LC: Layout>(
        self,
        a: &[Fragment<A, LA>],
        b: &[Fragment<B, LB>],
        c: &mut [Fragment<C, LC>],
    ) where
        A: Copy + Into<C>,
        B: Copy + Into<C>,
        C: Copy + Add<Output = C> + Mul<Output = C>,
    {
        check_at_build!(check_product::<MmaAtom<AtomParts<P>>, LA, LB, LC>());
        let [c_values, rows, columns] = sizes::<LC>();
        let [.., depth] = sizes::<LA>();
        let (atom, threads) = (self.atom(), self.get_thr_layout_vmnk());
        let (in_a, in_b, in_c) = (atom.a_layout(), atom.b_layout(), atom.c_layout());
        let counts = [a.len(), b.len(), c.len()];
        assert!(counts == [threads.cosize(); 3], "there are {counts:?} fragments for {} threads", threads.cosize());

        let [m, n, k] = make_layout(atom.shape_mnk()).extents();
        let (a_tile, b_tile) = (make_layout((m, k)), make_layout((n, k)));
        let by_atom = threads.group::<U1, U4>();
        for [lane, group] in places(by_atom.extents()) {
            let thread = |lane: usize| by_atom.at((lane, group)) as usize;
            for [value, step] in places([c_values, k]) {
                let element = in_c.at((lane, value)) as usize;
                let (a_lane, a_value) = nearest_holder(in_a, lane, a_tile.at((element % m, step)));
                let (b_lane, b_value) = nearest_holder(in_b, lane, b_tile.at((element / m, step)));
                let (a, b, c) = (&a[thread(a_lane)], &b[thread(b_lane)], &mut c[thread(lane)]);
                for [i, j] in places([rows, columns]) {
                    let sum = &mut c[index_of::<LC>(value, i, j)];
                    for p in 0..depth {
                        *sum = *sum + a[index_of::<LA>(a_value, i, p)].into() * b[index_of::<LB>(b_value, j, p)].into();
                    }
                }
            }
        }
    }
}

fn places([first, second]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    make_identity_tensor((first, second)).iter()
}

impl<P: Operand> CopyAtom<P> {
    /// The (lane, value) of the source that arrives at a (lane, value) of the destination. It is `None` if there is no
    /// such place, or for a lane whose address the instruction ignores. See [`make_copy_atom`] for an example.
    pub fn source_of(self, lane: usize, value: usize) -> Option<(usize, usize)> {
        let destination = self.dst_layout();
        let element = destination.contains((lane, value)).then(|| destination.at((lane, value)))?;
        (holder(destination, element) == (lane, value)).then(|| holder(self.src_layout(), element))
    }
}

impl<P: Operand> TiledCopy<P> {
    /// Runs the copy for all threads, on the CPU. Each slice has one partition, or one [retiled](Self::retile)
    /// fragment, for each thread. It is meant for tests, not for speed.
    ///
    /// Each thread's two parts must hold the same number of the atom's values. Otherwise the build fails or, with
    /// run-time sizes, this panics before any write.
    ///
    /// ```
    /// # use layout_types::prelude::*;
    /// let mma = layout!(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN));
    /// let ldmatrix = make_tiled_copy_A(layout!(Copy_Atom<SM75_U32x4_LDSM_N, half_t>), mma);
    /// let data: Vec<u16> = (0..256).collect();
    /// let shared = View::new(&data, layout!((16, 16):(16, 1)))?;
    ///
    /// let mut registers = [mma.get_slice(0).partition_fragment_A::<u16, _>(&shared); 32];
    /// let rows: Vec<_> = ldmatrix.partitions_S(shared).collect();
    /// ldmatrix.copy(&rows, &mut registers.each_mut().map(|fragment| ldmatrix.retile(fragment.view_mut())));
    /// assert!(registers[5].view().iter().eq(mma.get_slice(5).partition_A(shared).iter()));
    /// # Ok::<(), layout_types::Error>(())
    /// ```
    #[track_caller]
    pub fn copy<T: Copy>(self, from: &[View<'_, T, impl Layout>], to: &mut [ViewMut<'_, T, impl Layout>]) {
        let parts = check_at_build!(
            const {
                Self::check_threads();
                check_parts::<CopyAtom<AtomParts<P>>, _, _>()
            }
        );
        parts.of(from, to);
        let (atom, threads) = (self.atom(), self.count_threads());
        let ([lanes, read], [_, written]) = (atom.src_layout().extents(), atom.dst_layout().extents());
        assert!(
            [from.len(), to.len()] == [threads; 2],
            "there are {} and {} parts for {threads} threads",
            from.len(),
            to.len()
        );
        let repeats = from.first().map_or(0, |part| part.layout().size() / read);
        for (source, target) in from.iter().zip(&*to).map(|(source, target)| (source.layout(), target.layout())) {
            let fit = repeats_of(source.size(), target.size(), read, written) == Some(repeats);
            assert!(fit, "cannot copy {source} to {target} with an atom that reads {read} values and writes {written}");
        }
        let by_atom = make_layout((lanes, threads / lanes));
        let (sources, targets) = (make_layout((read, repeats)), make_layout((written, repeats)));
        for [lane, value] in places([lanes, written]) {
            let Some((source_lane, source_value)) = atom.source_of(lane, value) else { continue };
            for [group, repeat] in places([threads / lanes, repeats]) {
                let element = from[by_atom.at((source_lane, group)) as usize][sources.at((source_value, repeat))];
                to[by_atom.at((lane, group)) as usize][targets.at((value, repeat))] = element;
            }
        }
    }
}
