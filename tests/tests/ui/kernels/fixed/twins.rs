//! Each mistake of the folder above, corrected.

use layout_kernel::Error;
use layout_kernel::prelude::*;

fn product_depths_differ(y: Out<f32, 64, 64>, a: In<f16>, b: In<f16>) {
    let [i, j, _] = y.position();
    let a = a.tiles::<64, 32>(0).load(i, 0);
    let b = b.tiles::<32, 64>(0).load(0, j);
    y.store(a.dot(b));
}

fn product_forgets_a_transpose(y: Out<f32, 64, 128>, x: In<f16>, weights: In<f16>) {
    let [i, j, _] = y.position();
    let x = x.tiles::<64, 32>(0).load(i, 0);
    let weights = weights.tiles::<128, 32>(0).load(j, 0);
    y.store(x.dot(weights.t()));
}

fn product_of_two_types(y: Out<f32, 64, 64>, a: In<f16>, b: In<f16>) {
    y.store(a.tile_under(y).dot(b.tile_under(y)));
}

fn product_of_i32(y: Out<i32, 64, 64>, x: In<i8>) {
    let x = x.tile_under(y);
    y.store(x.dot(x));
}

fn accumulators_of_another_shape(y: Out<f32, 64, 64>, x: In<f16>) {
    let x = x.tile_under(y);
    y.store(x.mma(x, Mat::<f32, 64, 64>::zeros()));
}

fn accumulators_too_narrow(y: Out<f32, 64, 64>, x: In<f16>) {
    let x = x.tile_under(y);
    y.store(x.mma(x, x.cast()));
}

fn add_tiles_of_two_shapes(y: Out<f32, 8, 64>, x: In<f32>) {
    let other = x.tiles::<8, 64>(0).load(0, 0);
    y.store(y.load() + other);
}

fn add_tiles_of_two_types(y: Out<f32, 8, 64>, x: In<f16>) {
    y.store(y.load() + x.tile_under(y).cast::<f32>());
}

fn bias_as_a_column(y: Out<f32, 8, 64>, bias: In<f32>) {
    y.store(y.load() + bias.row::<64>(0));
}

fn integer_constant_for_floats(y: Out<f32, 8, 64>) {
    y.store(y.load() * 2.0);
}

fn arithmetic_on_bytes(y: Out<i32, 8, 64>, x: In<i8>) {
    let x = x.tile_under(y).cast::<i32>();
    y.store((x + x).cast::<i32>());
}

fn exp_of_integers(y: Out<f32, 8, 64>, x: In<i32>) {
    let powers = x.tile_under(y).cast::<f32>().exp();
    y.store(powers.cast::<f32>());
}

fn mask_of_another_shape(y: Out<f32, 8, 64>) {
    let mask: Col<bool, 8> = Col::<i32, 8>::iota(0).lt(4);
    y.store(y.load().keep(mask, 0.0));
}

fn store_another_shape(y: Out<f32, 32, 64>, x: In<f32>) {
    let [i, j, _] = y.position();
    y.store(x.tiles::<64, 32>(0).load(j, i).t());
}

fn store_without_a_cast(y: Out<bf16, 8, 64>, x: In<f32>) {
    y.store(x.tile_under(y).cast());
}

fn store_to_an_input(y: Out<f32, 8, 64>, x: In<f32>) {
    y.store(x.tile_under(y));
}

fn float_as_an_index(y: Out<f32, 8, 64>, x: In<f32>, step: Scalar<i32>) {
    y.store(x.tiles::<8, 64>(0).load(step, 0));
}

fn gather_too_few_rows(y: Out<f32, 8, 64>, table: In<f32>, tokens: In<i32>) {
    let tokens = tokens.row::<8>(0).t();
    y.store(table.tiles::<8, 64>(0).gather(tokens, 0));
}

fn loop_changes_its_shape(y: Out<f32, 8, 1>, x: In<f32>) {
    let x = x.tiles::<8, 64>(0);
    y.store(range(0, 4).fold(Col::<f32, 8>::zeros(), |sums, j| sums + x.load(0, j).row_sum()));
}

fn loop_carries_a_number(y: Out<f32, 1, 1>, x: In<f32>) {
    let total = range(0, 4).fold(Scalar::<f32>::zeros(), |total, _| total);
    y.store(x.tile_under(y) + total);
}

fn loop_assigns_to_a_capture(y: Out<f32, 8, 64>, x: In<f32>) {
    let sums = range(0, 4).fold(y.load(), |sums, j| sums + x.tiles::<8, 64>(0).load(0, j));
    y.store(sums);
}

fn rust_if_on_a_kernels_value(y: Out<f32, 8, 64>) {
    y.rows().gt(8).then(|| y.store(0.0));
}

fn branch_gives_two_shapes(y: Out<f32, 8, 64>) {
    let tile = y.load();
    y.store(y.rows().gt(8).if_else(|| tile, || Mat::splat(tile.row_sum())));
}

fn parameter_is_a_number(y: Out<f32, 8, 64>, scale: Scalar<f32>) {
    y.store(y.load() * scale);
}

fn build_held_as_too_small(y: Out<f32, 8, 64>) {
    y.store(y.load().held_as(layout!((32, 16):(1, 32))));
}

fn build_held_as_repeats(y: Out<f32, 8, 64>) {
    y.store(y.load().held_as(layout!((32, 16):(1, 32))));
}

fn build_shared_as_another_shape(y: Out<f32, 8, 64>) {
    y.store(y.load().shared_as(layout!((8, 64):(64, 1))));
}

fn build_mma_by_uneven_warps(y: Out<f32, 64, 64>, x: In<f16>) {
    let x = x.tile_under(y);
    y.store(x.mma_by(layout!((4, 1):(1, 0)), x, Mat::zeros()));
}

fn copy(y: Out<f32, 1, 64>, x: In<f32>) {
    y.store(x.tile_under(y));
}

fn argument_of_another_type() -> Result<(), Error> {
    let (x, mut y) = ([1.0_f32; 4], [0.0_f32; 4]);
    let (x, y) = (View::new(&x, layout!(4:1))?, ViewMut::new(&mut y, layout!(4:1))?);
    Kernel::new(copy)?.run(&Cpu::new(), (y, x))
}

fn argument_missing() -> Result<(), Error> {
    let (x, mut y) = (View::new(&[1.0_f32; 4], layout!(4:1))?, [0.0_f32; 4]);
    Kernel::new(copy)?.run(&Cpu::new(), (ViewMut::new(&mut y, x.layout())?, x))
}

fn output_is_read_only() -> Result<(), Error> {
    let x = View::new(&[1.0_f32; 4], layout!(4:1))?;
    Kernel::new(copy)?.run(&Cpu::new(), (ViewMut::new(&mut [0.0; 4], x.layout())?, x))
}

fn output_is_also_an_input() -> Result<(), Error> {
    let mut data = [1.0_f32; 4];
    let before = data;
    let x = View::new(&before, layout!(4:1))?;
    Kernel::new(copy)?.run(&Cpu::new(), (ViewMut::new(&mut data, x.layout())?, x))
}

fn device_tensor_on_the_cpu() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    let (x, mut y) = (gpu.stream().alloc_zeros::<f32>(4)?, [0.0_f32; 4]);
    let (x, y) = (DeviceTensor::new(x.as_view(), layout!(4:1))?, ViewMut::new(&mut y, layout!(4:1))?);
    Kernel::new(copy)?.run(&gpu, (y, x))
}

fn main() -> Result<(), Error> {
    Kernel::new(product_depths_differ)?;
    Kernel::new(product_forgets_a_transpose)?;
    Kernel::new(product_of_two_types)?;
    Kernel::new(product_of_i32)?;
    Kernel::new(accumulators_of_another_shape)?;
    Kernel::new(accumulators_too_narrow)?;
    Kernel::new(add_tiles_of_two_shapes)?;
    Kernel::new(add_tiles_of_two_types)?;
    Kernel::new(bias_as_a_column)?;
    Kernel::new(integer_constant_for_floats)?;
    Kernel::new(arithmetic_on_bytes)?;
    Kernel::new(exp_of_integers)?;
    Kernel::new(mask_of_another_shape)?;
    Kernel::new(store_another_shape)?;
    Kernel::new(store_without_a_cast)?;
    Kernel::new(store_to_an_input)?;
    Kernel::new(float_as_an_index)?;
    Kernel::new(gather_too_few_rows)?;
    Kernel::new(loop_changes_its_shape)?;
    Kernel::new(loop_carries_a_number)?;
    Kernel::new(loop_assigns_to_a_capture)?;
    Kernel::new(rust_if_on_a_kernels_value)?;
    Kernel::new(branch_gives_two_shapes)?;
    Kernel::new(parameter_is_a_number)?;
    Kernel::new(build_held_as_too_small)?;
    Kernel::new(build_held_as_repeats)?;
    Kernel::new(build_shared_as_another_shape)?;
    Kernel::new(build_mma_by_uneven_warps)?;
    argument_of_another_type()?;
    argument_missing()?;
    output_is_read_only()?;
    output_is_also_an_input()?;
    // It needs a GPU to run.
    let _ = device_tensor_on_the_cpu;
    Ok(())
}
