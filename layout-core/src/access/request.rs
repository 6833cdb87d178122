//! How the hardware serves one instruction of one warp.

use super::{Access, Banks, Conflict, Instruction, ROW_BYTES, WARP};

const BANK_BYTES: i64 = 4;

/// One instruction of one warp, which moves one vector for each lane.
pub(super) struct Request {
    pub(super) first_thread: usize,
    /// The index, among a thread's values, at which the vector starts.
    pub(super) value: usize,
    /// Each lane's byte address, a multiple of the vector's width, or `None` if it is idle.
    pub(super) addresses: [Option<i64>; WARP],
}

impl Request {
    /// Whether each lane `i` has the same address as lane `i ^ distance`. Idle lanes match any address.
    const fn pairs_up(&self, distance: usize) -> bool {
        let mut lane = 0;
        while lane < WARP {
            if matches!((self.addresses[lane], self.addresses[lane ^ distance]), (Some(a), Some(b)) if a != b) {
                return false;
            }
            lane += 1;
        }
        true
    }

    /// Adds this request's cost in shared memory to `total`.
    pub(super) const fn add_banks(&self, access: Access, total: &mut Banks) {
        // A *unit* is a vector, or a bank's word if that is wider. An aligned vector covers whole banks, so two vectors
        // conflict in all their banks or in none, and conflicts can be counted in units.
        let unit = if access.bytes as i64 > BANK_BYTES { access.bytes as i64 } else { BANK_BYTES };
        let mut lanes = (ROW_BYTES / unit) as usize;
        if lanes < WARP && matches!(access.instruction, Instruction::Load) && (self.pairs_up(1) || self.pairs_up(2)) {
            lanes *= 2;
        }
        let phases_before = total.ideal;
        let mut start = 0;
        while start < WARP {
            self.add_phase(start, start + lanes, unit, total);
            start += lanes;
        }
        // A warp whose lanes are all idle makes no request.
        total.requests += (total.ideal > phases_before) as usize;
    }

    /// Adds the cost of the phase that serves the lanes `start..end`. A row of banks has one *slot* for each `unit`
    /// bytes, and the phase takes one wavefront for each different unit that its busiest slot must give.
    const fn add_phase(&self, start: usize, end: usize, unit: i64, total: &mut Banks) {
        // Each slot has a linked list with one lane for each different unit: `latest[slot]` is the list's head, and
        // `earlier[lane]` is the next link. Lanes that share a unit get a broadcast, so only the first is listed.
        let mut latest = [None::<usize>; WARP];
        let mut earlier = [None::<usize>; WARP];
        let mut units = [0; WARP];
        let mut ways = 0;
        let mut lane = start;
        while lane < end {
            if let Some(address) = self.addresses[lane] {
                units[lane] = address.div_euclid(unit);
                let slot = units[lane].rem_euclid(ROW_BYTES / unit) as usize;
                let mut link = latest[slot];
                let mut first = lane;
                let mut depth = 1;
                while let Some(rival) = link
                    && units[rival] != units[lane]
                {
                    link = earlier[rival];
                    first = rival;
                    depth += 1;
                }
                let is_new_unit = link.is_none();
                if is_new_unit {
                    earlier[lane] = latest[slot];
                    latest[slot] = Some(lane);
                    ways = if depth > ways { depth } else { ways };
                    if depth > total.ways {
                        // Report the first two lanes that asked for this slot.
                        let mut second = lane;
                        while let Some(rival) = earlier[second]
                            && rival != first
                        {
                            second = rival;
                        }
                        total.ways = depth;
                        total.worst = Some(Conflict {
                            phase: self.first_thread + start..self.first_thread + end,
                            value: self.value,
                            threads: [self.first_thread + first, self.first_thread + second],
                            bank: slot * (unit / BANK_BYTES) as usize,
                        });
                    }
                }
            }
            lane += 1;
        }
        total.wavefronts += ways;
        total.ideal += (ways > 0) as usize;
    }

    /// Adds this request's cost in global memory to `total`.
    #[cfg(feature = "alloc")]
    pub(super) fn add_sectors(&self, access: Access, total: &mut super::Sectors) {
        const SECTOR_BYTES: usize = 32;
        let mut addresses: alloc::vec::Vec<_> = self.addresses.iter().flatten().collect();
        addresses.sort_unstable();
        addresses.dedup();
        let bytes = addresses.len() * access.bytes as usize;
        addresses.dedup_by_key(|address| address.div_euclid(SECTOR_BYTES as i64));
        total.requests += usize::from(bytes > 0);
        total.sectors += addresses.len();
        total.ideal += bytes.div_ceil(SECTOR_BYTES);
        total.bytes += bytes;
    }
}
