//! The cases that are written in the public language.

mod attention;
mod kernels;
mod scaled;
mod twins;

use half::{bf16, f16};
use layout_types::{DynSwizzle, View, layout};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use self::Order::{Columns, Packed, Rows};
use self::attention::{
    causal_attention, clipped_attention, linked_attention, paged_attention, segmented_attention, sparse_attention,
    windowed_attention,
};
use self::kernels::{
    accumulating_product, counted_products, gated_layer, interleaved_products, linear, long_softmax, moved_mask,
    plain_product, product_by_warps, product_that_overwrites, product_with_history, product_with_stored_scales,
    rms_norm, scattered_product, softmax, transpose,
};
use self::scaled::{block_scaled, scaled_by_tiles, scaled_pages};
use self::twins::{product_with_itself, products_around_a_sum, two_loops, two_products, unequal_starts};
use super::case::{Case, Given};
use super::random::operands::Contents::{self, Small, Varied};
use super::tensor::{Tensor, leaf, operand};
use crate::call::{Argument, Mode, Operand};
use crate::tile::{self, Verified};
use crate::{Masked, Schedule};

/// A case's name, and the function that makes it.
pub type Written = (&'static str, fn() -> Case);

#[derive(Clone, Copy)]
enum Order {
    /// Rows that start at multiples of 16 elements.
    Rows,
    /// Columns that do.
    Columns,
    /// Rows with nothing between them, aligned or not.
    Packed,
}

/// An argument, less its type.
enum Plan {
    Tensor(Operand, Contents),
    /// One row, or several of this length.
    Table(&'static [i32], i64),
    Scalar(f32),
    /// Any bits.
    #[cfg(feature = "cuda")]
    Words(Operand),
}

fn strided(extents @ [rows, columns, _]: [i64; 3], order: Order) -> Operand {
    let aligned = |extent: i64| (extent + 15) / 16 * 16;
    let strides = match order {
        Rows => [aligned(columns), 1, rows * aligned(columns)],
        Columns => [1, aligned(rows), aligned(rows) * columns],
        Packed => [columns, 1, rows * columns],
    };
    operand([0, 1, 2].map(|mode| Mode::new(&[leaf(extents[mode], strides[mode])])), DynSwizzle::NONE, 0, Vec::new())
}

fn tensor(extents: [i64; 3], order: Order, contents: Contents) -> Plan {
    Plan::Tensor(strided(extents, order), contents)
}

fn case(program: Verified, plans: Vec<Plan>) -> Case {
    let mut rng = SmallRng::seed_from_u64(0);
    let arguments = program.parameters.iter().zip(plans).map(|(parameter, plan)| {
        let ty = parameter.ty();
        Given::Tensor(match plan {
            Plan::Tensor(operand, contents) => Tensor::new(ty, operand, 0, |_| contents.draw(ty, &mut rng)),
            Plan::Table(entries, length) => {
                let operand = strided([entries.len() as i64 / length, length, 1], Packed);
                Tensor::new(ty, operand, 0, |[row, column, _]| entries[(row * length + column) as usize].into())
            }
            #[cfg(feature = "cuda")]
            Plan::Words(operand) => Tensor::new(ty, operand, 0, |_| rand::Rng::random::<i32>(&mut rng).into()),
            Plan::Scalar(value) => return Given::Scalar(value.to_bits()),
        })
    });
    let arguments = arguments.collect();
    let case = Case::new(program, arguments, usize::MAX).expect("its control flow is exact");
    assert!(case.is_telling(), "the reference's bounds are too wide");
    case
}

/// `y`, `x`, and for a kernel that takes it, a weight for each column.
fn by_rows(extents: [i64; 3], order: Order) -> Vec<Plan> {
    vec![tensor(extents, order, Small), tensor(extents, order, Varied), tensor([1, extents[1], 1], order, Varied)]
}

fn transposed([rows, columns]: [i64; 2], order: Order) -> Vec<Plan> {
    vec![tensor([rows, columns, 2], order, Small), tensor([columns, rows, 2], order, Varied)]
}

fn product([m, n, k]: [i64; 3], [c, a, b]: [Order; 3]) -> Vec<Plan> {
    vec![
        tensor([m, n, 1], c, Small),
        tensor([m, k, 1], a, Small),
        tensor([n, k, 1], b, Small),
        tensor([1, n, 1], Rows, Small),
    ]
}

/// A batch of two, for `gated_layer`.
fn layer([m, n, k]: [i64; 3], c: Order) -> Vec<Plan> {
    let [a, weights] = [[m, k, 2], [2 * n, k, 1]].map(|extents| tensor(extents, Rows, Small));
    let [scales, bias] = [[m, 1, 1], [1, n, 1]].map(|extents| tensor(extents, Packed, Small));
    vec![tensor([m, n, 2], c, Small), a, weights, scales, bias]
}

/// `linear`, less the bias.
fn plain(sizes: [i64; 3], orders: [Order; 3]) -> Vec<Plan> {
    product(sizes, orders).into_iter().take(3).collect()
}

/// A product of one tile across, and a second output with these columns.
fn with_second_output(columns: i64) -> Vec<Plan> {
    plain([100, 64, 64], [Rows; 3]).into_iter().chain([tensor([100, columns, 1], Rows, Small)]).collect()
}

/// For `block_scaled`, with `steps` of K and tiles of B that have `width` rows.
fn with_block_scales(sizes @ [m, n, _]: [i64; 3], steps: i64, width: i64, order: Order) -> Vec<Plan> {
    let scales = [tensor([m, steps, 1], order, Small), tensor([(n + width - 1) / width, steps, 1], Packed, Small)];
    plain(sizes, [Rows; 3]).into_iter().chain(scales).collect()
}

fn with_scaled_pages() -> Vec<Plan> {
    let tables = [tensor([1, 5, 1], Packed, Small), Plan::Table(&[3, 0, 4, 1, 2], 5)];
    plain([72, 56, 160], [Rows; 3]).into_iter().chain(tables).collect()
}

/// Cases that only a GPU runs.
#[cfg(feature = "cuda")]
pub const GPU_CASES: &[Written] = &[
    ("nibbles_bf16", || nibbles(crate::Dtype::Bf16, 1)),
    ("nibbles_f16_in_groups_of_32", || nibbles(crate::Dtype::F16, 4)),
    ("nibbles_with_split_k", || nibbles(crate::Dtype::Bf16, 2).with_schedule(Schedule::new().split_k(2))),
];

#[cfg(feature = "cuda")]
fn nibbles(element: crate::Dtype, groups: i64) -> Case {
    let words = Plan::Words(strided([100, 48, 1], Rows));
    let [c, x] = [[100, 20, 1], [20, 380, 1]].map(|extents| tensor(extents, Rows, Small));
    case(scaled::with_nibbles(element, groups), vec![c, words, tensor([100, 3 * groups, 1], Columns, Small), x])
}

/// A tile of 64 rows for each entry of the table. The output has 64 columns, and the products a depth of 32.
fn products_by_table(table: &'static [i32]) -> Vec<Plan> {
    let tiles = table.len() as i64;
    let [y, a, b] =
        [[64 * tiles, 64, 1], [64 * tiles, 32, 1], [192, 32, 1]].map(|extents| tensor(extents, Rows, Small));
    vec![y, a, b, Plan::Table(table, tiles)]
}

/// A 3 x 3 convolution of two padded images of 9 x 7 pixels, from 32 channels to 40.
fn convolution() -> Vec<Plan> {
    // Only its layout is used. The modes are (channel, x, y, image).
    let image = View::new(&[0.0_f32; 4032], layout!((32, 9, 7, 2):(1, 32, 288, 2016))).unwrap();
    let im2col = layout!(ArithTuple(0, -1, -1, 0) o ((9, 7, 2), (32, 3, 3)):((1@1, 1@2, 1@3), (1@0, 1@1, 1@2)));
    let Argument::Tensor(masked) = Masked::new(image, im2col).unwrap().bound().argument else { unreachable!() };
    let mut plans = product([126, 40, 288], [Rows; 3]);
    plans[1] = Plan::Tensor(Operand { origin: std::ptr::null_mut(), ..masked }, Small);
    plans
}

/// The same without the padding, through nested modes whose extents are known only at run time.
fn unpadded_convolution() -> Vec<Plan> {
    let mode =
        |leaves: &[(i64, i64)]| Mode::new(&Vec::from_iter(leaves.iter().map(|&(extent, stride)| leaf(extent, stride))));
    let modes = [mode(&[(7, 32), (5, -288), (3, 2016)]), mode(&[(96, 1), (3, 288)]), mode(&[])];
    let mut plans = product([105, 40, 288], [Rows; 3]);
    plans[1] = Plan::Tensor(operand(modes, DynSwizzle::NONE, 0, Vec::new()), Small);
    plans
}

fn attention(extents: [i64; 3]) -> Vec<Plan> {
    let mut plans = Vec::from([Small, Small, Small, Varied].map(|contents| tensor(extents, Rows, contents)));
    plans.push(Plan::Scalar(0.03));
    plans
}

fn with_tables<const COUNT: usize>(extents: [i64; 3], tables: [Plan; COUNT]) -> Vec<Plan> {
    attention(extents).into_iter().chain(tables).collect()
}

/// For tiles of 32 keys. The two loops of a segment take 0 and 0, 1 and 0, 0 and 1, 2 and 1, or 3 and 0 steps.
const SEGMENTS: Plan = Plan::Table(&[0, 32, 64, 140, 0, 0, 32, 32, 96, 100, 0, 96], 4);
/// The tiles of queries see all, none and some of the keys.
const BLOCKS: Plan = Plan::Table(&[1, 1, 1, 1, 0, 0, 0, 0, 0, 1, 0, 1], 4);
/// For tiles of 32 keys. The window is empty, lies inside one tile, has inner tiles before it, or cuts several.
const SPANS: Plan = Plan::Table(&[0, 0, 0, 5, 20, 1, 0, 150, 1, 70, 170, 4], 3);
const COUNTS: Plan = Plan::Table(&[4, 0, 1, 2], 4);
const LINKS: Plan = Plan::Table(&[5, 0, 6, 1, 3, 2, 4], 7);

/// Two sequences, of which one has pages that do not exist.
fn paged(queries: i64, page: i64, depth: i64, lengths: &'static [i32]) -> Vec<Plan> {
    let [out, q] = [(); 2].map(|()| tensor([queries, depth, 2], Rows, Small));
    let [k, v] = [Small, Varied].map(|contents| tensor([page, depth, 5], Rows, contents));
    vec![out, q, k, v, Plan::Table(&[3, 0, 4, 1, 2, -1, i32::MAX, 0], 4), Plan::Table(lengths, 2), Plan::Scalar(0.03)]
}

macro_rules! cases {
    ($($(#[$condition:meta])? $name:ident: $kernel:expr, $plans:expr $(, $schedule:expr)?;)*) => {
        &[$($(#[$condition])? (stringify!($name), || case(tile::trace($kernel).unwrap(), $plans)$(.with_schedule($schedule))?)),*]
    };
}

/// Each is ragged, and has more steps than most rings have stages.
const SIZES: [i64; 3] = [72, 56, 168];
const DEEP: [i64; 3] = [72, 56, 336];

pub const CASES: &[Written] = cases! {
    softmax_f32: softmax::<f32, 4, 1024>, by_rows([6, 1000, 2], Rows);
    softmax_bf16_packed: softmax::<bf16, 8, 256>, by_rows([11, 251, 1], Packed);
    softmax_of_one_long_row: softmax::<f16, 1, 4096>, by_rows([2, 4096, 1], Rows);
    softmax_in_two_passes: long_softmax::<f32, 2, 512>, by_rows([3, 2100, 1], Rows);
    rms_norm_f32: rms_norm::<f32, 2, 2048>, by_rows([3, 2040, 1], Rows);
    rms_norm_bf16: rms_norm::<bf16, 4, 768>, by_rows([7, 768, 2], Rows);
    transpose_f32: transpose::<f32, 64, 64>, transposed([100, 68], Rows);
    transpose_f16: transpose::<f16, 64, 32>, transposed([72, 80], Rows);
    transpose_u8_packed: transpose::<u8, 32, 64>, transposed([45, 77], Packed);
    exchange_of_a_mask: moved_mask, by_rows([40, 36, 1], Rows);
    linear_f32: linear::<f32, f32, 64, 32, 16>, product(SIZES, [Rows; 3]);
    linear_f32_by_columns: linear::<f32, f32, 32, 64, 8>, product(SIZES, [Columns; 3]);
    linear_bf16: linear::<bf16, bf16, 128, 128, 64>, product([136, 120, 328], [Rows; 3]);
    linear_bf16_wide: linear::<bf16, f32, 128, 256, 64>, product([100, 250, 72], [Rows; 3]);
    linear_bf16_a_by_columns: linear::<bf16, f32, 64, 64, 32>, product(SIZES, [Rows, Columns, Rows]);
    linear_bf16_packed: linear::<bf16, bf16, 64, 64, 32>, product([67, 53, 165], [Packed; 3]);
    linear_f16: linear::<f16, f16, 64, 32, 16>, product(SIZES, [Rows; 3]);
    linear_f16_b_by_columns: linear::<f16, f16, 64, 64, 64>, product(DEEP, [Rows, Rows, Columns]);
    linear_f16_by_columns: linear::<f16, f16, 128, 32, 32>, product(SIZES, [Columns; 3]);
    linear_i8: linear::<i8, i32, 64, 64, 64>, product(DEEP, [Rows; 3]);
    linear_i8_by_columns: linear::<i8, f32, 64, 32, 32>, product(SIZES, [Columns; 3]);
    linear_u8: linear::<u8, i32, 128, 64, 128>, product(DEEP, [Rows; 3]);
    linear_u8_b_by_columns: linear::<u8, f32, 64, 64, 32>, product(SIZES, [Rows, Rows, Columns]);
    #[cfg(feature = "cuda")]
    linear_e4m3: linear::<float8::F8E4M3, bf16, 64, 64, 64>, product(DEEP, [Rows; 3]);
    #[cfg(feature = "cuda")]
    linear_e4m3_a_by_columns: linear::<float8::F8E4M3, f32, 64, 32, 32>, product(SIZES, [Rows, Columns, Rows]);
    convolution_f16: linear::<f16, f16, 64, 64, 32>, convolution();
    convolution_without_padding: linear::<bf16, bf16, 64, 64, 64>, unpadded_convolution();
    convolution_f32: linear::<f32, f32, 32, 32, 16>, convolution();
    causal_attention_f16: causal_attention::<f16, 128, 64, 64>, attention([200, 64, 1]);
    causal_attention_bf16: causal_attention::<bf16, 64, 32, 128>, attention([90, 128, 1]);
    causal_attention_f32: causal_attention::<f32, 32, 16, 32>, attention([70, 24, 2]);
    paged_attention_f16: paged_attention::<f16, 64, 64, 64>, paged(40, 64, 64, &[230, 200]);
    paged_attention_bf16: paged_attention::<bf16, 16, 16, 32>, paged(5, 16, 32, &[33, 64]);
    paged_attention_of_128_rows: paged_attention::<bf16, 128, 32, 32>, paged(100, 32, 32, &[20, 97]);
    windowed_attention_f16: windowed_attention::<f16, 64, 32, 32, 130>, attention([250, 32, 1]);
    windowed_attention_bf16: windowed_attention::<bf16, 128, 64, 16, 200>, attention([300, 16, 1]);
    segmented_attention_bf16: segmented_attention::<bf16, 64, 32, 64>, with_tables([180, 64, 1], [SEGMENTS]);
    sparse_attention_f16: sparse_attention::<f16, 64, 32, 32>, with_tables([170, 32, 1], [BLOCKS]);
    linked_attention_f16: linked_attention::<f16, 64, 32, 32>, with_tables([224, 32, 1], [COUNTS, LINKS]);
    products_in_loops_of_no_steps: counted_products::<bf16, 64, 64, 32>, products_by_table(&[0, 0, 0, 3, 0, 0, 1]);
    products_stored_outside: scattered_product::<bf16, 64, 32, 32>, products_by_table(&[1, -1, 0, 2, i32::MAX, i32::MIN]);
    clipped_attention_bf16: clipped_attention::<bf16, 64, 32, 64>, with_tables([200, 64, 1], [SPANS]);
    clipped_attention_of_128_rows: clipped_attention::<f16, 128, 32, 16>, with_tables([400, 16, 1], [SPANS]);
    products_with_interleaved_loads: interleaved_products::<bf16, 64, 64, 32>, products_by_table(&[70, 3, 100]);
    cluster_down: linear::<bf16, bf16, 64, 32, 64>, product([150, 56, 336], [Rows; 3]), Schedule::new().cluster(2, 1).stages(2);
    cluster_of_six: linear::<f16, f32, 64, 48, 32>, product([150, 100, 72], [Rows, Columns, Rows]), Schedule::new().cluster(3, 2);
    cluster_with_unequal_loops: counted_products::<bf16, 64, 64, 32>, products_by_table(&[2, 0, 3]), Schedule::new().cluster(2, 1);
    cluster_that_splits_k: linear::<bf16, bf16, 128, 32, 32>, product(SIZES, [Rows; 3]), Schedule::new().cluster(1, 2).split_k(2);
    split_k_with_an_empty_part: linear::<i8, i32, 64, 32, 64>, product([72, 56, 100], [Rows; 3]), Schedule::new().split_k(3);
    split_k_of_a_gated_layer: gated_layer::<bf16, 64, 32, 32>, layer([70, 32, 136], Rows), Schedule::new().split_k(2);
    ping_pong_in_a_cluster: linear::<bf16, bf16, 64, 32, 32>, product([200, 88, 104], [Rows; 3]),
        Schedule::new().ping_pong(true).cluster(2, 1).stages(3);
    ping_pong_with_unequal_loops: counted_products::<bf16, 64, 64, 32>, products_by_table(&[2, 0, 0, 3, 1]), Schedule::new().ping_pong(true);
    ping_pong_attention: causal_attention::<f16, 64, 64, 32>, attention([300, 32, 1]), Schedule::new().ping_pong(true);
    deferred_stores: plain_product::<bf16, 128, 256, 64>, plain([260, 264, 136], [Rows; 3]);
    store_by_columns: plain_product::<f16, 64, 128, 32>, plain([72, 136, 40], [Columns, Rows, Rows]);
    store_by_columns_in_a_ping_pong: plain_product::<f16, 64, 48, 32>, plain([200, 100, 40], [Columns, Rows, Rows]),
        Schedule::new().ping_pong(true);
    store_by_columns_with_split_k: plain_product::<f16, 64, 48, 32>, plain([72, 100, 72], [Columns, Rows, Rows]), Schedule::new().split_k(2);
    store_by_columns_side_by_side: product_by_warps::<64, 96, 4, 2>, plain([72, 109, 72], [Columns, Rows, Rows]);
    store_by_columns_without_a_producer: product_by_warps::<128, 48, 4, 1>, plain([136, 61, 72], [Columns, Rows, Rows]),
        Schedule::new().producer(false);
    epilogue_adds_f32_by_rows: accumulating_product::<f32>, plain([72, 68, 64], [Rows; 3]);
    epilogue_adds_f32_by_columns: accumulating_product::<f32>, plain([72, 68, 64], [Columns, Rows, Rows]);
    epilogue_reads_history: product_with_history, with_second_output(64);
    epilogue_reads_stored_scales: product_with_stored_scales, with_second_output(1);
    epilogue_reads_what_is_overwritten: product_that_overwrites, with_second_output(64);
    #[cfg(feature = "cuda")]
    block_scaled_e4m3: block_scaled::<float8::F8E4M3, 128, 32, 128>, with_block_scales([140, 40, 1000], 8, 32, Columns);
    block_scaled_bf16_packed: block_scaled::<bf16, 64, 32, 32>, with_block_scales(SIZES, 6, 32, Packed);
    block_scaled_f32: block_scaled::<f32, 32, 32, 16>, with_block_scales(SIZES, 11, 32, Rows);
    block_scaled_in_a_cluster: block_scaled::<f16, 64, 32, 32>, with_block_scales(SIZES, 6, 32, Columns),
        Schedule::new().cluster(2, 1).split_k(2);
    block_scaled_ping_pong: block_scaled::<f16, 64, 32, 32>, with_block_scales(SIZES, 6, 32, Packed), Schedule::new().ping_pong(true);
    products_scaled_by_tiles: scaled_by_tiles, plain([72, 56, 160], [Rows; 3]).into_iter().chain([tensor([72, 160, 1], Rows, Small)]).collect();
    scaled_pages_without_a_producer: scaled_pages, with_scaled_pages(), Schedule::new().producer(false);
    gated_layer_in_one_instruction: gated_layer::<bf16, 128, 48, 64>, layer([140, 72, 336], Rows);
    gated_layer_in_a_cluster: gated_layer::<f16, 256, 80, 64>, layer([270, 88, 136], Rows), Schedule::new().cluster(2, 1);
    gated_layer_in_a_ping_pong: gated_layer::<bf16, 64, 32, 16>, layer([140, 40, 72], Rows), Schedule::new().ping_pong(true);
    gated_layer_packed: gated_layer::<f16, 64, 48, 32>, layer([70, 53, 72], Packed);
    twins_of_bytes: two_products::<i8, 48, 64>, plain(DEEP, [Rows; 3]);
    twins_filled_by_threads: two_products::<f16, 32, 16>, plain([67, 53, 164], [Packed; 3]);
    twins_whose_ring_is_shared: two_loops, plain([150, 56, 168], [Rows; 3]);
    twins_whose_a_is_a_b: product_with_itself, plain(SIZES, [Rows; 3]);
    twins_around_a_sum: products_around_a_sum, plain(SIZES, [Rows; 3]);
    two_products_with_unequal_starts: unequal_starts, plain(SIZES, [Rows; 3]);
    // Each operand ends inside a vector, in a whole tile of K, so a copy of all of that vector would pass the end.
    last_vectors_cut_short: plain_product::<f16, 64, 64, 32>, plain([67, 53, 192], [Columns; 3]);
    last_vectors_of_f32_cut_short: plain_product::<f32, 64, 64, 16>, plain([67, 53, 192], [Columns; 3]);
};

/// Cases whose tiles have an odd multiple of 8 columns, which only `wgmma` takes, and only with chosen warps.
#[cfg(feature = "cuda")]
pub const HOPPER_CASES: &[Written] = cases! {
    store_by_columns_in_ragged_parcels: kernels::narrow_product::<128, 72, 32, 8>, plain([136, 150, 72], [Columns, Rows, Rows]);
    store_by_columns_deferred: kernels::narrow_product::<256, 152, 64, 8>, plain([520, 160, 136], [Columns, Rows, Rows]);
    cluster_that_halves_a_pattern: kernels::narrow_product::<64, 40, 64, 4>, plain([136, 90, 136], [Columns, Rows, Rows]),
        Schedule::new().cluster(2, 1);
    twins_of_eight_columns: two_products::<bf16, 8, 64>, plain([72, 20, 168], [Rows; 3]);
    twins_that_halve_a_pattern: two_products::<bf16, 40, 64>, plain([136, 90, 168], [Rows; 3]), Schedule::new().cluster(2, 1);
};
