//! What follows from a kernel's layouts alone.

use std::collections::{HashMap, HashSet};

use layout_kernel::cuda::lower::{BoxStart, Boxes, MmaInput, Positions, WARP, WarpCopy, extent};
use layout_types::DynLayout;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::case::Case;
use super::check_all;
use super::options::{Options, PAIRWISE, exhaustive, unfamiliar};
use crate::cuda::kernel::emit;
use crate::cuda::kernel::plan::built_in;
use crate::cuda::kernel::spec::{CpAsyncOperand, GlobalStore, Mainloop, Spec, Staging, TmaOperand, Variant};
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

/// The row and the column at each index.
fn positions(positions: &Positions) -> impl Iterator<Item = (i64, i64)> {
    values(&positions.row).into_iter().zip(values(&positions.column))
}

/// Each element of the tile of C comes from one accumulator, and each accumulator goes into one element.
fn each_result_has_one_owner(spec: &Spec) -> Result<(), String> {
    let design = &spec.variant.design;
    let halves = spec.variant.formula.halves();
    let rows = design.tile.m;
    let owned: Vec<_> = positions(&spec.chunks.positions).collect();
    ensure!(owned.iter().all(|(row, _)| (0..rows).contains(row)), "a row is outside the tile");
    let indices = owned.iter().map(|(row, column)| row + rows * column);
    ensure!(is_each_once(indices, rows * design.tile.n / halves), "an element has no one owner");
    let registers = values(&spec.chunks.registers)
        .into_iter()
        .flat_map(|first| (0..halves).map(move |half| first + half * spec.gate_to_value));
    ensure!(is_each_once(registers, design.accumulators_per_thread()), "an accumulator is not used once");
    Ok(())
}

/// Each result of a chunk leaves the staging buffer once, for the position that it belongs in.
fn staging_keeps_positions(spec: &Spec, staging: &Staging) -> Result<(), String> {
    let written = values(&staging.stores.offsets);
    let width = staging.stores.elements_per_call();
    let at = |lane: i64, element: i64, call: i64| written[(lane + WARP * (element + width * call)) as usize];
    let mut buffer = HashMap::new();
    let first_chunk = positions(&spec.chunks.positions).take((WARP * spec.chunks.values()) as usize);
    for (index, position) in (0..).zip(first_chunk) {
        let (value, lane) = (index / WARP, index % WARP);
        let offset = match staging.stores.instruction {
            // As PTX defines it: lane 8 * i + r gives row r of matrix i, and four lanes fill that row from their register i.
            WarpCopy::Matrices { transposed } => {
                let mut in_matrix = [lane / 4, 2 * (lane % 4) + value % 2];
                in_matrix.swap(0, transposed.into());
                let [row, element] = in_matrix;
                at(8 * (value % 8 / 2) + row, element, value / 8)
            }
            WarpCopy::Vector { .. } => at(lane, value % width, value / width),
        };
        ensure!(buffer.insert(offset, position).is_none(), "two results share a place in the buffer");
    }
    let leaving: Vec<_> = match &staging.global_store {
        GlobalStore::Lanes(reads) => values(&reads.offsets).into_iter().zip(positions(&reads.positions)).collect(),
        GlobalStore::Tma(boxes) => {
            let offsets = 0..boxes.line_length * boxes.lines;
            offsets.map(|offset| (offset, coordinate_in_box(boxes, offset).into())).collect()
        }
    };
    ensure!(
        leaving.into_iter().all(|(offset, position)| buffer.remove(&offset) == Some(position)),
        "a result leaves for another place"
    );
    ensure!(buffer.is_empty(), "a result stays in the buffer");
    Ok(())
}

/// The element that TMA puts at this offset of a box.
fn coordinate_in_box(boxes: &Boxes, offset: i64) -> [i64; 2] {
    let along_line = offset % boxes.line_length;
    let line = offset / boxes.line_length;
    if boxes.inner_mode == 0 { [along_line, line] } else { [line, along_line] }
}

fn boxes_fill_the_stage(TmaOperand { stages, boxes, .. }: &TmaOperand, sharers: i64) -> Result<(), String> {
    let tile = stages.unswizzled().take(0..2).unwrap();
    let rows = extent(&tile, 0);
    let size = boxes.line_length * boxes.lines * sharers;
    let adds_up = size * boxes.starts.len() as i64 == tile.size();
    ensure!(adds_up && boxes.lines <= 256, "the boxes do not add up to the stage");
    for &BoxStart { offset: start, coordinate: [first_row, first_k] } in &boxes.starts {
        for offset in 0..size {
            let [row, k] = coordinate_in_box(boxes, offset);
            ensure!(
                tile.at(first_row + row + rows * (first_k + k)) == Ok(start + offset),
                "a box misplaces an element"
            );
        }
    }
    Ok(())
}

/// The tile has runs of `run` rows, from each of the `halves` of the matrix in turn.
fn copies_fill_the_stage(operand: &CpAsyncOperand, run: i64, halves: i64) -> Result<(), String> {
    let tile = operand.stages.unswizzled().take(0..2).unwrap();
    let rows = extent(&tile, 0);
    let [row, half, k] = [&operand.source.row, &operand.source.half, &operand.source_k].map(values);
    let indices = (0..row.len()).map(|at| row[at] % run + run * (half[at] + halves * (row[at] / run)) + rows * k[at]);
    ensure!(is_each_once(indices.clone(), tile.size()), "an element is not copied once");
    let offsets = indices.map(|index| tile.at(index).unwrap());
    ensure!(offsets.eq(values(&operand.copies.offsets)), "a copy misplaces an element");
    Ok(())
}

fn prove(spec: &Spec) -> Result<(), String> {
    let Variant { design, formula, .. } = &spec.variant;
    each_result_has_one_owner(spec)?;
    spec.staging.iter().try_for_each(|staging| staging_keeps_positions(spec, staging))?;
    for input in MmaInput::BOTH {
        match &spec.mainloop {
            Mainloop::Tma(operands) => boxes_fill_the_stage(&operands[input], design.sharers(input))?,
            Mainloop::CpAsync(operands) => {
                let halves = if input == MmaInput::B { formula.halves() } else { 1 };
                copies_fill_the_stage(&operands[input], design.consecutive_rows(input, formula.gated), halves)?;
            }
        }
    }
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

/// Emitting checks the types of all expressions, and panics on a mistake.
#[test]
fn a_plan_that_the_limits_accept_has_the_same_proofs_and_a_source() {
    check_all(&unfamiliar(100), |options| {
        let variant = Case::new(options, &mut SmallRng::seed_from_u64(0), false).choice.variant;
        let proved = Spec::new(variant).map_err(|error| error.to_string()).and_then(|spec| {
            ensure!(emit::product(&spec).contains(" product("), "the source has no kernel");
            prove(&spec)
        });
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
    let Positions { row, column } = &mut spec.chunks.positions;
    std::mem::swap(row, column);
    assert_eq!(prove(&spec).unwrap_err(), "a row is outside the tile");

    let mut spec = first_spec(Arch::Sm90a);
    spec.staging.as_mut().unwrap().stores.instruction = WarpCopy::Vector { elements: 8 };
    assert_eq!(prove(&spec).unwrap_err(), "a result leaves for another place");

    let mut spec = first_spec(Arch::Sm80);
    let Mainloop::CpAsync(operands) = &mut spec.mainloop else { panic!("sm_80 has no TMA") };
    let a = &mut operands[MmaInput::A];
    a.stages = a.stages.unswizzled();
    assert_eq!(prove(&spec).unwrap_err(), "an access has bank conflicts");
}

#[test]
fn descriptors_have_the_values_that_the_hardware_was_seen_to_need() {
    let fields = |bits: i64, major: Major| {
        let mut variant = first_spec(Arch::Sm90a).variant;
        variant.design.swizzle.bits = bits;
        variant.majors[MmaInput::B] = major;
        let Mainloop::Tma(operands) = Spec::new(variant).unwrap().mainloop else { panic!("Hopper has TMA") };
        let fields = operands[MmaInput::B].descriptors.fields;
        (16 * (fields >> 16 & 0x3fff), 16 * (fields >> 32 & 0x3fff), fields >> 62)
    };
    assert_eq!([fields(3, Major::K), fields(3, Major::Mn)], [(16, 1024, 1), (8192, 1024, 1)]);
    assert_eq!([fields(2, Major::Mn), fields(1, Major::K)], [(4096, 512, 2), (16, 256, 3)]);
}
