//! The emulator gives the right results for correct kernels, and names each fault that is planted in them.

use half::{bf16, f16};

use super::{Argument, Emulated, Launch, Region, TensorMap, Timing};
use crate::Arch;
use crate::cuda::emit::headers::Header;

#[repr(align(16))]
struct Aligned<T>(T);

/// The kernel `name` of `planted.cu`, with one text replaced by another.
fn compile(name: &str, [right, wrong]: [&str; 2]) -> Emulated {
    let headers = [Header::Types, Header::Functions, Header::Hopper, Header::Warps].map(Header::text).concat();
    let kernels = include_str!("planted.cu");
    assert!(kernels.contains(right), "{right}");
    Emulated::compile(&(headers + &kernels.replacen(right, wrong, 1)), name, Arch::Sm90a).unwrap()
}

/// The map of one row-major matrix, whose boxes are as wide as their swizzle.
fn map(region: Region, element_bytes: u64, [columns, rows]: [usize; 2], [width, height]: [u32; 2]) -> TensorMap {
    TensorMap {
        address: region.start,
        element_bytes,
        sizes: vec![columns as u64, rows as u64, 1],
        pitches: vec![columns as u64 * element_bytes, region.bytes],
        box_extents: vec![width, height, 1],
        swizzle_bytes: width * element_bytes as u32,
    }
}

fn reverse(kernel: &Emulated, timing: Timing) -> Result<(), String> {
    let from = Aligned(std::array::from_fn::<u32, 512, _>(|i| i as u32));
    let mut to = Aligned([0; 512]);
    let regions = vec![Region::output(&mut to.0), Region::input(&from.0)];
    let arguments = regions.iter().map(|region| region.start.into()).collect();
    // SAFETY: the regions are the arrays above.
    unsafe { kernel.run(&Launch { blocks: 2, threads: 64, shared_bytes: 1024, arguments, regions }, timing) }?;
    assert_eq!(to.0, from.0.map(|i| i ^ 255));
    Ok(())
}

fn product(kernel: &Emulated, timing: Timing) -> Result<(), String> {
    // Each size is less than the kernel's, so TMA fills and clips.
    const M: usize = 61;
    const N: usize = 12;
    const K: usize = 168;
    let a = Aligned(std::array::from_fn::<_, { M * K }, _>(|i| bf16::from_f32((i * i % 13) as f32 - 6.0)));
    let b = Aligned(std::array::from_fn::<_, { N * K }, _>(|i| bf16::from_f32((i * i % 11) as f32 - 5.0)));
    let mut c = Aligned([0.0_f32; M * N]);
    let regions = vec![Region::output(&mut c.0), Region::input(&a.0), Region::input(&b.0)];
    let maps = [
        map(regions[0], 4, [N, M], [16, 64]),
        map(regions[1], 2, [K, M], [64, 64]),
        map(regions[2], 2, [K, N], [64, 16]),
    ];
    let arguments = maps.map(Argument::Map).into();
    // SAFETY: the regions are the arrays above.
    unsafe { kernel.run(&Launch { blocks: 1, threads: 160, shared_bytes: 24608, arguments, regions }, timing) }?;
    let dot = |i: usize| (0..K).map(|k| a.0[i / N * K + k].to_f32() * b.0[i % N * K + k].to_f32()).sum::<f32>();
    assert_eq!(c.0, std::array::from_fn(dot));
    Ok(())
}

fn rotated(kernel: &Emulated, timing: Timing) -> Result<(), String> {
    let mut sums = [0.0_f32; 1024];
    let regions = vec![Region::output(&mut sums)];
    let arguments = vec![regions[0].start.into()];
    // SAFETY: the region is the array above.
    unsafe { kernel.run(&Launch { blocks: 1, threads: 160, shared_bytes: 2080, arguments, regions }, timing) }?;
    let of_step = |element: f32| (16.0 * element + 1.0) * 16.0 * element;
    assert_eq!(sums, [of_step(1.0) + of_step(2.0) + of_step(3.0); 1024]);
    Ok(())
}

fn draw(kernel: &Emulated, timing: Timing) -> Result<(), String> {
    let (mut votes, mut counter, mut total) = ([9_u32; 512], [0_u32], [0_u32]);
    let regions = vec![Region::output(&mut votes), Region::output(&mut counter), Region::output(&mut total)];
    let arguments = regions.iter().map(|region| region.start.into()).collect();
    // SAFETY: the regions are the arrays above.
    unsafe { kernel.run(&Launch { blocks: 3, threads: 64, shared_bytes: 4, arguments, regions }, timing) }?;
    assert_eq!(votes, std::array::from_fn(|i| [0, 1, 1, 1, 1, 1, 1, 3][i / 64]));
    assert_eq!(counter, [0], "eight draws take it round");
    assert_eq!(total, [(0..8).map(|tile| 2 * (5 * tile).min(32)).sum()]);
    Ok(())
}

fn multicast(kernel: &Emulated, timing: Timing) -> Result<(), String> {
    let from = Aligned(std::array::from_fn::<u32, { 24 * 32 }, _>(|i| (i * i) as u32));
    let mut sums = [0_u32; 128];
    let regions = vec![Region::output(&mut sums), Region::input(&from.0)];
    let unswizzled = TensorMap { swizzle_bytes: 16, ..map(regions[1], 4, [32, 24], [32, 4]) };
    let arguments = vec![regions[0].start.into(), Argument::Map(unswizzled)];
    // SAFETY: the regions are the arrays above.
    unsafe { kernel.run(&Launch { blocks: 4, threads: 64, shared_bytes: 1040, arguments, regions }, timing) }?;
    assert_eq!(sums, std::array::from_fn(|i| from.0[i % 32..].iter().step_by(32).sum()));
    Ok(())
}

fn split(kernel: &Emulated, timing: Timing) -> Result<(), String> {
    let mut sums = [0_i32; 64];
    let regions = vec![Region::output(&mut sums)];
    let arguments = vec![regions[0].start.into()];
    // SAFETY: the region is the array above.
    unsafe { kernel.run(&Launch { blocks: 16, threads: 64, shared_bytes: 4096, arguments, regions }, timing) }?;
    let of_cluster = |cluster: i32| (0..8 * 32).map(|i| cluster * 8 + i / 32 + i % 32).sum::<i32>();
    assert_eq!(sums, std::array::from_fn(|i| of_cluster(i as i32 / 32)));
    Ok(())
}

fn teams(kernel: &Emulated, timing: Timing) -> Result<(), String> {
    // The sums are exact in f16, and only if the map rounds A up and the tensor cores truncate B.
    let a = |i: usize| (1 + i * i % 13) as f32;
    let b = |i: usize| (i * i % 11) as f32 - 5.0;
    let stored_a = Aligned(std::array::from_fn::<_, { 64 * 8 }, _>(|i| a(i).next_down()));
    let stored_b = Aligned(std::array::from_fn::<_, { 16 * 8 }, _>(|i| f32::from_bits(b(i).to_bits() | 0x1fff)));
    let mut c = Aligned([f16::NAN; 32 * 64]);
    let regions = vec![Region::output(&mut c.0), Region::input(&stored_a.0), Region::input(&stored_b.0)];
    let arguments = vec![
        Argument::Map(map(regions[0], 2, [64, 32], [16, 16])),
        Argument::Tf32Map(map(regions[1], 4, [8, 64], [8, 64])),
        Argument::Map(map(regions[2], 4, [8, 16], [8, 16])),
    ];
    // SAFETY: the regions are the arrays above.
    unsafe { kernel.run(&Launch { blocks: 1, threads: 256, shared_bytes: 7168, arguments, regions }, timing) }?;
    let dot = |i: usize| (0..8).map(|k| a(i % 64 * 8 + k) * b(i / 64 % 16 * 8 + k)).sum::<f32>();
    assert_eq!(c.0.map(f16::to_f32), std::array::from_fn(dot));
    Ok(())
}

/// Each fault is the right text, the wrong one, and a part of the report.
fn check(name: &str, run: fn(&Emulated, Timing) -> Result<(), String>, faults: &[[&str; 3]]) {
    let correct = compile(name, ["", ""]);
    for timing in Timing::ALL {
        run(&correct, timing).unwrap_or_else(|report| panic!("{report}"));
    }
    for &[right, wrong, expected] in faults {
        let faulty = compile(name, [right, wrong]);
        for timing in Timing::ALL {
            let report = run(&faulty, timing).expect_err(wrong);
            assert!(report.contains(expected), "with `{wrong}` for `{right}`:\n{report}");
        }
    }
}

#[test]
#[ignore = "needs g++"]
fn faults_in_copies_are_found() {
    let faults = [
        ["__syncthreads();", "", "`reversed.at[i] = staged[255 - threadIdx.x * 4 - i];`"],
        ["copy_wait<0>();", "copy_wait<1>();", "is not ordered after cp.async"],
        ["__syncthreads();", "if (threadIdx.x % 2) __syncthreads(); else __syncwarp();", "threads diverge"],
        ["staged[255", "staged[256", "outside the 1024 of shared memory"],
        ["from + first", "from + 4 + first", "outside the operands"],
        ["to + first", "to + 1 + first", "misaligned"],
        ["to + first", "to", "a race"],
        ["to + first", "(u32*)from + first", "writes to an input"],
        ["i < 4", "i + 2147483647 != 0", "a signed sum overflows"],
    ];
    check("reverse", reverse, &faults);
}

#[test]
#[ignore = "needs g++"]
fn faults_in_a_pipeline_are_found() {
    let release = "wgmma_wait<0>();\n    if (lane == 0) barrier_arrive(empty + ring.stage);";
    let faults = [
        [release, "if (lane == 0) barrier_arrive(empty + ring.stage); wgmma_wait<0>();", "not ordered after wgmma"],
        ["wgmma_wait<0>();", "c[0] += 1; wgmma_wait<0>();", "in flight"],
        ["10240", "10256", "a deadlock"],
        ["fence_async_proxy();", "", "no fence.proxy.async"],
        ["bar.sync 1, 128;", "", "a race"],
        ["tma_store_wait<0>();", "", "nobody waits for a TMA store"],
        ["map_a, k,", "map_a, k + 1,", "misaligned"],
    ];
    check("product", product, &faults);
}

#[test]
#[ignore = "needs g++"]
fn faults_between_two_groups_of_wgmma_are_found() {
    let between = "// Only the sums are in flight.";
    let release = "wgmma_wait<0>();\n    if (is_first_lane && j > 0) barrier_arrive(values_empty);";
    let early_release = "if (is_first_lane && j > 0) barrier_arrive(values_empty); wgmma_wait<0>();";
    let faults = [
        ["wgmma_wait<1>();", "wgmma_wait<2>();", "an accumulator is used"],
        ["wgmma_commit();  // The scores.", "", "an accumulator is used"],
        ["wgmma_wait<1>();", "if (is_first_lane) wgmma_wait<1>(); else __syncwarp();", "threads diverge"],
        [between, "for (u32 i = 0; i < 8; ++i) sums[i] *= 1;", "an accumulator is used"],
        [between, "for (u32 i = 0; i < 4; ++i) weights[i] = 0;", "a register of A is written"],
        [between, "weights[3] = 0;", "a register of A was written"],
        [between, "if (j == STEPS) values[threadIdx.x] = 0;", "is not ordered after wgmma"],
        [release, early_release, "a race"],
    ];
    check("rotated", rotated, &faults);
}

#[test]
#[ignore = "needs g++"]
fn faults_in_votes_and_atomics_are_found() {
    let faults = [
        ["= __any_sync(", "= is_below && __any_sync(", "threads diverge"],
        ["atomicAdd(total, 1u)", "*total += 1", "a race"],
        ["atomicAdd(total, 1u)", "atomicAdd(total, *total)", "an atomic update"],
        ["atomicInc(counter, 7);", "atomicInc(counter, 7), *counter = 7;", "an atomic update"],
        ["atomicInc(counter, 7)", "atomicInc(counter + 1000, 7)", "outside the operands"],
        ["__syncthreads();  // All have read the tile.", "", "a race"],
    ];
    check("draw", draw, &faults);
}

#[test]
#[ignore = "needs g++"]
fn faults_in_a_multicast_are_found() {
    let faults = [
        ["cluster_arrive(), cluster_wait();  // The barriers", "//", "mbarrier.init"],
        ["fence_barrier_init();", "", "is not ordered after mbarrier.init"],
        ["__syncwarp();  // All lanes", "//", "is not ordered after a load"],
        ["barrier_wait(empty, 0);  // The last", "//", "exited"],
        ["0b11", "0b111", "a cluster of 2 has no block 2"],
        ["0b11", "1 << rank", "a deadlock"],
    ];
    check("multicast", multicast, &faults);
}

#[test]
#[ignore = "needs g++"]
fn faults_in_a_split_k_are_found() {
    let faults = [
        ["cluster_arrive(), cluster_wait();  // All have", "//", "a race"],
        ["cluster_sync();  // The parts", "cluster_arrive(), cluster_wait();  //", "is not ordered after a store"],
        ["cluster_sync();  // The parts", "return;  //", "exited"],
        ["cluster_sync();  // The parts", "cluster_wait();  //", "before it has arrived"],
        ["__cluster_dims__(8", "__cluster_dims__(5", "no GPU launches 16 blocks in clusters of 5"],
    ];
    check("split", split, &faults);
}

#[test]
#[ignore = "needs g++"]
fn faults_in_two_teams_are_found() {
    let faults = [
        ["(blockDim.x / 2)", "(blockDim.x)", "a deadlock"],
        ["\"r\"(1 + team)", "\"r\"(1 + lane % 2)", "name different barriers"],
        ["3072 + team * 2048", "3072 + team * 1024", "a race"],
        ["fence_async_proxy();  // For the boxes.", "", "no fence.proxy.async"],
        ["m64n16k8", "m64n16k16", "does not know"],
    ];
    check("teams", teams, &faults);

    // Whether the teams' warps mingle there, which is a race, depends on the order.
    let one_barrier = compile("teams", ["\"r\"(1 + team)", "\"r\"(1)"]);
    assert!(teams(&one_barrier, Timing::ALL[0]).unwrap_err().contains("two teams share barrier 1"));
}
