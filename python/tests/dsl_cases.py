"""Random programs for CuTe's Python DSL, and running one with either that or this package.

A program is one line, of statements and then an expression. Its answer is the text of that expression's value.
"""

import math
import random

TYPES = ["Float16", "BFloat16", "Float32", "Int8", "Float64", "Float8E4M3FN"]
OTHER_TYPES = ["Int32", "Int64", "Float8E8M0FNU", "Float6E3M2FN", "Float4E2M1FN"]
WIDTHS = dict(zip(TYPES, [16, 16, 32, 8, 64, 8], strict=True))


def names(cute, cutlass):
    """What a program can name: all of `cute`, the instructions' modules, the types, and three abbreviations."""
    scope = {name: getattr(cute, name) for name in dir(cute) if name != "range" and name in vars(cute)}
    scope |= {name: getattr(cute.nvgpu, name) for name in ["warp", "warpgroup", "tcgen05", "cpasync"]}
    scope |= {name: getattr(cutlass, name) for name in [*TYPES, *OTHER_TYPES, "utils"]}
    scope |= {mode.name: mode for mode in cute.nvgpu.OperandMajorMode}
    scope["L"] = lambda shape, stride=None: cute.make_layout(shape, stride=stride)
    scope["W"] = lambda bits, base, shift, outer: cute.make_composed_layout(
        cute.make_swizzle(bits, base, shift), 0, outer
    )
    scope["P"] = lambda dtype, space="smem", align=1024: cute.make_ptr(
        dtype, 0, cutlass.AddressSpace[space], assumed_align=align
    )
    return scope


def text(value):
    return f"({', '.join(map(text, value))})" if isinstance(value, tuple | list) else str(value)


def answer(program, scope):
    statements, _, expression = program.rpartition("; ")
    scope = dict(scope)
    exec(statements, scope)  # noqa: S102
    return text(eval(expression, scope))


def leaves(tree):
    return [leaf for item in tree for leaf in leaves(item)] if isinstance(tree, tuple) else [tree]


def mapped(tree, change):
    return tuple(mapped(item, change) for item in tree) if isinstance(tree, tuple) else change(tree)


def size(tree):
    return math.prod(leaves(tree))


class Programs(random.Random):
    """Each method whose name starts with `of_` draws a program of one family."""

    def pick(self, *choices):
        return self.choice(choices)

    def shape(self, rank=None):
        def mode():
            extents = [self.pick(1, 2, 2, 3, 4, 4, 6, 8, 8, 16) for _ in range(self.pick(1, 1, 1, 2, 2, 3))]
            return tuple(extents) if len(extents) > 1 or self.random() < 0.05 else extents[0]

        return tuple(mode() for _ in range(rank or self.pick(1, 2, 2, 2, 3)))

    def layout(self, shape=None, gaps=(1, 1, 1, 1, 2), zeros=0.05):
        """Compact in any order of its leaves, but for some gaps and some strides of 0."""
        shape = shape or (self.shape() if self.random() < 0.9 else self.pick(1, 4, 6, 12))
        extents, strides, reach = leaves(shape), {}, 1
        for leaf in self.sample(range(len(extents)), len(extents)):
            reach *= self.choice(gaps)
            strides[leaf] = 0 if self.random() < zeros else reach
            reach *= extents[leaf]
        in_order = iter(sorted(strides.items()))
        return f"L({shape},{mapped(shape, lambda _: next(in_order)[1])})"

    def compact(self, shape=None):
        return self.layout(shape, gaps=(1,), zeros=0)

    def swizzled(self, rows, columns):
        width = self.choice([width for width in (8, 16, 32, 64) if columns % width == 0])
        atom = f"W({self.pick(1, 2, 3)},{self.pick(2, 3, 3)},3,L((8,{width}),({width},1)))"
        return f"tile_to_shape({atom},({rows},{columns}),{self.pick((0, 1), (1, 0))})"

    def divisor(self, number):
        return self.choice([each for each in range(1, number + 1) if number % each == 0])

    def coordinate(self, shape, keep=0.0):
        def part(mode):
            if self.random() < keep:
                return None
            return (
                tuple(map(part, mode))
                if isinstance(mode, tuple) and self.random() < 0.5
                else self.randrange(size(mode))
            )

        return tuple(map(part, shape))

    def tiler(self, shape):
        def tile(mode):
            extent = self.divisor(size(mode)) if self.random() < 0.9 else self.pick(3, 4, 8)
            return f"L({extent},{self.pick(1, 2)})" if self.random() < 0.2 else str(extent)

        if self.random() < 0.15:
            return self.pick(tile(shape), self.compact(self.shape(1)))
        return f"({''.join(tile(mode) + ',' for mode in shape[: self.pick(1, 2, 3, 3)])})"

    def tensor(self, shape, dtype=None):
        dtype = dtype or self.choice(TYPES)
        pointer = f"P({dtype},{self.pick('smem', 'gmem')!r},{self.pick(16, 128, 1024)})"
        choices = [f"{pointer},{self.layout(shape)}"] * 2 + [f"{self.randrange(9)},{self.layout(shape)}"]
        if len(shape) == 2 and all(isinstance(extent, int) and extent % 8 == 0 for extent in shape):
            choices += [f"{pointer},{self.swizzled(*shape)}", f"0,{self.swizzled(*shape)}"]
            choices += [f"recast_ptr(P({dtype}),make_swizzle(3,4,3)),{self.compact(shape)}"]
        return self.choice([f"make_identity_tensor({shape})", *(f"make_tensor({each})" for each in choices)])

    def of_tuples(self):
        shape = self.shape()
        modes = [self.randrange(len(shape)) for _ in range(self.pick(1, 2))]
        return f"s={shape}; " + self.pick(
            "size(s), rank(s), depth(s), product(s), product_each(s), flatten(s), front(s), wrap(s), unwrap(s)",
            f"size(s,mode={modes[:1]}), rank(s,mode={modes[:1]}), get(s,mode={modes[:1]}), select(s,mode={modes})",
            f"slice_(s,{self.coordinate(shape, 0.5)}), dice(s,{self.coordinate(shape, 0.5)})",
            f"group_modes(s,{modes[0]}), append(s,5,up_to_rank=4), prepend(s,(2,2)), repeat_like(0,s)",
            f"idx2crd({self.randrange(size(shape))},s), crd2idx({self.coordinate(shape)},s)",
            f"ceil_div(s,{tuple(self.randint(1, 9) for _ in shape[: modes[0] + 1])}), ceil_div(s,{self.randint(1, 9)})",
            f"shape_div(s,{self.divisor(size(shape))})",
            f"round_up({tuple(leaves(shape))},({self.randint(1, 9)},)), find(s,4), pretty_str(s)",
            f"is_congruent(s,{self.shape(len(shape))}), is_weakly_congruent(s,{self.shape(len(shape))})",
            f"increment_coord({mapped(shape, self.randrange)},s)",
            f"L(s), make_identity_layout(s), make_ordered_layout(s,{tuple(self.sample(range(5), len(shape)))})",
        )

    def of_modes(self):
        shape = self.shape()
        mode = self.randrange(len(shape))
        return f"a={self.layout(shape)}; " + self.pick(
            f"size(a), cosize(a), rank(a), depth(a), a.shape, a.stride, a[{mode}], cosize(a,mode=[{mode}])",
            f"a({self.coordinate(shape)}), a({self.randrange(size(shape))}), crd2idx({self.coordinate(shape)},a)",
            f"slice_(a,{self.coordinate(shape, 0.5)}), slice_and_offset({self.coordinate(shape, 0.5)},a)",
            f"dice(a,{self.coordinate(shape, 0.5)}), flatten(a), front(a), select(a,[{mode},0])",
            f"group_modes(a,{mode},{self.randint(mode + 1, len(shape))}), append_ones(a,up_to_rank=4)",
            f"append(a,{self.layout()}), prepend(a,{self.layout()},up_to_rank=4), prepend_ones(a)",
            f"size_in_bytes({self.choice(TYPES)},a), leading_dim(a.shape,a.stride), is_major({mode},a.stride)",
            "make_layout_like(a)",
            "make_fragment_like(a)",
            "nullspace(a)",
            "a.max_alignment",
            f"a.get_hier_coord(a({self.randrange(size(shape))})), a.get_flat_coord(a({self.randrange(size(shape))}))",
        )

    def of_algebra(self):
        shape = self.shape()
        kind = self.pick("logical", "zipped", "tiled", "flat")
        order = tuple(self.sample(range(len(shape)), len(shape)))
        return f"a={self.layout(shape)}; " + self.pick(
            f"coalesce(a), coalesce(a,target_profile={(1,) * len(shape)}), filter(a), filter_zeros(a)",
            f"composition(a,{self.tiler(shape)})",
            f"{kind}_divide(a,{self.tiler(shape)})",
            f"{kind}_divide(a,{self.tiler(shape)})",
            f"{kind}_product(a,{self.pick(self.layout(), self.tiler(shape))})",
            f"{self.pick('blocked', 'raked')}_product(a,{self.layout()})",
            f"complement(a,{size(shape) * self.pick(1, 4, 24)})",
            f"{self.pick('right', 'left')}_inverse(a)",
            f"b={self.layout(shape)}; max_common_layout(a,b), max_common_vector(a,b)",
            f"tile_to_shape(a,{tuple(size(mode) * self.pick(1, 2, 3) for mode in shape)},{order})",
            f"recast_layout({self.pick(8, 16, 32)},{self.pick(8, 16, 32)},a)",
            f"make_layout_tv({self.compact(self.shape(2))},{self.compact(self.shape(2))})",
        )

    def of_swizzles(self):
        shape = (self.pick(8, 16, 32), self.pick(16, 32, 64, 128))
        return f"w={self.swizzled(*shape)}; " + self.pick(
            f"w, w.inner, w.offset, w.outer, w.shape, w[1], size(w), cosize(w), w({self.coordinate(shape)})",
            # If the swizzle stays, the DSL's offset repeats the part that is inside it.
            f"slice_and_offset({self.coordinate(shape, 0.5)},w)[0], slice_(w,{self.coordinate(shape, 0.5)})",
            "w.max_alignment",
            f"{self.pick('logical', 'zipped', 'tiled', 'flat')}_divide(w,{self.tiler(shape)})",
            f"composition(w,{self.tiler(shape)})",
            f"recast_layout({self.pick(8, 16, 32)},16,w)",
            "coalesce(w), flatten(w), group_modes(w,0,2), select(w,[1,0]), size_in_bytes(Float16,w)",
            f"{self.pick('blocked', 'logical')}_product(w,{self.compact((2, 3))})",
            f"make_composed_layout({self.layout()},0,L(1))(0), get_swizzle_portion(w), get_nonswizzle_portion(w)",
        )

    def of_tensors(self):
        shape = self.pick(self.shape(2), self.shape(), (self.pick(8, 16, 32), self.pick(16, 32, 64)))
        tile = tuple(self.divisor(size(mode)) for mode in shape)
        grid = tuple(size(mode) // extent for mode, extent in zip(shape, tile, strict=True))
        tensor = self.tensor(shape)
        return f"t={tensor}; " + self.pick(
            "t, t.shape, t.layout, t.iterator, size(t), rank(t), flatten(t), group_modes(t,0), coalesce(t)",
            f"t[{(None, *self.coordinate(shape[1:], 0.3))}]",
            f"t[{(*self.coordinate(shape[:-1], 0.3), None)}]",
            f"local_tile(t,{tile},{self.coordinate(grid, 0.3)})",
            f"local_tile(t,{(5, *tile)},{(0, *self.coordinate(grid, 0.3))},proj={(None, *[1] * len(tile))})",
            f"local_partition(t,{self.compact(tile)},{self.randrange(size(tile))})",
            f"zipped_divide(t,{tile})[None,{self.randrange(size(grid))}]",
            f"composition(t,{self.tiler(shape)})",
            # The DSL moves a swizzled layout's pointer, and so names other elements.
            f"domain_offset({self.coordinate(shape)},t)" if "W(" not in tensor else "t",
            f"recast_tensor(t,{self.choice(TYPES)})",
            "make_fragment_like(t,Float32), make_rmem_tensor_like(t,Int8), make_rmem_tensor(t.shape,Float16)",
        )

    def instruction(self):
        """An MMA of a warp or a thread, its shape, and its type of inputs."""
        half, depth = self.pick("Float16", "BFloat16"), self.pick(8, 16)
        return self.pick(
            (f"warp.MmaF16BF16Op({half},Float32,(16,8,{depth}))", (16, 8, depth), half),
            ("warp.MmaF16BF16Op(Float16,Float16,(16,8,16))", (16, 8, 16), "Float16"),
            (f"warp.MmaTF32Op((16,8,{depth // 2}))", (16, 8, depth // 2), "Float32"),
            (f"warp.MmaFP8Op(Float8E4M3FN,Float32,(16,8,{2 * depth}))", (16, 8, 2 * depth), "Float8E4M3FN"),
            ("nvgpu.MmaUniversalOp(Float32)", (1, 1, 1), "Float32"),
        )

    def tiled_mma(self, op, atom, lanes, operand):
        """The statements that make `m` and a thread's `h`, and the shape of each operand's tile."""
        # With several atoms along K, the DSL's TV layout of C runs past the tile.
        atoms = (self.pick(1, 2, 4), self.pick(1, 2), 1 if operand == "C" else self.pick(1, 1, 2))
        tile = [extent * count for extent, count in zip(atom, atoms, strict=True)]
        operands = [op, self.pick(str(atoms), self.compact(atoms))]
        if self.random() < 0.6:
            tile = [extent * self.pick(1, 2) for extent in tile]
            permuted = [self.compact((extent // 2, 2)) if extent % 4 == 0 else extent for extent in tile]
            operands.append(
                f"({','.join(str(self.pick(it, it, other)) for it, other in zip(tile, permuted, strict=True))})"
            )
        statements = (
            f"m=make_tiled_mma({','.join(operands)}); i={self.randrange(lanes * size(atoms))}; h=m.get_slice(i)"
        )
        m, n, k = (extent * self.pick(1, 2, 4) for extent in tile)
        return statements, {"A": (m, k), "B": (n, k), "C": (m, n)}

    def of_mmas(self):
        op, atom, dtype = self.instruction()
        operand = self.choice("ABC")
        statements, shapes = self.tiled_mma(op, atom, 1 if atom[0] == 1 else 32, operand)
        tensor = self.tensor(shapes[operand], dtype)
        return f"{statements}; " + self.pick(
            "m, m.op, m.size, m.get_tile_size(1), m.permutation_mnk, make_mma_atom(m.op)",
            f"m.tv_layout_{operand}_tiled",
            f"s=m.partition_shape_{operand}({shapes[operand]}); s, m.make_fragment_{operand}(s)",
            f"h.partition_{operand}({tensor})",
            f"h.partition_{operand}({tensor})",
            f"m.make_fragment_{operand}(h.partition_{operand}({tensor}))",
        )

    def of_copies(self):
        dtype = self.choice(TYPES)
        values = (self.pick(1, 2, 4), self.pick(2, 4, 8))
        bits = min(128, WIDTHS[dtype] * self.pick(1, values[1]))
        op = self.pick("nvgpu.CopyUniversalOp()", "nvgpu.CopyG2ROp()", *["cpasync.CopyG2SOp()"] * (bits >= 32))
        threads = (self.pick(1, 4, 8, 16), self.pick(2, 4, 8, 32))
        shape = tuple(a * b * self.pick(1, 2, 3) for a, b in zip(threads, values, strict=True))
        width = "" if "cpasync" not in op and self.random() < 0.2 else f",num_bits_per_copy={bits}"
        atom = f"a=make_copy_atom({op},{dtype}{width})"
        tiling = f"c=make_tiled_copy_tv(a,{self.compact(threads)},{self.compact(values)})"
        return f"{atom}; {tiling}; " + self.pick(
            "a, a.op, c, c.size, c.tiler_mn, c.layout_src_tv_tiled, c.layout_dst_tv_tiled",
            f"c.get_slice({self.randrange(size(threads))}).partition_{self.choice('SD')}({self.tensor(shape, dtype)})",
            f"c.get_slice({self.randrange(size(threads))}).partition_{self.choice('SD')}({self.tensor(shape, dtype)})",
            f"make_tiled_copy_{self.choice('SD')}(a,c), make_tiled_copy(a,c.layout_tv_tiled,c.tiler_mn)",
            f"make_cotiled_copy(a,L(({size(threads)},{values[1]}),({values[1]},1)),{self.compact(shape)})",
        )

    def of_matrix_copies(self):
        operand = self.choice("ABC")
        statements, shapes = self.tiled_mma("warp.MmaF16BF16Op(Float16,Float32,(16,8,16))", (16, 8, 16), 32, operand)
        op = f"warp.{'St' if operand == 'C' else 'Ld'}Matrix8x8x16bOp({self.pick(False, True)},{self.pick(1, 2, 4)})"
        maker = self.pick("C", "C_atom") if operand == "C" else operand
        tiling = f"c=make_tiled_copy_{maker}(make_copy_atom({op},Float16),m)"
        return f"{statements}; {tiling}; " + self.pick(
            "c, c.op, c.layout_src_tv_tiled, c.layout_dst_tv_tiled",
            f"c.get_slice(i).partition_{self.choice('SD')}({self.tensor(shapes[operand], 'Float16')})",
            f"c.retile(m.make_fragment_{operand}(m.partition_shape_{operand}({shapes[operand]})))",
        )

    def shared_tile(self, module, major, dtype):
        swizzle = self.pick("INTER", "SW32", "SW64", "SW128")
        return f"{module}.make_smem_layout_atom({module}.SmemLayoutAtomKind.{major}_{swizzle},{dtype})"

    def of_wgmma(self):
        n, major, source = self.pick(64, 128, 192, 256), self.pick("K", "MN"), self.pick("SMEM", "RMEM")
        op = f"warpgroup.MmaF16BF16Op(Float16,Float32,(64,{n},16),warpgroup.OperandSource.{source},{major},{major})"
        groups, operand = self.pick(1, 2), self.choice("AB")
        shape = (128 if operand == "A" else n, self.pick(64, 128), self.pick(1, 3))
        order = (0, 1, 2) if major == "K" else (1, 0, 2)
        tile = f"w=tile_to_shape({self.shared_tile('warpgroup', major, 'Float16')},{shape},{order})"
        tensor = "t=make_tensor(recast_ptr(P(Float16),w.inner),w.outer)"
        thread = f"h=m.get_slice({self.randrange(128 * groups)})"
        return f"m=make_tiled_mma({op},({groups},1,1)); {thread}; {tile}; {tensor}; " + self.pick(
            "m, m.op, w, t, slice_(w,(None,None,0))",
            f"p=h.partition_{operand}(t); p, m.make_fragment_{operand}(p).layout",
            f"h.partition_C({self.tensor((128, n))})",
            f"m.make_fragment_C(m.partition_shape_C((128,{n})))",
        )

    def of_tcgen05(self):
        blocks, rows, n = self.pick(1, 2), self.pick(64, 128, 128), self.pick(128, 256)
        major, operand = self.pick("K", "MN"), self.choice("AB")
        source = self.pick("SMEM", "TMEM") if (operand, major) == ("B", "K") else "SMEM"
        group = f"tcgen05.CtaGroup.{['ONE', 'TWO'][blocks - 1]},tcgen05.OperandSource.{source},{major},{major}"
        accumulator = self.pick("Float16", "Float32")
        op = f"tcgen05.MmaF16BF16Op(Float16,{accumulator},({rows * blocks},{n},16),{group})"
        shape = (rows * blocks if operand == "A" else n, self.pick(64, 128))
        staged = f"append(m.partition_shape_{operand}({shape}),{self.pick(1, 4)})"
        order = (1, 2, 3) if major == "K" else (2, 1, 3)
        tile = f"w=tcgen05.tile_to_mma_shape({self.shared_tile('tcgen05', major, 'Float16')},{staged},order={order})"
        return f"m=make_tiled_mma({op}); " + self.pick(
            f"m, m.op, m.tv_layout_{operand}_tiled",
            f"{tile}; w, m.make_fragment_{operand}(make_tensor(recast_ptr(P(Float16),w.inner),w.outer)).layout",
            f"m.get_slice({self.randrange(blocks)}).partition_{operand}({self.tensor(shape)})",
            f"m.make_fragment_C(append(m.partition_shape_C(({rows * blocks * self.pick(1, 2)},{n})),{self.pick(1, 2)}))",
        )

    def of_tcgen05_memory(self):
        blocks, rows, n = self.pick(1, 2), self.pick(64, 128, 128), self.pick(64, 128, 256)
        dtype, kind = self.pick("Float32", "Float32", "Float16"), self.pick("Ld", "St")
        group = f"tcgen05.CtaGroup.{['ONE', 'TWO'][blocks - 1]},tcgen05.OperandSource.SMEM,K,K"
        mma = f"m=make_tiled_mma(tcgen05.MmaF16BF16Op(Float16,{dtype},({rows * blocks},{n},16),{group}))"
        tensor = f"t=m.make_fragment_C(m.partition_shape_C(({rows * blocks},{n})))" + self.pick("", "[(None,None),0,0]")
        pattern = self.pick("16x32bx2", "16x64b", "16x128b", "16x256b", *["32x32b"] * 2 * (rows * blocks > 64))
        packing = {"Ld": "Pack.PACK_16b_IN_32b", "St": "Unpack.UNPACK_32b_IN_16b"}[kind]
        operands = f"tcgen05.Repetition.x{self.pick(1, 2, 4)}" + f",tcgen05.{packing}" * (dtype == "Float16")
        tiling = f"c=tcgen05.make_tmem_copy(make_copy_atom(tcgen05.{kind}{pattern}Op({operands}),{dtype}),t)"
        return f"{mma}; {tensor}; {tiling}; h=c.get_slice({self.randrange(128)}); " + self.pick(
            "c, c.op, tcgen05.find_tmem_tensor_col_offset(t)",
            f"h.partition_{'S' if kind == 'Ld' else 'D'}(t).layout",
            f"h.partition_{'D' if kind == 'Ld' else 'S'}(make_identity_tensor(t.shape))",
        )

    def of_tcgen05_helpers(self):
        blocks, n, dtype = self.pick(1, 2), self.pick(32, 48, 64, 96, 128, 192, 256), self.choice(TYPES[:4] + TYPES[5:])
        group, stages = f"tcgen05.CtaGroup.{['ONE', 'TWO'][blocks - 1]}", self.randint(1, 5)
        rows, order = self.pick(64, 128), f"utils.LayoutEnum.{self.pick('ROW', 'COL')}_MAJOR"
        majors, accumulator = (
            f"{self.pick('K', 'MN')},{self.pick('K', 'MN')}",
            "Int32" if dtype == "Int8" else "Float32",
        )
        mma = f"m=u.make_trivial_tiled_mma({dtype},{dtype},{majors},{accumulator},{group},({rows * blocks},{n}))"
        tile = (rows * blocks * self.pick(1, 2), n, self.pick(32, 64, 128))
        epilogue = f"e=u.compute_epilogue_tile_shape(({rows},{n},64),{blocks == 2},{order},{dtype})"
        return "u=utils.blackwell_helpers; " + self.pick(
            f"{mma}; m, m.op, u.make_smem_layout_{self.choice('ab')}(m,{tile},{dtype},{stages})",
            f"u.make_smem_layout({majors.partition(',')[0]},{tile[1:]},{dtype},{stages})",
            f"{epilogue}; e, u.make_smem_layout_epi({dtype},{order},e,{stages})",
        )

    def of_tcgen05_epilogues(self):
        blocks, rows, n = self.pick(1, 2), self.pick(64, 128), self.pick(16, 32, 48, 64, 96, 128, 192, 256)
        order, accumulator = (
            f"utils.LayoutEnum.{self.pick('ROW', 'COL')}_MAJOR",
            self.pick("Float32", "Float32", "Float16"),
        )
        dtype = self.pick("Float32", "Float16", "Int8", "Float6E3M2FN", "Float4E2M1FN")
        group = f"tcgen05.CtaGroup.{['ONE', 'TWO'][blocks - 1]}"
        tile = f"e=u.compute_epilogue_tile_shape(({rows},{n},64),{blocks == 2},{order},{dtype})"
        load = f"a=u.get_tmem_load_op(({rows},{n},64),{order},{dtype},{accumulator},e,{blocks == 2})"
        mma = f"m=u.make_trivial_tiled_mma(Float16,Float16,K,K,{accumulator},{group},({rows * blocks},{n}))"
        tensor = f"t=m.make_fragment_C(m.partition_shape_C(({rows * blocks},{n})))"
        tiling = "c=tcgen05.make_tmem_copy(a,flat_divide(t[(None,None),0,0],e)[None,None,0,0])"
        store = f"u.get_smem_store_op({order},{dtype},{accumulator},c)"
        scaled, vector = self.pick(("Float4E2M1FN", 16), ("Float4E2M1FN", 32), ("Float8E4M3FN", 32))
        return "u=utils.blackwell_helpers; " + self.pick(
            f"{tile}; e",
            f"{tile}; {load}; a, a.op",
            *[f"{tile}; {load}; {mma}; {tensor}; {tiling}; c, {store}, utils.get_num_tmem_alloc_cols(t)"] * 2,
            f"u.make_blockscaled_trivial_tiled_mma({scaled},{scaled},K,K,Float8E8M0FNU,{vector},{group},({128 * blocks},{n})).op",
        )

    def of_tcgen05_scales(self):
        blocks, n, operand = self.pick(1, 2), self.pick(64, 128, 192, 256), self.choice("ab")
        group = f"tcgen05.CtaGroup.{['ONE', 'TWO'][blocks - 1]},tcgen05.OperandSource.SMEM"
        op, vector, depth = self.pick(
            (f"MmaMXF4NVF4Op(Float8E4M3FN,({128 * blocks},{n},64),{group})", 16, 256),
            (f"MmaMXF4Op(({128 * blocks},{n},64),{group})", 32, 256),
            (f"MmaMXF8F6F4Op(Float8E4M3FN,Float8E4M3FN,({128 * blocks},{n},32),{group},K,K)", 32, 128),
        )
        # The DSL cuts the factors of several narrower instructions within a chunk.
        repeats = (self.pick(1, 1, 2), self.pick(1, 1, 2) if n % 128 == 0 else 1)
        tile = f"m,({128 * blocks * repeats[0]},{n * repeats[1]},{depth * self.pick(1, 2)}),{vector}"
        shared = f"s=u.make_smem_layout_sf{operand}({tile},{self.randint(1, 4)})"
        tensor = f"t=u.make_tmem_layout_sf{operand}({tile},slice_(s,(None,None,None,0)))"
        atom = "make_copy_atom(tcgen05.Cp4x32x128bOp(m.op.cta_group),Float8E4M3FN)"
        copy = f"d=filter_zeros(make_tensor(P(Float8E4M3FN,'tmem'),t)); c=tcgen05.make_s2t_copy({atom},d)"
        copy += "; h=c.get_slice(0); p=h.partition_S(filter_zeros(make_tensor(P(Float8E4M3FN),s)))"
        return f"u=utils.blockscaled_layout; m=make_tiled_mma(tcgen05.{op}); {shared}; {tensor}; " + self.pick(
            "m, m.op, s",
            f"{copy}; c, c.op, h.partition_D(d), p, tcgen05.get_s2t_smem_desc_tensor(c,p).layout",
            "t, tcgen05.find_tmem_tensor_col_offset(make_tensor(P(Float8E4M3FN,'tmem'),t))",
            f"u.tile_atom_to_shape_SF(({self.pick(128, 384)},{depth * 2},{self.pick(1, 3)}),{vector})",
        )

    def matrix(self, dtype, is_k_major):
        """A batch of matrices in global memory, or one."""
        shape = (self.pick(1008, 1024), self.pick(256, 528), 3)[: self.pick(2, 3)]
        order = ((1, 0, 2) if is_k_major else (0, 1, 2))[: len(shape)]
        return f"g=make_tensor(P({dtype},'gmem',16),make_ordered_layout({shape},{order}))", len(shape)

    def of_tma(self):
        dtype, is_k_major, blocks = self.choice(TYPES[:4]), self.pick(True, False), self.pick(1, 1, 2)
        tile, order = (self.pick(32, 64, 128), self.pick(32, 64, 128)), "ROW" if is_k_major else "COL"
        matrix, rank = self.matrix(dtype, is_k_major)
        swizzled = f"w=utils.hopper_helpers.make_smem_layout_epi({dtype},utils.LayoutEnum.{order}_MAJOR,{tile},2)"
        plain = f"w=W(0,4,3,make_ordered_layout({(*tile, 2)},{(1, 0, 2) if is_k_major else (0, 1, 2)}))"
        op = "G2SMulticast" if blocks > 1 else self.pick("G2S", "S2G")
        stage = self.pick("w", "slice_(w,(None,None,0))")
        atom = f"a,t=cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTile{op}Op(),g,{stage},{tile},{blocks})"
        shared = f"group_modes(make_tensor(recast_ptr(P({dtype}),w.inner),w.outer),0,2)"
        tiles = f"group_modes(local_tile(t,{tile},{(1, None, 2)[:rank]}),0,2)"
        parts = f"cpasync.tma_partition(a,{self.randrange(blocks)},L({blocks}),{shared},{tiles})"
        return f"{matrix}; {self.pick(swizzled, swizzled, plain)}; {atom}; a, a.op, t, {parts}"

    def of_tcgen05_tma(self):
        dtype, major, operand = self.choice(TYPES[:2] + TYPES[5:]), self.pick("K", "MN"), self.choice("AB")
        pair, sharing, n = self.pick(1, 2), self.pick(1, 2), self.pick(64, 128, 256)
        group = f"tcgen05.CtaGroup.{['ONE', 'TWO'][pair - 1]}"
        mma = f"m=u.make_trivial_tiled_mma({dtype},{dtype},{major},{major},Float32,{group},({128 * pair},{n}))"
        tile = (128 * pair * self.pick(1, 1, 2), n, self.pick(64, 128))
        matrix, rank = self.matrix(dtype, major == "K")
        layout = f"w=u.make_smem_layout_{operand.lower()}(m,{tile},{dtype},3)"
        op = f"u.cluster_shape_to_tma_atom_{operand}(({pair * sharing},{sharing}),m.thr_id)"
        stage = self.pick("w", "slice_(w,(None,None,None,0))")
        atom = f"a,t=nvgpu.make_tiled_tma_atom_{operand}({op},g,{stage},{tile},m,(({pair},),{sharing},{sharing},1))"
        shared = f"group_modes(make_tensor(recast_ptr(P({dtype}),w.inner),w.outer),0,3)"
        tiles = f"local_tile(t,{tile[operand == 'B'], tile[2]},{(1, None, 2)[:rank]})"
        part = f"group_modes(m.get_slice({self.randrange(pair)}).partition_{operand}({tiles}),0,3)"
        parts = f"cpasync.tma_partition(a,{self.randrange(sharing)},L({sharing}),{shared},{part})"
        return f"u=utils.blackwell_helpers; {mma}; {matrix}; {layout}; {atom}; a, a.op, t, {parts}"

    def of_helpers(self):
        dtype, order = self.choice(TYPES[:4]), f"utils.LayoutEnum.{self.pick('ROW', 'COL')}_MAJOR"
        tile = (self.pick(64, 128), self.pick(16, 48, 64, 96, 256), self.pick(16, 32, 64, 128))

        def field():
            kind = self.pick(self.choice(TYPES), f"struct.MemRange[{self.choice(TYPES)},{self.randint(1, 99)}]")
            return self.pick(kind, f"struct.Align[{kind},{self.pick(16, 128, 1024)}]")

        fields = f"dict(a={field()},b={field()},c=struct.MemRange[{dtype},64])"
        storage = f"S=struct(type('S',(),dict(__annotations__={fields}))); s=utils.SmemAllocator()"
        return "u=utils.hopper_helpers; " + self.pick(
            f"u.make_smem_layout_{self.choice('ab')}({order},{tile},{dtype},{self.randint(1, 5)})",
            f"u.get_smem_store_op({order},{dtype},Float32)",
            f"u.make_smem_layout_epi({dtype},{order},{tile[:2]},{self.randint(1, 5)})",
            f"m=u.make_trivial_tiled_mma({dtype},{dtype},K,K,{'Int32' if dtype == 'Int8' else 'Float32'},(2,1,1),(64,{tile[1]})); m, m.op",
            f"{storage}; S.size_in_bytes(), s.allocate(S).c.get_tensor(L(64),make_swizzle(1,4,3))",
            f"utils.SmemAllocator().allocate_tensor({dtype},{self.compact()},{self.pick(1, 16, 128)})",
        )


FAMILIES = [name.removeprefix("of_") for name in vars(Programs) if name.startswith("of_")]
