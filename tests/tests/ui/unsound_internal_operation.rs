use layout_types::__private::{op, operand_of};

fn main() {
    // This rule trusts its caller for the bounds of the tile.
    let _ = operand_of::<op::tile_in_grid, _, _, _>((), (), ());
}
