//! Everything that changes a kernel, and a small set of combinations that covers every pair of options.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use layout_kernel::cuda::lower::{MmaInput, Mn, Mnk};
use layout_kernel::cuda::major::consecutive_mode;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::case::Case;
use crate::Activation;
use crate::cuda::element::outputs;
use crate::cuda::kernel::plan::{BackEnd, Design, Pattern, built_in};
use crate::cuda::kernel::source::KernelSource;
use crate::cuda::select::batch::{COLUMNS, ROWS};
use crate::cuda::{Arch, Dtype, Major};

/// How a matrix lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Storage {
    /// With this mode consecutive, and padded to whole, aligned vectors.
    Aligned(usize),
    /// With this mode consecutive, and nothing aligned.
    Odd(usize),
    /// With gaps and a negative stride.
    Scattered,
}

/// The part of C that a scale or an addend varies over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Varies {
    Not,
    ByRow,
    ByColumn,
    Everywhere,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Many {
    One,
    Batch,
    /// One A for a batch of B.
    Broadcast,
    Groups,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sizing {
    Ragged,
    /// Multiples of the tile.
    Whole,
    Constant,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Options {
    pub(super) arch: Arch,
    pub(super) design: Design,
    pub(super) output: Dtype,
    /// Of the kernel's A (M,K), B (N,K) and C.
    pub(super) storage: [Storage; 3],
    /// Whether the caller's product is the kernel's transposed.
    pub(super) transposed: bool,
    pub(super) reads_c: bool,
    pub(super) bias: Option<Varies>,
    pub(super) activation: Activation,
    pub(super) gated: bool,
    pub(super) residual: Option<Varies>,
    /// Whether they are for each row and column, and not for each tensor.
    pub(super) scales: Option<bool>,
    pub(super) many: Many,
    pub(super) sizing: Sizing,
    pub(super) fast_fp8_sums: bool,
    pub(super) splits: i64,
}

const INPUTS: [Dtype; 7] = [Dtype::Bf16, Dtype::F16, Dtype::Tf32, Dtype::E4m3, Dtype::I8, Dtype::F32, Dtype::F64];
const OUTPUTS: [Dtype; 5] = [Dtype::Bf16, Dtype::F16, Dtype::F32, Dtype::F64, Dtype::I32];
const STORAGE: [Storage; 5] =
    [Storage::Aligned(COLUMNS), Storage::Aligned(ROWS), Storage::Odd(COLUMNS), Storage::Odd(ROWS), Storage::Scattered];
const ACTIVATIONS: [Activation; 5] =
    [Activation::Identity, Activation::Relu, Activation::Gelu, Activation::GeluTanh, Activation::Silu];
/// The options that vary, each of which is a dimension of the space of kernels.
const DIMENSIONS: usize = 17;
/// No dimension has this many values.
const MAX_VALUES: usize = 20;
/// The first dimension is the kind of plan, and the last is whether K is split.
const KIND: usize = 0;
const SPLITS: usize = DIMENSIONS - 1;

/// The plans as they are written, each with an architecture that has it, in kinds that take the same paths through the emitter.
static KINDS: LazyLock<Vec<Vec<(Arch, Design)>>> = LazyLock::new(|| {
    let families = [
        (Arch::Sm90a, Dtype::Bf16),
        (Arch::Sm80, Dtype::Bf16),
        (Arch::Sm90a, Dtype::F64),
        (Arch::Sm80, Dtype::F64),
        (Arch::Sm80, Dtype::F32),
    ];
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for (family, (arch, input)) in families.into_iter().enumerate() {
        for design in built_in(arch, input) {
            let kind = match design.consumers() {
                _ if design.back_end != BackEnd::Wgmma => "warps",
                _ if design.cluster_splits_k() => "split K",
                _ if design.is_ping_pong() => "teams in ping-pong",
                1 => "one consumer",
                3 => "three consumers",
                _ if design.cluster_size() == 1 => "two consumers",
                _ => "shared loads",
            };
            kinds.entry((family, kind)).or_default().push((arch, design));
        }
    }
    let special = |designs: &[Design]| designs.iter().map(|&design| (Arch::Sm80, design)).collect();
    let tiny = [Dtype::Bf16, Dtype::F32, Dtype::F64]
        .map(|input| special(&[(9, 9), (30, 30), (30, 9)].map(|(m, n)| Design::tiny(input, m, n))));
    let single_rows = special(
        &[(true, true), (true, false), (false, true), (false, false)]
            .map(|(has_long_columns, is_in_vectors)| Design::single_row(Dtype::Bf16, has_long_columns, is_in_vectors)),
    );
    kinds.into_values().chain(tiny).chain([single_rows]).collect()
});

/// For each dimension, the number of one of its values. `Options::from_picks` names the dimensions.
type Picks = [usize; DIMENSIONS];

/// How many values each dimension has.
fn counts() -> Picks {
    [KINDS.len(), INPUTS.len(), OUTPUTS.len(), 5, 5, 5, 2, 2, 3, ACTIVATIONS.len(), 2, 3, 3, 4, 3, 2, 2]
}

/// Plain products with every `step`-th tailored design. The orders of B and C take turns, among those that it is chosen for.
pub(super) fn tailored(step: usize) -> Vec<Options> {
    let designs = Pattern::all().flat_map(|pattern| pattern.designs(Dtype::Bf16)).step_by(step);
    let plain = |(number, design): (usize, Design)| {
        let reads_mn_major = number % 3 == 0 && design.reads_mn_major(MmaInput::B, false);
        let majors = [Major::K, if reads_mn_major { Major::Mn } else { Major::K }];
        // An odd multiple of 8 is for a column-major C, or for the few rows of a step of decoding.
        let is_odd = design.tile.n % 16 != 0;
        let inner = if is_odd && design.tile.m > 128 { ROWS } else { number / 2 % 2 };
        let options = Options::plain(Arch::Sm90a, design, Dtype::Bf16, majors, Storage::Aligned(inner));
        (design.has_spare_registers() || !stores_odd_columns_by_elements(&options)).then_some(options)
    };
    designs.enumerate().filter_map(plain).collect()
}

/// Whether C is column-major, and the warps of a cluster that splits K cannot store it in whole lines.
pub(super) fn stores_odd_columns_by_elements(Options { design, storage: [_, _, c], .. }: &Options) -> bool {
    *c == Storage::Aligned(ROWS) && design.tile.n % 16 != 0 && design.cluster_splits_k()
}

/// Every `step`-th tailored design, each with one of the combinations of [`PAIRWISE`] that it could be chosen for.
pub(super) fn tailored_with_options(step: usize) -> Vec<Options> {
    let rng = &mut SmallRng::seed_from_u64(seed());
    let with_options = |design: Design| {
        let adopt = |options: &Options| Options { arch: Arch::Sm90a, design, ..*options };
        let suits = |options: &Options| options.is_possible() && !options.gated && options.many != Many::Groups;
        let possible: Vec<_> = PAIRWISE.iter().map(adopt).filter(suits).collect();
        *possible.choose(rng).expect("every plan has some use")
    };
    Pattern::all().flat_map(|pattern| pattern.designs(Dtype::Bf16)).step_by(step).map(with_options).collect()
}

impl Options {
    /// `C = A * B`, ragged.
    pub(super) fn plain(arch: Arch, design: Design, output: Dtype, majors: [Major; 2], c: Storage) -> Self {
        let [a, b] = majors.map(|major| Storage::Aligned(consecutive_mode(major)));
        Self {
            arch,
            design,
            output,
            storage: [a, b, c],
            transposed: false,
            reads_c: false,
            bias: None,
            activation: Activation::Identity,
            gated: false,
            residual: None,
            scales: None,
            many: Many::One,
            sizing: Sizing::Ragged,
            fast_fp8_sums: true,
            splits: 1,
        }
    }

    /// With the plan that has this number, counted round and round its kind.
    fn from_picks(picks: Picks, plan: usize) -> Option<Self> {
        let [
            kind,
            input,
            output,
            a,
            b,
            c,
            transposed,
            reads_c,
            bias,
            activation,
            gated,
            residual,
            scales,
            many,
            sizing,
            fast,
            splits,
        ] = picks;
        let (arch, written) = KINDS[kind][plan % KINDS[kind].len()];
        let input = INPUTS[input];
        let recasts = written.input == Dtype::Bf16 && !matches!(input, Dtype::F32 | Dtype::F64);
        let design = match written.back_end {
            BackEnd::Row if input != Dtype::Tf32 => Design { input, ..written },
            BackEnd::Row => written,
            _ if recasts => written.recast(input),
            _ => written,
        };
        let options = Self {
            arch,
            design,
            output: OUTPUTS[output],
            storage: [a, b, c].map(|pick| STORAGE[pick]),
            transposed: transposed == 1,
            reads_c: reads_c == 1,
            bias: [None, Some(Varies::ByColumn), Some(Varies::ByRow)][bias],
            activation: ACTIVATIONS[activation],
            gated: gated == 1,
            residual: [None, Some(Varies::Everywhere), Some(Varies::Not)][residual],
            scales: [None, Some(false), Some(true)][scales],
            many: [Many::One, Many::Batch, Many::Broadcast, Many::Groups][many],
            sizing: [Sizing::Ragged, Sizing::Whole, Sizing::Constant][sizing],
            fast_fp8_sums: fast == 1,
            splits: [1, 3][splits],
        };
        (design.input == input && options.is_possible()).then_some(options)
    }

    /// Whether the largest tiles can be chosen for it.
    fn is_simple(&self) -> bool {
        let [_, _, c] = self.storage;
        let is_row_major = c == Storage::Aligned(COLUMNS);
        let is_column_major = c == Storage::Aligned(ROWS);
        let bias_is_costly = self.bias.is_some() && (self.design.input == Dtype::I8 || is_column_major);
        let loads_much = self.reads_c || self.residual.is_some() || self.scales.is_some() || bias_is_costly;
        let can_transpose = self.output.bytes() == 2 && self.many != Many::Groups && !self.gated;
        let stores_vectors = is_row_major || is_column_major && can_transpose;
        self.splits > 1 || !loads_much && stores_vectors && self.activation.is_short()
    }

    fn is_long(&self) -> bool {
        let loads = self.reads_c || self.scales.is_some() || self.bias.is_some() || self.residual.is_some();
        loads || !self.activation.is_short()
    }

    pub(super) fn is_possible(&self) -> bool {
        let design = &self.design;
        let grouped = self.many == Many::Groups;
        let promoted = design.input == Dtype::E4m3 && design.back_end != BackEnd::Row && !self.fast_fp8_sums;
        let whole_numbers = self.scales.is_none() && matches!(self.activation, Activation::Identity | Activation::Relu);
        outputs(design.input).contains(&self.output)
            && (design.back_end == BackEnd::Row || design.broken_limit().is_none())
            && !(design.reads_in_place && grouped)
            && design.obstacle(self.gated, promoted).is_none()
            && (!promoted || design.has_room_to_promote())
            && (design.has_spare_registers() || self.is_simple())
            && !(design.has_large_teams() && self.is_long() && self.storage[2] != Storage::Aligned(COLUMNS))
            && (self.output != Dtype::I32 || whole_numbers)
            && !(self.gated && (self.reads_c || self.transposed))
            && !(grouped && (self.transposed || self.splits > 1))
    }
}

/// The environment variable `SEED` gives other random options.
fn seed() -> u64 {
    std::env::var("SEED").map_or(6, |seed| seed.parse().unwrap())
}

/// Two options, each as (dimension, value).
type Pair = [(usize, usize); 2];

/// A pair's place in a table of all pairs.
fn place(pair: Pair) -> usize {
    pair.into_iter().fold(0, |place, (dimension, value)| (place * DIMENSIONS + dimension) * MAX_VALUES + value)
}

/// When K is split, the main kernel has no epilogue, so such a combination counts only for the pairs with the split.
fn pairs(picks: Picks) -> impl Iterator<Item = Pair> {
    let all = (0..DIMENSIONS)
        .flat_map(move |second| (0..second).map(move |first| [(first, picks[first]), (second, picks[second])]));
    all.filter(move |[_, (second, _)]| picks[SPLITS] == 0 || *second == SPLITS)
}

/// For each pair in turn that is not covered yet, this starts from a random combination with it, and changes other options
/// while that covers more. The plans of a kind take turns, and any that are left get a combination of their own.
pub(super) static PAIRWISE: LazyLock<Vec<Options>> = LazyLock::new(|| {
    let rng = &mut SmallRng::seed_from_u64(seed());
    let counts = counts();
    let mut covered = vec![false; (MAX_VALUES * DIMENSIONS).pow(2)];
    // For each kind, the plan whose turn it is.
    let mut turns = vec![0; KINDS.len()];
    let mut chosen = Vec::<Options>::new();
    // Adds the best combination that it finds with the `fixed` options. `plan` picks a plan from a kind and an attempt.
    let mut extend = |fixed: &[(usize, usize)], plan: &dyn Fn(usize, usize) -> usize, covered: &mut Vec<bool>| {
        let mut best: Option<(usize, Picks, Options)> = None;
        for attempt in 0..3000 {
            let mut picks = best.map_or_else(|| counts.map(|count| rng.random_range(0..count)), |(_, picks, _)| picks);
            for dimension in [rng.random_range(0..SPLITS), rng.random_range(0..SPLITS)] {
                picks[dimension] = rng.random_range(0..counts[dimension]);
            }
            picks[SPLITS] = 0;
            fixed.iter().for_each(|&(dimension, value)| picks[dimension] = value);
            let Some(options) = Options::from_picks(picks, plan(picks[KIND], attempt)) else { continue };
            let gain = pairs(picks).filter(|&pair| !covered[place(pair)]).count();
            best = best.filter(|(most, ..)| *most >= gain).or(Some((gain, picks, options)));
        }
        let (_, picks, options) = best?;
        pairs(picks).for_each(|pair| covered[place(pair)] = true);
        chosen.push(options);
        Some((picks[KIND], options.design))
    };
    let mut used = Vec::new();
    for (first, second) in (0..DIMENSIONS).flat_map(|first| (first + 1..DIMENSIONS).map(move |second| (first, second)))
    {
        for pair in (0..counts[first]).flat_map(|x| (0..counts[second]).map(move |y| [(first, x), (second, y)])) {
            // If the plan whose turn it is cannot have the pair, later attempts move on to others.
            let plan = |kind: usize, attempt: usize| turns[kind] + attempt.saturating_sub(2000) / 50;
            if let Some((kind, design)) = (!covered[place(pair)]).then(|| extend(&pair, &plan, &mut covered)).flatten()
            {
                turns[kind] += 1;
                used.push(design);
            }
        }
    }
    for (kind, plans) in KINDS.iter().enumerate() {
        for (plan, (_, design)) in plans.iter().enumerate() {
            if !used.iter().any(|used| used == design || used.recast(Dtype::Bf16) == *design) {
                extend(&[(KIND, kind)], &|_, _| plan, &mut covered).expect("every plan has some use");
            }
        }
    }
    chosen
});

/// Each plan that sums FP8 in f32 through `mma.sync`, with a plain epilogue and with a long one.
pub(super) fn promoted_mma() -> Vec<Options> {
    let with_epilogues = |design| {
        let plain = Options {
            fast_fp8_sums: false,
            ..Options::plain(Arch::Sm80, design, Dtype::Bf16, [Major::K; 2], Storage::Aligned(COLUMNS))
        };
        let terms =
            Options { scales: Some(true), bias: Some(Varies::ByColumn), residual: Some(Varies::Everywhere), ..plain };
        [plain, Options { activation: Activation::Gelu, ..terms }]
    };
    built_in(Arch::Sm80, Dtype::E4m3).into_iter().flat_map(with_epilogues).filter(Options::is_possible).collect()
}

/// Conflicts depend on the orders of the operands, so they are refused only when a product is prepared.
fn has_bank_conflicts(options: &Options) -> bool {
    let variant = || Case::new(options, &mut SmallRng::seed_from_u64(0), false).choice.variant;
    options.design.back_end == BackEnd::Mma
        && KernelSource::of_product(&variant(), None)
            .is_err_and(|refusal| refusal.to_string().contains("bank conflicts"))
}

/// Random plans that the limits accept, as a user might write them, each with options from [`PAIRWISE`].
pub(super) fn unfamiliar(count: usize) -> Vec<Options> {
    let rng = &mut SmallRng::seed_from_u64(seed());
    let mut with_random_plan = |options: &Options| {
        let mut pick = |choices: &[i64]| *choices.choose(rng).unwrap();
        let mut design = options.design;
        let depth = pick(&[32, 64, 128, 256, 512]) / design.input.bytes();
        design.stages = pick(&[2, 2, 3, 5, 9]);
        if design.back_end == BackEnd::Wgmma {
            design.atom_grid = Mn::new(pick(&[1, 2, 3]), pick(&[1, 2, 3]));
            design.ping_pong_sides = pick(&[1, 2]);
            design.cluster = Mnk::new(pick(&[1, 1, 2, 4, 8]), pick(&[1, 1, 2, 4, 8]), pick(&[1, 1, 2, 4, 8]));
            let rows = design.atom_grid.m * pick(&[64, 128, 192, 256, 512]);
            let columns = design.atom_grid.n * pick(&[8, 16, 24, 40, 48, 64, 72, 128, 176, 256]);
            design.tile = Mnk::new(rows, columns, depth);
        } else {
            design.atom_grid = Mn::new(pick(&[1, 2, 4, 8, 16]), pick(&[1, 2, 4, 8, 16]));
            let extents = [16, 32, 64, 128, 256, 512, 1024];
            design.tile = Mnk::new(pick(&extents), pick(&extents), depth);
        }
        if !matches!(design.input, Dtype::F32 | Dtype::F64) {
            design.swizzle.bits = pick(&[1, 2, 3]);
        }
        Some(Options { design, ..*options }).filter(|options| options.is_possible() && !has_bank_conflicts(options))
    };
    PAIRWISE
        .iter()
        .filter(|options| !options.design.reads_in_place)
        .cycle()
        .filter_map(|options| (0..1000).find_map(|_| with_random_plan(options)))
        .take(count)
        .collect()
}

/// Every built-in plan for every input type, with every order of the operands that it reads and every kind of C.
pub(super) fn exhaustive() -> Vec<Options> {
    let mut all = Vec::new();
    for (arch, input) in [Arch::Sm90a, Arch::Sm80].into_iter().flat_map(|arch| INPUTS.map(|input| (arch, input))) {
        for design in built_in(arch, input) {
            let majors = |operand| {
                [Major::K, Major::Mn].into_iter().take(1 + usize::from(design.reads_mn_major(operand, false)))
            };
            for majors in majors(MmaInput::A).flat_map(|a| majors(MmaInput::B).map(move |b| [a, b])) {
                let targets =
                    [Storage::Aligned(COLUMNS), Storage::Aligned(ROWS), Storage::Odd(COLUMNS), Storage::Scattered];
                all.extend(
                    outputs(input)
                        .iter()
                        .flat_map(|&output| targets.map(|c| Options::plain(arch, design, output, majors, c))),
                );
            }
        }
    }
    all.retain(Options::is_possible);
    all
}

/// Each plan of tf32 that can read A along M, with B along N if it can read that too. C is row-major and column-major in turn.
pub(super) fn mn_major_tf32() -> Vec<Options> {
    let mut all = Vec::new();
    for arch in [Arch::Sm90a, Arch::Sm80] {
        let designs =
            built_in(arch, Dtype::Tf32).into_iter().filter(|design| design.reads_mn_major(MmaInput::A, false));
        for (design, c_inner) in designs.zip([ROWS, COLUMNS].into_iter().cycle()) {
            let of_b = if design.reads_mn_major(MmaInput::B, false) { Major::Mn } else { Major::K };
            let plain = Options::plain(arch, design, Dtype::F32, [Major::Mn, of_b], Storage::Aligned(c_inner));
            all.push(Options { many: Many::Batch, ..plain });
        }
    }
    all.retain(Options::is_possible);
    all
}

/// The [`unfamiliar`] plans of tf32, with A along M and B along N.
pub(super) fn unfamiliar_mn_major_tf32() -> Vec<Options> {
    let of_tf32 = unfamiliar(400).into_iter().filter(|options| options.design.input == Dtype::Tf32);
    let along_rows = Storage::Aligned(ROWS);
    of_tf32.map(|options| Options { storage: [along_rows, along_rows, options.storage[2]], ..options }).collect()
}
