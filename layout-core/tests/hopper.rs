//! TMA and `wgmma`: against what C++ CuTe 4.7 printed, and against models of the hardware.

#![cfg(feature = "alloc")]

use layout_core::hopper::{DynTmaAtom, SharedLayout, WgmmaDescriptor, create_tma_multicast_mask};
use layout_core::{DynLayout, DynTensor, ErrorKind, Value, eval};

fn layout(text: &str) -> DynLayout {
    text.parse().unwrap()
}

/// Each program is followed by `=>` and the four values below.
#[test]
fn atoms_and_partitions_are_cutes() {
    let mut program = String::new();
    for line in include_str!("data/tma_programs.txt").lines() {
        let Some(printed) = line.strip_prefix("=> ") else {
            program += line;
            continue;
        };
        for (last, wanted) in ["m", "from", "to.layout()", "to(0)"].into_iter().zip(printed.split('\t')) {
            assert_eq!(eval(&format!("{program} print({last});")).unwrap().to_string(), wanted, "{program} {last}");
        }
        program.clear();
    }
}

/// Each line has a tile, the bits of its elements, its rows, and what `make_gmma_desc` gives for all of those.
#[test]
fn descriptors_are_cutes() {
    for line in include_str!("data/descriptors.tsv").lines() {
        let [tile, bits, rows, wanted] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let shared = SharedLayout::new(&layout(tile), bits.parse().unwrap()).unwrap();
        assert_eq!(
            format!("{:#018x}", shared.wgmma_descriptor(rows.parse().unwrap()).unwrap().bits()),
            wanted,
            "{tile}"
        );
    }
}

#[test]
fn a_tile_of_eight_rows_has_the_stride_of_a_taller_one() {
    let bits = |tile| SharedLayout::new(&layout(tile), 16).unwrap().wgmma_descriptor(8).unwrap().bits();
    assert_eq!(bits("Sw<2,3,3> o (8,32):(32,1)"), 0x8000_0020_0001_0000);
    assert_eq!(bits("Sw<2,3,3> o (64,32):(32,1)"), 0x8000_0020_0001_0000);
}

/// What the hardware does to an address in shared memory.
fn swizzled(address: i64, line_bytes: Option<i64>) -> i64 {
    address ^ (address >> 7 & (line_bytes.unwrap_or(16) / 16 - 1)) << 4
}

/// The address from which `wgmma` reads the element (row, k) of the part that starts at `start`.
fn read_by_wgmma(descriptor: &WgmmaDescriptor, start: i64, [row, k]: [i64; 2], bytes: i64) -> i64 {
    let bits = descriptor.bits();
    let [leading, stride] = [16, 32].map(|first| (bits >> first & 0x3fff) as i64 * 16);
    let swizzle = [None, Some(128), Some(64), Some(32)][(bits >> 62) as usize];
    let line = swizzle.unwrap_or(16);
    let offset = match (descriptor.is_k_major, swizzle) {
        (true, None) => row % 8 * line + row / 8 * stride + k * bytes % 16 + k * bytes / 16 * leading,
        (true, _) => row % 8 * line + row / 8 * stride + k * bytes,
        (false, None) => row * bytes % line + row * bytes / line * stride + k % 8 * line + k / 8 * leading,
        (false, _) => row * bytes % line + row * bytes / line * leading + k % 8 * line + k / 8 * stride,
    };
    swizzled(start + offset, swizzle)
}

/// Tiles near to the legal ones, with the bytes of their elements.
fn tiles(count: usize) -> impl Iterator<Item = (DynLayout, i64)> {
    let mut state = 7u64;
    let mut pick = move |options: &[i64]| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        options[(state >> 33) as usize % options.len()]
    };
    (0..count).map(move |_| {
        let (bytes, bits) = (pick(&[1, 2, 2, 4, 8]), pick(&[0, 1, 2, 3]));
        let line = (16 << bits) / bytes * pick(&[2, 2, 2, 2, 2, 2, 1, 4]) / 2;
        let (lines, along, across) = (pick(&[8, 8, 8, 8, 4, 1]), pick(&[1, 2, 3]), pick(&[1, 2, 3]));
        let mut next = |reach: i64| reach + pick(&[0, 0, 0, 0, 0, 0, 0, 8, 128, 1024]) / bytes;
        let pitch = next(line);
        let inner = next(pitch * lines);
        let outers = [next(inner * along), next(inner * across)];
        let [to_along, to_across] = if pick(&[0, 1]) == 0 { [inner, outers[0]] } else { [outers[1], inner] };
        let plain =
            DynLayout::with_stride(((line, along), (lines, across)), ((1, to_along), (pitch, to_across))).unwrap();
        let plain = if pick(&[0, 1, 1]) == 0 { plain } else { plain.select(&[1, 0]).unwrap() };
        let base = 4 - i64::from(bytes.ilog2()) + pick(&[0, 0, 0, 0, 0, 0, 0, 1]);
        (layout(&format!("Sw<{bits},{base},3> o {} o {plain}", pick(&[0, 0, 0, 0, 8, 128, 1024]) / bytes)), bytes)
    })
}

#[test]
fn the_hardware_finds_each_element_or_the_layout_is_refused() {
    let mut legal = [0; 2];
    for (number, (tile, bytes)) in tiles(600).enumerate() {
        let Ok(shared) = SharedLayout::new(&tile, 8 * bytes as usize) else { continue };
        let (rows, start) = (tile.get(&[0]).unwrap().size(), tile.swizzle().unwrap().1 * bytes);
        let address = |[row, column]: [i64; 2]| tile.at(row + rows * column).unwrap() * bytes;
        let blocks = 1 + number as i64 % 2;
        if let Ok(boxes) = shared.tma_boxes(blocks as usize) {
            legal[0] += 1;
            let size = boxes.line_length * boxes.lines * blocks;
            assert!(boxes.line_length.max(boxes.lines) <= 256 && boxes.line_length * bytes % 16 == 0, "{tile}");
            assert_eq!(size * boxes.starts.len() as i64, tile.size(), "{tile}");
            for (first, index) in boxes.starts.iter().flat_map(|first| (0..size).map(move |index| (first, index))) {
                let mut coordinate = first.coordinate;
                coordinate[boxes.inner_mode] += index % boxes.line_length;
                coordinate[1 - boxes.inner_mode] += index / boxes.line_length;
                let written = start + (first.offset + index) * bytes;
                assert!(index % (size / blocks) != 0 || written % 128 == 0, "{tile}");
                assert_eq!(swizzled(written, shared.swizzle_bytes()), address(coordinate), "{tile}");
            }
        }
        for n in shared.wgmma_rows().unwrap_or_default() {
            legal[1] += 1;
            let (descriptor, depth) = (shared.wgmma_descriptor(n).unwrap(), 32 / bytes);
            for [row, k] in (0..tile.size()).map(|index| [index % rows, index / rows]) {
                let part = start + 16 * descriptor.starts.at(row / n + rows / n * (k / depth)).unwrap();
                assert_eq!(read_by_wgmma(&descriptor, part, [row % n, k % depth], bytes), address([row, k]), "{tile}");
            }
        }
    }
    assert!(legal.iter().all(|count| *count > 50), "{legal:?}");
}

/// Each block's instructions, run on the tensor map, put the tile's elements where the layout has them.
#[test]
fn an_atoms_partitions_fill_the_tile() {
    let mut legal = 0;
    for (number, (tile, bytes)) in tiles(240).enumerate() {
        let [rows, columns] = [0, 1].map(|mode| tile.get(&[mode]).unwrap().size());
        let (blocks, wide) = (1 + number % 2, 1 + number as i64 / 2 % 2);
        let order = if tile.leaves().unwrap()[0].stride == 1 { (0, 1, 2) } else { (1, 0, 2) };
        let global = DynLayout::make_ordered_layout((rows * wide, columns * wide, 3), order).unwrap();
        let Ok(tma) = DynTmaAtom::make_tma_atom(8 * bytes as usize, &global, &tile, (rows, columns), blocks) else {
            continue;
        };
        legal += 1;
        let map = tma.tensor_map();
        let strides: Vec<_> = [1].into_iter().chain(map.byte_strides.iter().map(|stride| stride / bytes)).collect();
        let in_box = DynLayout::with_stride(map.box_extents.clone(), strides.clone()).unwrap();
        let last = |whole: DynTensor| whole.local_tile((rows, columns), (wide - 1, wide - 1, 2)).unwrap();
        let (coordinates, offsets) =
            (last(tma.get_tma_tensor(global.shape()).unwrap()), last(DynTensor::make_tensor(&global).unwrap()));
        let mut moved = Vec::new();
        for block in 0..blocks {
            let grouped = |tensor: &DynTensor| tensor.group(0..2).unwrap();
            let (sharers, shared) =
                (DynLayout::make_layout(blocks as i64).unwrap(), DynTensor::make_tensor(&tile).unwrap());
            let (from, to) =
                tma.atom().tma_partition(block as i64, &sharers, &grouped(&shared), &grouped(&coordinates)).unwrap();
            let sliced = tma.get_slice(block).partition_S(&coordinates).unwrap();
            assert_eq!(from.origin(), sliced.origin(), "{tile}");
            for first in (0..tile.size()).step_by(in_box.size() as usize * blocks) {
                let corner = from.apply(first).unwrap().items().unwrap();
                let corner: i64 =
                    corner.iter().zip(&strides).map(|(part, stride)| part.as_integer().unwrap() * stride).sum();
                let start = swizzled(to.at(first).unwrap() * bytes, map.swizzle_bytes);
                assert_eq!(start % 128, 0, "{tile}");
                let written = |index: i64| swizzled(start + index * bytes, map.swizzle_bytes) / bytes;
                moved.extend((0..in_box.size()).map(|index| (written(index), corner + in_box.at(index).unwrap())));
            }
        }
        let mut wanted: Vec<_> =
            offsets.offsets().unwrap().zip(0..).map(|(offset, index)| (tile.at(index).unwrap(), offset)).collect();
        moved.sort_unstable();
        wanted.sort_unstable();
        assert!(moved == wanted, "{tile} in {global}");
    }
    assert!(legal > 40, "{legal}");
}

/// Rows past the tensor's one must lie outside the tensor map, so that loads give zeros and stores are dropped.
#[test]
fn a_tile_may_reach_past_a_mode_of_one() {
    let row = layout("(1,256):(256,1)");
    for tile in ["(8,64):(64,1)", "(8,64):(128,1)"] {
        let tma = DynTmaAtom::make_tma_atom(16, &row, &layout(tile), (8, 64), 1).unwrap();
        assert_eq!(tma.tensor_map().extents, [256, 1]);
        let first_tile = tma.get_tma_tensor((1, 256)).unwrap().local_tile((8, 64), (0, 0)).unwrap();
        assert_eq!(first_tile.apply((4, 0)), Ok((0, 4).into()), "{tile}");
    }
    let halves = DynTmaAtom::make_tma_copy(16, &row, &layout("(8,64):(64,1)"), (8, 64), 2).unwrap();
    let second = halves.get_slice(1).partition_S(halves.get_tma_tensor((1, 256)).unwrap()).unwrap();
    assert_eq!(second.origin(), &Value::from((0, 4)));
}

#[test]
fn an_address_replaces_the_one_before() {
    let tile = SharedLayout::new(&layout("(8,64):(64,1)"), 16).unwrap();
    assert_eq!(tile.clone().at_address(16).unwrap().at_address(0), Ok(tile));
}

#[test]
fn any_layout_is_judged_without_a_panic() {
    let numbers = [0, 1, 2, 3, 8, 64, 1000, 1 << 22, 1 << 40, -1, -64, i64::MAX];
    let mut judged = 0;
    for (index, swizzle) in (0..20_736).step_by(7).zip(["", "Sw<3,3,3> o ", "Sw<1,30,-2> o -5 o "].into_iter().cycle())
    {
        let [a, b, c, d] = [1, 12, 144, 1728].map(|unit| numbers[index / unit % 12]);
        let Ok(tile) = format!("{swizzle}({a},{b}):({c},{d})").parse::<DynLayout>() else { continue };
        judged += 1;
        SharedLayout::alternatives(&tile, 16);
        if let Ok(shared) = SharedLayout::new(&tile, 16) {
            assert!(shared.tma_boxes(usize::MAX).is_err() && shared.wgmma_descriptor(i64::MIN).is_err());
            drop((shared.tma_boxes(1), shared.wgmma_rows()));
        }
        drop(DynTmaAtom::make_tma_atom(16, &tile, &layout("(8,8):(1,8)"), (8, 8), 1));
        drop(DynTmaAtom::make_tma_atom(16, &layout("(64,64):(1,64)"), &tile, (a, b), 1));
    }
    assert!(judged > 500);
    assert_eq!(SharedLayout::new(&layout("(65536,65536):(1,65536)"), 16).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn what_the_driver_would_refuse_is_named() {
    for (operands, reason) in [
        ("(512,256):(1,512), (64,64):(64,1)", "has the stride 512 in global memory"),
        ("(512,250):(250,1), (64,64):(64,1)", "a stride of 500 bytes"),
        ("(512,256):(1,512), (512,8):(1,512)", "the extent 512"),
        ("(512,256):(256,1), Sw<3,3,3> o (8,128):(128,1)", "lines have 256 bytes"),
        ("(512,256):(256,1), Sw<3,4,3> o (8,64):(64,1)", "on element offsets it is Sw<3,3,3>"),
        ("(512,256):(256,1), (8,64):(72,1)", "start at byte 144"),
        ("(512,256):(256,1), (8,64,2):(64,1,512), (8,64)", "the layout of one stage"),
        ("(512,256):(256,1), (8,64):(64,1), (8,64), 3", "into 3 equal boxes"),
        ("(512,256):(256,1), (8,64):(64,1), (8,64), 32", "shared by 32 blocks"),
        ("(512,256):(0,1), (8,64):(64,1)", "repeats an element"),
        ("(512,256):(256,1), (8,64):(64,1), <(4,2):(1,1), 64:1>", "repeats an element"),
        ("(512,256):(-256,1), (8,64):(64,1)", "negative stride"),
    ] {
        let error = eval(&format!("make_tma_atom<f16>(SM90_TMA_LOAD, {operands})")).unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains("help: "), "{operands}: {error}");
    }
    let copy = "make_tma_copy<f16>(SM90_TMA_LOAD_MULTICAST, (512,256):(256,1), (8,64):(64,1), 2)";
    for (text, reason) in [
        (copy.into(), "it is no tiling"),
        (format!("partition_D({copy}, 2, (8,64):(64,1))"), "has no block 2"),
        (format!("tma_part({copy}, 2, 2:1, 512:1, 512:1)"), "2 is not below 2"),
        (format!("tma_part({copy}, 0, 2:1, (8,64):(64,1), (8,64):(64,1))"), "group the modes"),
        (format!("tma_part({copy}, 0, 2:1, 512:1, 256:1)"), "has 256 elements"),
        (format!("tma_part({copy}, 0, 3:1, 512:1, 512:1)"), "cannot be shared"),
        (
            "auto g = make_tensor(p, Shape<_64,_64>{}); make_tma_copy(SM90_TMA_LOAD{}, g, Layout<Shape<_8,_8>>{});"
                .into(),
            "type",
        ),
    ] {
        let error = eval(&text).unwrap_err().to_string();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

#[test]
fn a_multicasts_mask_has_the_blocks_along_its_modes() {
    let cluster = layout("(2,4):(4,1)");
    assert_eq!(create_tma_multicast_mask(&cluster, (Value::KEEP, 3)), Ok(0b1000_1000));
    assert_eq!(create_tma_multicast_mask(&cluster, (1, 2)), Ok(0b100_0000));
    assert!(create_tma_multicast_mask(&cluster, (2, Value::KEEP)).is_err());
    assert!(create_tma_multicast_mask(&layout("4:8"), Value::KEEP).is_err());
    let pasted = eval("create_tma_multicast_mask<1>(Layout<Shape<_2,_4>>{}, make_coord(1, 2));");
    assert_eq!(pasted, Ok(0b1010_1010.into()));
}
