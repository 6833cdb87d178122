//! The tiles and schedules that a sweep tries in place of the library's own.

use anyhow::{Result, bail};
use layout_kernel::Target;
use layout_nn::prelude::*;

/// A negative number leaves that choice alone. A switch is 0 or 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Choices {
    rows: i32,
    keys: i32,
    head_size: i32,
    warps: i32,
    stages: i32,
    blocks: i32,
    producer: i32,
    persistent: i32,
    rotated: i32,
    lazy_scaling: i32,
    /// The matrices of `TileOrder::Upwards`, or 0 for `TileOrder::Folded`.
    upwards: i32,
}

impl Choices {
    pub(crate) fn apply<T: Target>(self, attention: Attention<'_, T>) -> Result<Attention<'_, T>> {
        macro_rules! with_tiles {
            ($(($rows:literal, $keys:literal, $head_size:literal)),*) => {
                match (self.rows, self.keys, self.head_size) {
                    (..0, ..) => attention,
                    $(($rows, $keys, $head_size) => attention.tiles::<$rows, $keys, $head_size>(),)*
                    tile => bail!("the benchmark has no tile {tile:?}"),
                }
            };
        }
        let attention = with_tiles!(
            (16, 32, 128),
            (16, 64, 128),
            (16, 128, 128),
            (64, 64, 128),
            (64, 128, 128),
            (64, 32, 256),
            (64, 64, 256),
            (128, 64, 64),
            (128, 128, 64),
            (192, 128, 64),
            (256, 96, 64),
            (128, 128, 80),
            (192, 128, 80),
            (128, 64, 96),
            (128, 128, 96),
            (192, 128, 96),
            (128, 32, 128),
            (128, 64, 128),
            (128, 128, 128),
            (192, 96, 128),
            (192, 128, 128),
            (128, 32, 256),
            (128, 64, 256),
            (128, 80, 256)
        );
        let schedule = self.schedule();
        Ok(if schedule == Schedule::new() { attention } else { attention.schedule(schedule) })
    }

    fn schedule(self) -> Schedule {
        type Setter = fn(Schedule, usize) -> Schedule;
        let setters: [(i32, Setter); _] = [
            (self.warps, Schedule::warps),
            (self.stages, Schedule::stages),
            (self.blocks, Schedule::blocks_per_multiprocessor),
            (self.producer, |schedule, switch| schedule.producer(switch == 1)),
            (self.persistent, |schedule, switch| schedule.persistent(switch == 1)),
            (self.rotated, |schedule, switch| schedule.rotated(switch == 1)),
            (self.lazy_scaling, |schedule, switch| schedule.lazy_scaling(switch == 1)),
            (self.upwards, |schedule, matrices| {
                schedule.order(if matrices == 0 { TileOrder::Folded } else { TileOrder::Upwards(matrices) })
            }),
        ];
        let set = |schedule, (choice, setter): (i32, Setter)| {
            usize::try_from(choice).map_or(schedule, |choice| setter(schedule, choice))
        };
        setters.into_iter().fold(Schedule::new(), set)
    }
}
