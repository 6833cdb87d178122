//! What follows from a kernel's layouts alone.

use std::collections::{HashMap, HashSet};

use layout_kernel::cuda::lower::{Boxes, extent};
use layout_types::DynLayout;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::case::Case;
use super::check_all;
use super::options::{Options, PAIRWISE, exhaustive, unfamiliar};
use crate::cuda::kernel::plan::{WARP, built_in};
use crate::cuda::kernel::spec::{Exit, Operands, Spec, Staging, WarpOperand, Writes};
use crate::cuda::{Arch, Dtype, Major};

fn values(layout: &DynLayout) -> Vec<i64> {
    (0..layout.size()).map(|index| layout.at(index).unwrap()).collect()
}

fn is_each_once(found: impl IntoIterator<Item = i64>, count: i64) -> bool {
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_unstable();
    found.into_iter().eq(0..count)
}

macro_rules! ensure {
    ($holds:expr, $problem:literal) => {
        if !$holds {
            return Err($problem.into());
        }
    };
}

/// Each element of the tile of C comes from one sum, and each sum goes into one element.
fn each_result_has_one_owner(spec: &Spec) -> Result<(), String> {
    let ([rows, columns, ..], halves) = (spec.variant.design.tile, spec.variant.formula.halves());
    let [row, column] = spec.sums.places.each_ref().map(values);
    ensure!(row.iter().all(|row| (0..rows).contains(row)), "a row is outside the tile");
    ensure!(
        is_each_once(row.iter().zip(column).map(|(row, column)| row + rows * column), rows * columns / halves),
        "an element has no one owner"
    );
    let registers = values(&spec.sums.registers)
        .into_iter()
        .flat_map(|first| (0..halves).map(move |half| first + half * spec.sums.partner));
    ensure!(is_each_once(registers, spec.variant.design.sums_per_thread()), "a sum is not used once");
    Ok(())
}

/// Each result of a chunk leaves the staging buffer once, for the place that it belongs in.
fn staging_keeps_places(spec: &Spec, staging: &Staging) -> Result<(), String> {
    let [row, column] = spec.sums.places.each_ref().map(|places| values(&places.take(0..2).unwrap()));
    let (written, width) = (values(&staging.writes), extent(&staging.writes, 1));
    let at = |lane: i64, element: i64, call: i64| written[(lane + WARP * (element + width * call)) as usize];
    let mut buffer = HashMap::new();
    for (index, place) in row.into_iter().zip(column).enumerate() {
        let (lane, value) = (index as i64 % WARP, index as i64 / WARP);
        let offset = match staging.method {
            // As PTX defines it: lane 8 * i + r gives row r of matrix i, and four lanes fill that row from their register i.
            Writes::Matrices { transposed } => {
                let mut place = [lane / 4, 2 * (lane % 4) + value % 2];
                place.swap(0, transposed.into());
                at(8 * (value % 8 / 2) + place[0], place[1], value / 8)
            }
            _ => at(lane, value % width, value / width),
        };
        ensure!(buffer.insert(offset, place).is_none(), "two results share a place in the buffer");
    }
    let leaving: Vec<_> = match &staging.exit {
        Exit::Lanes { reads, places: [rows, columns] } => {
            values(reads).into_iter().zip(values(rows).into_iter().zip(values(columns))).collect()
        }
        Exit::Tma(Boxes { extents: [line, lines], inner_mode, .. }) => {
            let place = |offset: i64| [(offset % line, offset / line), (offset / line, offset % line)][*inner_mode];
            (0..line * lines).map(|offset| (offset, place(offset))).collect()
        }
    };
    ensure!(
        leaving.into_iter().all(|(offset, place)| buffer.remove(&offset) == Some(place)),
        "a result leaves for another place"
    );
    ensure!(buffer.is_empty(), "a result stays in the buffer");
    Ok(())
}

fn boxes_fill_the_stage(stages: &DynLayout, boxes: &Boxes, sharers: i64) -> Result<(), String> {
    let (tile, [line, lines]) = (stages.unswizzled().take(0..2).unwrap(), boxes.extents);
    let (rows, size) = (extent(&tile, 0), line * lines * sharers);
    ensure!(size * boxes.places.len() as i64 == tile.size() && lines <= 256, "the boxes do not add up to the stage");
    for (&(start, corner), index) in boxes.places.iter().flat_map(|place| (0..size).map(move |index| (place, index))) {
        let mut within = [index % line, index / line];
        within.swap(0, boxes.inner_mode);
        ensure!(
            tile.at(corner[0] + within[0] + rows * (corner[1] + within[1])) == Ok(start + index),
            "a box misplaces an element"
        );
    }
    Ok(())
}

fn copies_fill_the_stage(operand: &WarpOperand, run: i64, halves: i64) -> Result<(), String> {
    let (tile, [row, half, k]) =
        (operand.layout.unswizzled().take(0..2).unwrap(), operand.source.each_ref().map(values));
    let indices =
        (0..row.len()).map(|at| row[at] % run + run * (half[at] + halves * (row[at] / run)) + extent(&tile, 0) * k[at]);
    ensure!(is_each_once(indices.clone(), tile.size()), "an element is not copied once");
    ensure!(indices.map(|index| tile.at(index).unwrap()).eq(values(&operand.copies)), "a copy misplaces an element");
    Ok(())
}

fn prove(spec: &Spec) -> Result<(), String> {
    let (design, formula) = (&spec.variant.design, &spec.variant.formula);
    each_result_has_one_owner(spec)?;
    spec.staging.iter().try_for_each(|staging| staging_keeps_places(spec, staging))?;
    (0..2).try_for_each(|index| match &spec.operands {
        Operands::Tma(operands) => {
            boxes_fill_the_stage(&operands[index].layout, &operands[index].boxes, design.cluster[1 - index])
        }
        Operands::Warps(operands) => {
            copies_fill_the_stage(&operands[index], design.run(index, formula.gated), [1, formula.halves()][index])
        }
    })?;
    let accesses = spec.accesses().map_err(|error| error.to_string())?;
    ensure!(accesses.iter().all(|(_, pattern)| pattern.banks().conflicts() == 0), "an access has bank conflicts");
    Ok(())
}

#[test]
fn every_plan_writes_each_output_once_and_has_no_bank_conflicts() {
    let mut all = exhaustive();
    // Layouts depend only on the sizes of types, and those of the operands are apart from those of C.
    let mut seen = HashSet::new();
    all.retain(|Options { design, output, storage: [a, b, c], arch, .. }| {
        let plan = (design.to_string(), design.input.bytes(), *arch);
        [
            seen.insert(format!("{plan:?} A {a:?}")),
            seen.insert(format!("{plan:?} B {b:?}")),
            seen.insert(format!("{plan:?} C {} {c:?}", output.bytes())),
        ]
        .contains(&true)
    });
    all.extend(PAIRWISE.iter());
    check_all(&all, |options| {
        let variant = Case::new(options, &mut SmallRng::seed_from_u64(0), false).choice.variant;
        let proved = Spec::new(variant).map_err(|error| error.to_string()).and_then(|spec| prove(&spec));
        proved.map_err(|error| format!("{}: {error}: {variant:?}", variant.design))
    });
}

#[test]
fn a_plan_that_the_limits_accept_has_the_same_proofs() {
    check_all(&unfamiliar(100), |options| {
        let variant = Case::new(options, &mut SmallRng::seed_from_u64(0), false).choice.variant;
        let proved = Spec::new(variant).map_err(|error| error.to_string()).and_then(|spec| prove(&spec));
        proved.map_err(|error| format!("{}: {error}: {:?} {:?}", variant.design, variant.design.input, variant.majors))
    });
}

fn first_spec(arch: Arch) -> Spec {
    let options = exhaustive().into_iter().find(|options| options.design == built_in(arch, Dtype::Bf16)[0]).unwrap();
    Spec::new(Case::new(&options, &mut SmallRng::seed_from_u64(0), false).choice.variant).unwrap()
}

#[test]
fn the_proofs_notice_planted_faults() {
    let mut spec = first_spec(Arch::Sm90a);
    spec.sums.places.swap(0, 1);
    assert_eq!(prove(&spec).unwrap_err(), "a row is outside the tile");

    let mut spec = first_spec(Arch::Sm90a);
    spec.staging.as_mut().unwrap().method = Writes::Vectors;
    assert_eq!(prove(&spec).unwrap_err(), "a result leaves for another place");

    let mut spec = first_spec(Arch::Sm80);
    let Operands::Warps([a, _]) = &mut spec.operands else { panic!("sm_80 has no TMA") };
    a.layout = a.layout.unswizzled();
    assert_eq!(prove(&spec).unwrap_err(), "an access has bank conflicts");
}

#[test]
fn descriptors_have_the_values_that_the_hardware_was_seen_to_need() {
    let fields = |bits: i64, major: Major| {
        let mut variant = first_spec(Arch::Sm90a).variant;
        (variant.design.swizzle[0], variant.majors[1]) = (bits, major);
        let Operands::Tma([_, b]) = Spec::new(variant).unwrap().operands else { panic!("Hopper has TMA") };
        (16 * (b.descriptor >> 16 & 0x3fff), 16 * (b.descriptor >> 32 & 0x3fff), b.descriptor >> 62)
    };
    assert_eq!([fields(3, Major::K), fields(3, Major::Mn)], [(16, 1024, 1), (8192, 1024, 1)]);
    assert_eq!([fields(2, Major::Mn), fields(1, Major::K)], [(4096, 512, 2), (16, 256, 3)]);
}
