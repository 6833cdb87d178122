//! The counts and the remedies, in words and as JSON.

use std::io::Write;

use anyhow::Result;
use layout_core::DynLayout;
use layout_core::access::{Conflict, Padding, find_padding, find_swizzle};
use layout_core::trace::Memory;
use serde_json::{Value as Json, json};

use super::counted::Counted;
use super::source::in_each_language;
use crate::picture::colour;
use crate::screen::{BOLD, painted};
use crate::words::{self, count};

const BANK_BYTES: i64 = 4;
const BANKS: i64 = 32;
/// The wavefronts of one phase that are drawn.
const FEW_WAVEFRONTS: usize = 8;

pub(super) struct Report {
    tile: DynLayout,
    accesses: Vec<Counted>,
    /// `None` if there is no conflict to remove.
    remedies: Option<(Option<DynLayout>, Option<Padding>)>,
}

impl Report {
    pub(super) fn new(tile: DynLayout, accesses: Vec<Counted>) -> Result<Self> {
        let shared: Vec<_> =
            accesses.iter().filter(|it| it.is_in(Memory::Shared)).map(|it| it.pattern.clone()).collect();
        let conflicts = shared.iter().any(|pattern| pattern.banks().conflicts() > 0);
        let remedies = if conflicts { Some((find_swizzle(&shared)?, find_padding(&shared)?)) } else { None };
        Ok(Self { tile, accesses, remedies })
    }

    pub(super) fn write(&self, out: &mut impl Write) -> Result<()> {
        for (number, counted) in self.accesses.iter().enumerate() {
            write!(out, "{}", if number > 0 { "\n" } else { "" })?;
            write_access(counted, out)?;
        }
        let Some((swizzled, padding)) = &self.remedies else { return Ok(()) };
        match swizzled.as_ref().map(|tile| (tile, tile.swizzle().filter(|(swizzle, _)| swizzle.bits() > 0))) {
            Some((tile, None)) => {
                writeln!(out, "\n{BOLD}Without its swizzle{BOLD:#} the tile has no conflicts.")?;
                return write_sources(tile, out);
            }
            Some((tile, Some((swizzle, _)))) => {
                let (bits, base, shift) = (swizzle.bits(), swizzle.base(), swizzle.shift());
                writeln!(
                    out,
                    "\n{BOLD}The swizzle Sw<{bits},{base},{shift}>{BOLD:#} removes the conflicts, {}.",
                    self.cost(tile)?
                )?;
                write_sources(tile, out)?;
                let in_bytes = (base + self.accesses[0].access.element_bits().ilog2()).checked_sub(3);
                if let Some(in_bytes) = in_bytes.filter(|in_bytes| *in_bytes != base) {
                    writeln!(
                        out,
                        "  It acts on element offsets. On a pointer, where it acts on bytes, it is Sw<{bits},{in_bytes},{shift}>."
                    )?;
                }
            }
            None => writeln!(out, "\nNo swizzle removes the conflicts and keeps the vectors whole.")?,
        }
        match padding {
            Some(Padding { tile, stride, elements, .. }) => {
                let (from, to) = (stride, stride + elements);
                writeln!(
                    out,
                    "\n{BOLD}Padding the stride {from} to {to}{BOLD:#} removes the conflicts, {}.",
                    self.cost(tile)?
                )?;
                write_sources(tile, out)?;
            }
            None => writeln!(out, "\nNo padding removes the conflicts and keeps the vectors aligned.")?,
        }
        if swizzled.is_none() && padding.is_none() {
            writeln!(out, "Try narrower vectors, or give the threads other elements.")?;
        }
        Ok(())
    }

    /// The memory that `tile` takes, beside what the present one does.
    fn cost(&self, tile: &DynLayout) -> Result<String> {
        Ok(match (span(&self.tile)?, span(tile)?) {
            (before, after) if after <= before => "in the same memory".into(),
            (before, after) => format!("and spans {after} elements instead of {before}"),
        })
    }

    pub(super) fn json(&self) -> Result<Json> {
        let remedy = |tile: &DynLayout| -> Result<Json> {
            let [(_, rust), (_, cpp), (_, python)] = in_each_language(tile)?;
            Ok(json!({ "layout": tile.to_string(), "span": span(tile)?, "rust": rust, "cpp": cpp, "python": python }))
        };
        let (swizzled, padding) = self.remedies.clone().unwrap_or_default();
        Ok(json!({
            "tile": self.tile.to_string(),
            "accesses": self.accesses.iter().map(access_json).collect::<Json>(),
            "swizzle": swizzled.as_ref().map(remedy).transpose()?,
            "padding": padding.map(|padding| remedy(&padding.tile)).transpose()?,
        }))
    }
}

fn span(tile: &DynLayout) -> Result<u64> {
    Ok(tile.span().map(|span| span.end.abs_diff(span.start))?)
}

fn access_json(counted: &Counted) -> Json {
    let shared = counted.is_in(Memory::Shared).then(|| counted.pattern.banks()).map(|banks| {
        json!({ "requests": banks.requests, "wavefronts": banks.wavefronts, "conflicts": banks.conflicts(), "ways": banks.ways })
    });
    let global = counted.is_in(Memory::Global).then(|| counted.pattern.sectors());
    json!({
        "instruction": counted.instruction.name(),
        "element_bits": counted.access.element_bits(),
        "bytes": counted.access.bytes(),
        "threads": counted.threads,
        "values": counted.values,
        "assumptions": counted.assumptions,
        "shared": shared,
        "global": global.map(|it| json!({ "requests": it.requests, "sectors": it.sectors, "ideal": it.ideal, "bytes": it.bytes })),
    })
}

fn write_sources(tile: &DynLayout, out: &mut impl Write) -> Result<()> {
    Ok(in_each_language(tile)?.iter().try_for_each(|(language, source)| writeln!(out, "  {language:8}{source}"))?)
}

fn write_access(counted: &Counted, out: &mut impl Write) -> Result<()> {
    let Counted { instruction, access, pattern, .. } = counted;
    writeln!(
        out,
        "{BOLD}{} of {}{BOLD:#} ({} x {} bits) by {}, with {} each",
        instruction.name(),
        count(access.bytes(), "byte"),
        access.elements(),
        access.element_bits(),
        count(counted.threads, "thread"),
        count(counted.values, "value")
    )?;
    counted.assumptions.iter().try_for_each(|assumption| writeln!(out, "{assumption}"))?;
    if counted.is_in(Memory::Global) {
        let it = pattern.sectors();
        let totals = format!("{} for {}", count(it.sectors, "sector"), count(it.requests, "request"));
        if it.sectors == it.ideal {
            writeln!(out, "In global memory: {BOLD}coalesced{BOLD:#}, {totals}.")?;
        } else {
            let used = it.bytes as f64 / (0.32 * it.sectors as f64);
            writeln!(
                out,
                "In global memory: {BOLD}{used:.1}% of the bytes moved are used{BOLD:#}, {totals} where {} would do.",
                it.ideal
            )?;
        }
    }
    if counted.is_in(Memory::Shared) {
        let it = pattern.banks();
        let totals = format!("{} for {}", count(it.wavefronts, "wavefront"), count(it.requests, "request"));
        let Some(worst) = &it.worst else {
            return Ok(writeln!(out, "In shared memory: {BOLD}no conflicts{BOLD:#}, {totals}.")?);
        };
        let conflicts = count(it.conflicts(), "conflict");
        writeln!(
            out,
            "In shared memory: {BOLD}{}-way conflicts{BOLD:#}, {totals} where {} would do ({conflicts}).",
            it.ways, it.ideal
        )?;
        write_phase(counted, worst, out)?;
    }
    Ok(())
}

/// The threads of the worst phase, under their banks. Each row is a wavefront.
fn write_phase(counted: &Counted, worst: &Conflict, out: &mut impl Write) -> Result<()> {
    let banks_each = (i64::from(counted.access.bytes()) / BANK_BYTES).max(1);
    let unit_bits = 8 * BANK_BYTES * banks_each;
    // For each group of banks, the units that it must give and the first thread to ask for each.
    let mut slots = vec![Vec::<(i64, usize)>::new(); (BANKS / banks_each) as usize];
    let asking: Vec<_> =
        worst.phase.clone().filter_map(|thread| Some((thread, counted.pattern.offset(thread, worst.value)?))).collect();
    for &(thread, offset) in &asking {
        let unit = offset.div_euclid(unit_bits / i64::from(counted.access.element_bits()));
        let slot = &mut slots[unit.rem_euclid(BANKS / banks_each) as usize];
        if slot.iter().all(|(other, _)| *other != unit) {
            slot.push((unit, thread));
        }
    }
    let threads = words::threads(&asking.iter().map(|(thread, _)| *thread as i64).collect::<Vec<_>>());
    writeln!(
        out,
        "\n  At value {}, {threads} are served together. Each row of threads takes a wavefront:",
        worst.value
    )?;
    let name = |slot: i64| {
        if banks_each == 1 {
            slot.to_string()
        } else {
            format!("{}-{}", slot * banks_each, (slot + 1) * banks_each - 1)
        }
    };
    let width = name(slots.len() as i64 - 1).len().max(worst.phase.end.to_string().len());
    writeln!(
        out,
        "  bank{}",
        (0..slots.len() as i64).map(|slot| format!(" {:>width$}", name(slot))).collect::<String>()
    )?;
    let ways = slots.iter().map(Vec::len).max().unwrap_or(0);
    for wavefront in 0..ways.min(FEW_WAVEFRONTS) {
        let style = painted(colour(if wavefront == 0 { 2 } else { 3 }, 1));
        let cell = |slot: &Vec<(i64, usize)>| match slot.get(wavefront) {
            Some((_, thread)) => format!("{style} {thread:width$}{style:#}"),
            None => format!(" {:>width$}", "."),
        };
        writeln!(out, "      {}", slots.iter().map(cell).collect::<String>())?;
    }
    if ways > FEW_WAVEFRONTS {
        writeln!(out, "       ... and {} more", ways - FEW_WAVEFRONTS)?;
    }
    Ok(())
}
