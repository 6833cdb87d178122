//! The epilogue. It runs on each strip as soon as its accumulators are complete, while they are still in a cache.

#![allow(unsafe_code)]

use layout_kernel::simd::raw::{CACHE_LINE, Scalar, Simd, Vectors, prefetch};

use crate::Activation;
use crate::cpu::operands::accumulators::{Accumulators, Convert};
use crate::cpu::operands::matrix::{Strides, matrix};
use crate::cpu::operands::problem::{Direction, MapSlice, Problem};
use crate::factors::Factors;

/// Accumulators that are in C go through all stages in groups of whole rows, of about this many elements.
const ELEMENTS_AT_ONCE: usize = 512;

/// An instance of [`finish`].
pub(crate) type Finish<T> = unsafe fn(&Problem<'_, T>, &Accumulators<T>, bool);

/// The stages before the user's closure. They are a loop, so that the code for an addend is inlined only once.
#[derive(Clone, Copy)]
enum Stage {
    AddOldC,
    AddBias,
    Activate,
    AddResidual,
}

/// Applies the epilogue to accumulators that hold all of `alpha * A * B`.
///
/// If they are in C, the tiles have added `beta * C` too. If they `are_buffered`, it is added here, and the results are
/// then stored in C. Those outside a triangle are skipped.
///
/// # Safety
///
/// See [`Problem`] and [`Accumulators`]. The CPU must have the instruction set.
pub(crate) unsafe fn finish<S: Simd, T: Convert>(problem: &Problem<'_, T>, all: &Accumulators<T>, are_buffered: bool) {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable_with(
        problem,
        all,
        are_buffered,
        #[inline(always)]
        // SAFETY: the caller's promise. The addends have been checked against C's shape.
        move |problem, all, are_buffered| unsafe {
            let epilogue = &problem.epilogue;
            let old_c = Some(&problem.c).filter(|_| are_buffered && epilogue.beta != T::ZERO);
            // A triangle is always buffered, and only the call that stores it is clipped: a gate's two halves are not.
            let triangle = problem.c.triangle.filter(|_| are_buffered);
            let group_rows = match triangle {
                Some(triangle) if triangle.cuts(&all.rows_of_c(), &all.columns_of_c()) => 1,
                // A custom epilogue takes long to start, and a strip still fits in L1.
                _ if are_buffered || problem.extras.custom.is_some() => all.rows,
                _ => (ELEMENTS_AT_ONCE >> all.columns.ilog2()).max(1),
            };
            let mut done = 0;
            while done < all.rows {
                let mut group = all.only_rows(done..all.rows.min(done + group_rows));
                done += group.rows;
                if let Some(triangle) = triangle {
                    group = group.only_columns_of_c(triangle.columns_of(&group.rows_of_c(), &group.columns_of_c()));
                    if group.columns == 0 {
                        continue;
                    }
                }
                for stage in [Stage::AddOldC, Stage::AddBias, Stage::Activate, Stage::AddResidual] {
                    let (factor, addend) = match stage {
                        Stage::AddOldC => (epilogue.beta, old_c),
                        Stage::AddBias => (T::ONE, epilogue.bias.as_ref()),
                        Stage::Activate => {
                            activate(simd, &group, epilogue.activation, done < all.rows);
                            continue;
                        }
                        Stage::AddResidual => (T::ONE, epilogue.residual.as_ref()),
                    };
                    if let Some(addend) = addend {
                        T::add::<S>(&group, factor, addend);
                    }
                }
                if let Some(map) = problem.extras.map {
                    apply_closure(&group, map, problem.is_transposed);
                }
                if let Some(custom) = problem.extras.custom {
                    custom.apply(&group.cast::<f32>(), problem.is_transposed);
                }
                if are_buffered {
                    T::store(&group, &problem.c);
                }
            }
        },
    );
}

/// [`finish`] for the usual triangle: C is row-major and of this type, and there is no more than alpha and beta. The rows
/// of a triangle differ in length, and the general way takes longer to start a short one than to compute it.
///
/// # Safety
///
/// See [`finish`]. The problem is such a one, and the accumulators are buffered.
pub(crate) unsafe fn store_triangle<S: Vectors<T>, T: Scalar>(
    problem: &Problem<'_, T>,
    all: &Accumulators<T>,
    _: bool,
) {
    let triangle = problem.c.triangle.expect("C is a triangle");
    let in_c = Accumulators {
        origin: problem.c.element(all.corner).cast::<T>(),
        layout: matrix(all.rows, all.columns, Strides::row_major(problem.c.rows.first.stride)),
        ..*all
    };
    let factors = Factors { alpha: T::ONE, beta: problem.epilogue.beta };
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assumed() };
    simd.enable(
        #[inline(always)]
        move || {
            for (index, row) in all.rows_of_c().enumerate() {
                let columns = triangle.columns_of(&(row..row + 1), &all.columns_of_c());
                let skipped = columns.start - all.corner.column;
                let [from, to] = [all, &in_c].map(|part| part.row(index).cast::<T>().wrapping_add(skipped));
                let rest = columns.len() % S::LANES;
                let whole = columns.len() - rest;
                let mut done = 0;
                // SAFETY: the caller's promise, and only the row's elements in the triangle are touched.
                unsafe {
                    while done < whole {
                        let mut value = simd.load(from.add(done));
                        if factors.reads_c() {
                            value = factors.plus_beta_times(simd, value, simd.load(to.add(done)));
                        }
                        simd.store(to.add(done), value);
                        done += S::LANES;
                    }
                    if rest > 0 {
                        let mut value = simd.load_padded(from.add(whole), rest);
                        if factors.reads_c() {
                            // This makes the spare lanes NaN, so that an infinite `beta` raises no flag. It multiplies
                            // the others by 1, since adding 0 would lose the sign of a zero.
                            let one = simd.splat(T::ONE);
                            value = simd.mul(value, simd.mul_add(one, one, simd.padded_zeros(rest)));
                            value = factors.plus_beta_times(simd, value, simd.load_padded(to.add(whole), rest));
                        }
                        simd.store_first(to.add(whole), rest, value);
                    }
                }
            }
        },
    );
}

/// Applies the activation. If another group follows, its rows are prefetched meanwhile, because a wide block of B has
/// pushed them out of L1.
///
/// # Safety
///
/// See [`Accumulators`].
#[inline(always)]
unsafe fn activate<S: Simd, T: Convert>(simd: S, group: &Accumulators<T>, activation: Activation, has_next: bool) {
    if activation == Activation::Identity {
        return;
    }
    for row in 0..group.rows {
        let next = group.row(row + group.rows).cast::<T>();
        let mut column = 0;
        while has_next && column < group.columns {
            prefetch(next.wrapping_add(column));
            column += CACHE_LINE / size_of::<T>();
        }
        // SAFETY: the caller's promise.
        T::activate(simd, unsafe { &mut *group.row(row) }, activation);
    }
}

/// The closure gets positions in the user's C, where a row of a transposed problem is a column.
///
/// # Safety
///
/// See [`Accumulators`].
#[inline(always)]
unsafe fn apply_closure<T>(group: &Accumulators<T>, map: MapSlice<'_, T>, is_transposed: bool) {
    for row in 0..group.rows {
        // SAFETY: the caller's promise.
        let values = unsafe { &mut *group.row(row) };
        let start = group.start_of_row(row);
        if is_transposed {
            map(values, start.transposed(), Direction::DownColumn);
        } else {
            map(values, start, Direction::AlongRow);
        }
    }
}

/// Adds to each of `values` the element of `addends` at the same index.
///
/// # Safety
///
/// The CPU must have the instruction set.
pub(crate) unsafe fn add_row<S: Simd, T: Scalar>(values: &mut [T], addends: &[T]) {
    // SAFETY: the caller's promise.
    unsafe { S::assumed() }.enable(
        #[inline(always)]
        || values.iter_mut().zip(addends).for_each(|(value, &addend)| *value = value.plus(addend)),
    );
}
