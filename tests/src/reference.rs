//! What CuTe's rules answer for flat layouts, right or wrong. It shares no code with the product.
//!
//! `None` is a refusal at compile time or a crash. With `Integers::RunTime`, CuTe neither merges modes nor checks.

/// Pairs of extent and stride.
pub type Flat = Vec<(i64, i64)>;

/// What CuTe knows of the operands' integers.
#[derive(Clone, Copy, PartialEq)]
pub enum Integers {
    /// All of them.
    Static,
    /// None of them.
    RunTime,
}

/// The number of indices.
pub fn size(layout: &[(i64, i64)]) -> i64 {
    layout.iter().map(|(extent, _)| extent).product()
}

/// One more than the furthest offset, with strides taken as positive.
pub fn cosize(layout: &[(i64, i64)]) -> i64 {
    1 + layout.iter().map(|(extent, stride)| (extent - 1) * stride.abs()).sum::<i64>()
}

/// The offset of an index, going on along the last leaf.
pub fn at(layout: &[(i64, i64)], index: i64) -> i64 {
    match layout {
        [] => 0,
        [(_, stride)] => index * stride,
        [(extent, stride), rest @ ..] => index % extent * stride + at(rest, index / extent),
    }
}

/// Every offset, in order.
pub fn offsets(layout: &[(i64, i64)]) -> Vec<i64> {
    (0..size(layout)).map(|index| at(layout, index)).collect()
}

fn up(a: i64, b: i64) -> i64 {
    (a + b - 1) / b
}

fn coalesce(layout: &[(i64, i64)], integers: Integers) -> Flat {
    if integers == Integers::RunTime {
        return layout.to_vec();
    }
    let mut merged: Flat = Vec::new();
    for &(extent, stride) in layout.iter().filter(|(extent, _)| *extent != 1) {
        match merged.last_mut() {
            Some(last) if last.0 * last.1 == stride => last.0 *= extent,
            _ => merged.push((extent, stride)),
        }
    }
    if merged.is_empty() { vec![(1, 0)] } else { merged }
}

/// `composition(a, b)`.
pub fn composition(a: &[(i64, i64)], b: &[(i64, i64)], integers: Integers) -> Option<Flat> {
    let mut endless = a.to_vec();
    endless.last_mut()?.0 *= 2;
    let a = coalesce(&endless, integers);
    let (known, mut result) = (integers == Integers::Static, Vec::new());
    for &(mut count, mut step) in b {
        for &(extent, stride) in &a[..if known && step == 0 { 0 } else { a.len() - 1 }] {
            if step == 0 || (known && step % extent != 0 && step > extent) {
                return None;
            }
            let taken = up(extent, step.abs()).min(count);
            if known && count % taken != 0 {
                return None;
            }
            result.push((taken, step * stride));
            (count, step) = (count / taken, up(step.abs(), extent) * step.signum());
        }
        result.push((count, step * a.last()?.1));
    }
    Some(result)
}

/// `complement(a, cotarget)`, for a flat cotarget.
pub fn complement(a: &[(i64, i64)], cotarget: &[i64], integers: Integers) -> Option<Flat> {
    let stepping: Flat =
        a.iter().copied().filter(|(_, stride)| integers == Integers::RunTime || *stride != 0).collect();
    let mut modes = coalesce(&stepping, integers);
    if modes == [(1, 0)] && integers == Integers::Static {
        return Some(vec![(cotarget.iter().product(), 1)]);
    }
    modes.sort_by_key(|(_, stride)| *stride);
    let (mut result, mut span) = (Vec::new(), 1);
    for &(extent, stride) in &modes {
        if stride / span < 1 || (integers == Integers::RunTime && modes.len() > 1) {
            return None;
        }
        result.push((stride / span, span));
        span = extent * stride;
    }
    let (repeats, _) =
        cotarget.iter().fold((1, span), |(repeats, left), &extent| (repeats * up(extent, left), up(left, extent)));
    result.push((repeats, span));
    Some(coalesce(&result, integers))
}

/// `logical_divide(a, tile)`, with the complement that it used.
pub fn logical_divide(a: &[(i64, i64)], tile: &[(i64, i64)], integers: Integers) -> Option<(Flat, Flat)> {
    let rest =
        complement(tile, &coalesce(a, integers).iter().map(|(extent, _)| *extent).collect::<Vec<_>>(), integers)?;
    Some((composition(a, &[tile, &rest].concat(), integers)?, rest))
}

/// `logical_product(block, grid)`, with the complement that it used.
pub fn logical_product(block: &[(i64, i64)], grid: &[(i64, i64)], integers: Integers) -> Option<(Flat, Flat)> {
    let slots = complement(block, &[size(block) * cosize(grid)], integers)?;
    Some(([block, &composition(&slots, grid, integers)?].concat(), slots))
}

/// `left_inverse(a)`, for static integers.
pub fn left_inverse(a: &[(i64, i64)]) -> Option<Flat> {
    let modes = coalesce(a, Integers::Static);
    let mut order: Vec<_> = (0..modes.len()).map(|k| (modes[k], size(&modes[..k]))).collect();
    for i in 0..order.len() {
        for j in i + 1..order.len() {
            if order[j].0.1 < order[i].0.1 {
                order.swap(i, j);
            }
        }
    }
    let (mut result, mut step) = (Vec::new(), 0);
    for &((_, stride), next_step) in order.iter().filter(|((_, stride), _)| *stride != 0) {
        if stride < 0 || stride % size(&result) != 0 {
            return None;
        }
        result.push((stride / size(&result), step));
        step = next_step;
    }
    result.push((order.last()?.0.0, step));
    Some(coalesce(&result, Integers::Static))
}
