//! The rules on layouts and shapes.

mod cast;
mod coalesce;
mod complement;
mod compose;
mod construct;
mod coordinates;
mod inverse;
mod lists;
mod measure;
mod regroup;
mod shapes;
mod swizzles;
mod tiling;

use super::*;

rule_files!(
    cast,
    coalesce,
    complement,
    compose,
    construct,
    coordinates,
    inverse,
    lists,
    measure,
    regroup,
    shapes,
    swizzles,
    tiling
);
