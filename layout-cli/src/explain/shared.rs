//! Whether TMA and `wgmma` can use a layout of shared memory, by the derivation that the compiler's kernels come from.

use anyhow::{Context, Result};
use layout_core::hopper::{SharedLayout, TensorMap, TmaBoxes, WgmmaDescriptor};
use layout_core::trace::{Memory, Trace};
use layout_core::{DynLayout, Error};
use serde_json::{Value as Json, json};

use super::Working;
use crate::banks::in_each_language;
use crate::input::split_help;
use crate::words::{count, first_few, joined, tuple};

/// The most shared memory that a block has on Hopper.
const BLOCK_BYTES: i64 = 227 * 1024;
/// The rows that one instruction reads of A.
const ROWS_OF_A: i64 = 64;
/// For integers, `wgmma` has each multiple of 8 only up to the first N, and above it multiples of the second.
const MAX_FINE_INTEGER_N: i64 = 32;
const COARSE_INTEGER_N: i64 = 16;
/// The text lists the starts of this many boxes, and the JSON of all.
const SHOWN_BOXES: usize = 4;

/// How `wgmma` reads a tile.
struct Reading {
    /// The numbers of rows that one instruction can read.
    rows: Vec<i64>,
    /// For the greatest of those.
    descriptor: WgmmaDescriptor,
}

impl Reading {
    fn of(shared: &SharedLayout) -> Result<Self, Error> {
        let rows = shared.wgmma_rows()?;
        Ok(Self { descriptor: shared.wgmma_descriptor(rows[rows.len() - 1])?, rows })
    }
}

/// What TMA and `wgmma` make of one layout.
pub(crate) struct Verdicts {
    layout: DynLayout,
    bits: u32,
    multicast: usize,
    shared: Result<SharedLayout, Error>,
    tma: Result<TmaBoxes, Error>,
    wgmma: Result<Reading, Error>,
    /// If either refuses, a layout of the same shape that more of them take.
    remedy: Option<Remedy>,
}

struct Remedy {
    layout: DynLayout,
    suits_wgmma: bool,
}

impl Verdicts {
    /// Whether the text itself says that the result is a tile in shared memory, and what its elements are.
    pub(crate) fn are_implied(step: &Trace) -> bool {
        // A thread's part of a tile is no tile.
        fn is_partitioned(step: &Trace) -> bool {
            step.name.contains("part") || step.operands.iter().any(is_partitioned)
        }
        fn has_named_atom(step: &Trace) -> bool {
            step.name.starts_with("Layout_") || step.operands.iter().any(has_named_atom)
        }
        let is_shared = step.storage.memory.map_or_else(|| has_named_atom(step), |memory| memory == Memory::Shared);
        let is_tile = layout_and_origin(step).is_some_and(|(layout, _)| layout.rank() > 1);
        is_shared && step.storage.bits.is_some() && is_tile && !is_partitioned(step)
    }

    /// For the result of `step`. Without `bits`, its elements have the width that the text gives them.
    pub(crate) fn of(step: &Trace, bits: Option<u32>, multicast: usize) -> Result<Self> {
        let (layout, origin) = layout_and_origin(step)
            .context("only a layout or a tensor of offsets can lie in shared memory\nhelp: give the tile's layout")?;
        let bits =
            bits.or(step.storage.bits).context("the type of the elements is not known\nhelp: add --element f16")?;
        // Only the low bits of an address matter, so it may wrap round.
        let address = step.storage.address.wrapping_add_signed(origin.wrapping_mul(i64::from(bits / 8)));
        let shared = SharedLayout::new(&layout, bits as usize).and_then(|shared| shared.at_address(address));
        let tma = shared.clone().and_then(|shared| shared.tma_boxes(multicast));
        let wgmma = shared.clone().and_then(|shared| Reading::of(&shared));

        let remedy = (tma.is_err() || wgmma.is_err()).then(|| {
            let mut others = SharedLayout::alternatives(&layout, bits as usize);
            others.retain(|other| other.tma_boxes(multicast).is_ok());
            let for_both = others.iter().find(|other| other.wgmma_rows().is_ok());
            let best = for_both.or(others.first().filter(|_| tma.is_err() && wgmma.is_err()))?;
            // If it is the same layout, only its address is at fault.
            let is_same =
                |other: &DynLayout| other.swizzle() == layout.swizzle() && other.coalesce() == layout.coalesce();
            (!is_same(best.layout())).then(|| Remedy { layout: best.layout().clone(), suits_wgmma: for_both.is_some() })
        });
        Ok(Self { remedy: remedy.flatten(), layout, bits, multicast, shared, tma, wgmma })
    }

    /// The bytes from the first element to the end of the last.
    fn bytes(&self) -> Option<i64> {
        self.layout.unswizzled().size_in_bytes(self.bits as usize).ok()
    }

    fn swizzle_bytes(&self) -> Option<i64> {
        self.shared.as_ref().ok()?.swizzle_bytes()
    }

    pub(super) fn heading(&self) -> String {
        format!("In shared memory, with elements of {} bits", self.bits)
    }

    pub(super) fn describe(&self, working: &mut Working) -> Result<()> {
        if let Some(bytes) = self.bytes().filter(|bytes| *bytes > BLOCK_BYTES) {
            working.say(format!("It takes {bytes} bytes, and a block on Hopper has at most {BLOCK_BYTES}."));
        }
        match &self.shared {
            Err(error) => refusal(working, "Neither TMA nor wgmma can use it", error),
            Ok(shared) => {
                if let Some((line, pattern)) = shared.swizzle_bytes().zip(shared.pattern_bytes()) {
                    working.say(format!(
                        "It has the {line}-byte swizzle, so its memory must be aligned to {pattern} bytes."
                    ));
                }
                match &self.tma {
                    Ok(boxes) => self.describe_boxes(working, boxes),
                    Err(error) => refusal(working, "TMA cannot move it", error),
                }
                match &self.wgmma {
                    Ok(reading) => describe_reading(working, reading, self.bits),
                    Err(error) => refusal(working, "wgmma cannot read it", error),
                }
            }
        }
        if let Some(Remedy { layout, suits_wgmma }) = &self.remedy {
            let users = if *suits_wgmma { "both" } else { "TMA" };
            working.say(format!(
                "This layout has the same shape, and suits {users}. Its swizzle, if any, acts on element offsets:"
            ));
            working.table(&in_each_language(layout)?.map(|(language, source)| [language.into(), source]));
        }
        Ok(())
    }

    fn describe_boxes(&self, working: &mut Working, boxes: &TmaBoxes) {
        let each_stage = if self.layout.rank() > 2 { " for each stage" } else { "" };
        let number = if boxes.starts.len() == 1 { "1 box".into() } else { format!("{} boxes", boxes.starts.len()) };
        working.say(format!(
            "TMA can move it in {number}{each_stage}, if mode {} is consecutive in global memory too.",
            boxes.inner_mode
        ));
        let shared_by =
            if self.multicast > 1 { format!(", for each of {} blocks", self.multicast) } else { String::new() };
        let starts = boxes.starts.iter().map(|start| format!("{} at {}", tuple(&start.coordinate), start.offset));
        let more = (boxes.starts.len() > SHOWN_BOXES).then(|| "...".into());
        working.table(&[
            ["boxDim".into(), format!("{}, {}{shared_by}", boxes.line_length, boxes.lines)],
            swizzle_row(self.swizzle_bytes()),
            ["first elements".into(), joined(starts.take(SHOWN_BOXES).chain(more), ", ")],
        ]);
    }

    pub(crate) fn json(&self) -> Json {
        let refused = |error: &Error| {
            let (reason, help) = split_help(error);
            json!({ "legal": false, "reason": reason, "help": help.as_deref().and_then(|help| help.strip_prefix("help: ")) })
        };
        let tma = self.tma.as_ref().map_or_else(refused, |boxes| {
            let starts =
                boxes.starts.iter().map(|start| json!({ "coordinate": start.coordinate, "offset": start.offset }));
            json!({
                "legal": true,
                "inner_mode": boxes.inner_mode,
                "box": [boxes.line_length, boxes.lines],
                "multicast": self.multicast,
                "starts": starts.collect::<Vec<_>>(),
            })
        });
        let wgmma = self.wgmma.as_ref().map_or_else(refused, |Reading { rows, descriptor }| {
            json!({
                "legal": true,
                "major": major(descriptor),
                "rows": rows,
                "descriptor": format!("{:#018x}", descriptor.bits()),
                "leading_byte_offset": descriptor.leading_byte_offset,
                "stride_byte_offset": descriptor.stride_byte_offset,
                "swizzle_mode": descriptor.swizzle_mode,
                "starts": descriptor.starts.to_string(),
            })
        });
        json!({
            "layout": self.layout.to_string(),
            "element_bits": self.bits,
            "bytes": self.bytes(),
            "swizzle_bytes": self.swizzle_bytes(),
            "tma": tma,
            "wgmma": wgmma,
            "remedy": self.remedy.as_ref().map(|remedy| remedy.layout.to_string()),
        })
    }
}

/// The result's layout and its first offset, if it gives offsets.
fn layout_and_origin(step: &Trace) -> Option<(DynLayout, i64)> {
    let (origin, layout) = step.value.as_tensor().or_else(|| Some((0.into(), step.value.as_layout()?)))?;
    layout.leaves().ok()?;
    Some((layout, origin.as_integer()?))
}

/// The arguments of `cuTensorMapEncodeTiled` for an atom of TMA.
pub(super) fn describe_map(working: &mut Working, map: &TensorMap) {
    working.say("Its tensor map has these modes, innermost first. The strides count bytes, and leave out that mode:");
    working.table(&[
        ["globalDim".into(), joined(&map.extents, ", ")],
        ["globalStrides".into(), joined(&map.byte_strides, ", ")],
        ["boxDim".into(), joined(&map.box_extents, ", ")],
        swizzle_row(map.swizzle_bytes),
    ]);
}

fn swizzle_row(line_bytes: Option<i64>) -> [String; 2] {
    let width = line_bytes.map_or("NONE".into(), |bytes| format!("{bytes}B"));
    ["swizzle".into(), format!("CU_TENSOR_MAP_SWIZZLE_{width}")]
}

fn major(descriptor: &WgmmaDescriptor) -> &'static str {
    if descriptor.is_k_major { "K" } else { "MN" }
}

fn refusal(working: &mut Working, verdict: &str, error: &Error) {
    let (reason, help) = split_help(error);
    working.say(format!("{verdict}: {reason}."));
    working.indented(|working| help.into_iter().for_each(|help| working.say(help)));
}

fn describe_reading(working: &mut Working, Reading { rows, descriptor }: &Reading, bits: u32) {
    let as_a = if rows.contains(&ROWS_OF_A) { "as A, or " } else { "" };
    working.say(format!(
        "wgmma can read it, {}-major, {as_a}as B with an N of {}.",
        major(descriptor),
        first_few(rows)
    ));
    if bits == u8::BITS && rows.iter().any(|&n| n > MAX_FINE_INTEGER_N && n % COARSE_INTEGER_N != 0) {
        working.say(format!("For integers, an N above {MAX_FINE_INTEGER_N} must be a multiple of {COARSE_INTEGER_N}."));
    }
    let is_leading_ignored = descriptor.is_k_major && descriptor.swizzle_mode != 0;
    let ignored = if is_leading_ignored { ", which is ignored" } else { "" };
    let parts = format!("({} rows, step of K, stage)", rows[rows.len() - 1]);
    working.table(&[
        ["descriptor".into(), format!("{:#018x} + address / 16", descriptor.bits())],
        ["leading offset".into(), format!("{}{ignored}", count(descriptor.leading_byte_offset, "byte"))],
        ["stride offset".into(), count(descriptor.stride_byte_offset, "byte")],
        ["each part adds".into(), format!("{}, over {parts}", descriptor.starts)],
    ]);
}
