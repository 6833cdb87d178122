//! The products that are measured.

use std::fmt;

use layout_kernel::Dtype;

/// Whether A and B are row-major (N) or stored as their transposes (T). C is row-major.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Nn,
    /// B is consecutive along K, as a layer's weights are.
    Nt,
    /// A is consecutive along M, as in the gradient of a layer's weights.
    Tn,
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nn => "NN",
            Self::Nt => "NT",
            Self::Tn => "TN",
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// On the `sm_80` back end.
    Sm80,
    /// FP8, with both sides leaving whole sums to the tensor cores.
    FastSums,
    BiasGelu,
    /// B has 2N columns.
    SwiGlu,
    /// FP8, with a scale for each 1 x 128 of A and each 128 x 128 of B.
    BlockScaled,
    /// B has 4 bits, and a scale for each 128 of a column. The peer multiplies the same weights as bf16.
    Nibbles,
    Batched(usize),
    /// The gradients of this many matrices of weights. A is consecutive along M, and in all other kinds along K.
    Gradients(usize),
    /// The rows of each group.
    Groups(&'static [usize]),
}

#[derive(Clone, Copy)]
pub struct Work {
    pub input: Dtype,
    /// M, N and K.
    pub shape: [usize; 3],
    /// Whether B is stored as a layer's weights are, consecutive along K. Otherwise it is row-major, as C is.
    pub weights: bool,
    pub kind: Kind,
    /// The ratio that it should reach.
    pub target: f64,
}

/// Each 16-bit shape should reach this, and their geometric mean the next.
pub const LEAST: f64 = 0.92;
pub const MEAN: f64 = 1.02;

/// The weights or activations that share a scale, along K.
pub const SCALE_BLOCK: usize = 128;

const GROUPS: [usize; 8] = [1531, 212, 2764, 890, 37, 1180, 453, 1125];

impl Work {
    /// A batch of products with no epilogue.
    pub fn plain(input: Dtype, shape: [usize; 3], order: Order, batch: usize, target: f64) -> Self {
        let kind = match (order, batch) {
            (Order::Tn, _) => Kind::Gradients(batch),
            (_, 1) => Kind::Plain,
            _ => Kind::Batched(batch),
        };
        Self { input, shape, weights: order == Order::Nt, kind, target }
    }

    /// Whether it has the default settings, no epilogue and no groups.
    pub fn is_plain(&self) -> bool {
        matches!(self.kind, Kind::Plain | Kind::Batched(_) | Kind::Gradients(_))
    }

    /// Whether its views say all that there is to say of it, so that its choices can be listed.
    pub fn needs_no_description(&self) -> bool {
        self.is_plain() || matches!(self.kind, Kind::BlockScaled | Kind::Nibbles)
    }

    /// The scales of a block-scaled A, and the room that each column of B's takes.
    pub fn scale_lengths(&self) -> [usize; 2] {
        let [m, _, k] = self.shape;
        // cuBLASLt wants B's in columns of whole vectors.
        [m * k.div_ceil(SCALE_BLOCK), k.div_ceil(SCALE_BLOCK).next_multiple_of(4)]
    }

    pub fn order(&self) -> Order {
        match self.kind {
            Kind::Gradients(_) => Order::Tn,
            _ if self.weights => Order::Nt,
            _ => Order::Nn,
        }
    }

    pub fn label(&self) -> String {
        let (input, [m, n, k]) = (format!("{:?}", self.input).to_lowercase(), self.shape);
        let kind = match self.kind {
            Kind::Plain | Kind::Gradients(1) => String::new(),
            Kind::Sm80 => " sm_80".into(),
            Kind::FastSums => " fast sums".into(),
            Kind::BiasGelu => " bias + GELU".into(),
            Kind::SwiGlu => " SwiGLU".into(),
            Kind::BlockScaled => " block scales".into(),
            Kind::Nibbles => " 4-bit weights".into(),
            Kind::Batched(count) | Kind::Gradients(count) => format!(" batch of {count}"),
            Kind::Groups(rows) => format!(" {} groups", rows.len()),
        };
        format!("{input} {m}x{n}x{k} {}{kind}", self.order())
    }

    /// The columns of B.
    pub fn wide(&self) -> usize {
        self.shape[1] * if self.kind == Kind::SwiGlu { 2 } else { 1 }
    }

    /// The matrices in A and C, and those in B.
    pub fn counts(&self) -> [usize; 2] {
        match self.kind {
            Kind::Batched(count) | Kind::Gradients(count) => [count; 2],
            Kind::Groups(rows) => [1, rows.len()],
            _ => [1; 2],
        }
    }

    /// The elements of A, B and C.
    pub fn lengths(&self) -> [usize; 3] {
        let ([m, n, k], [count, b_count]) = (self.shape, self.counts());
        [m * k * count, k * self.wide() * b_count, m * n * count]
    }

    pub fn operations(&self) -> f64 {
        (2 * self.lengths()[0] * self.wide()) as f64
    }

    /// A guess that is good enough to size a graph by.
    pub fn rough_seconds(&self) -> f64 {
        let (rate, bytes) = match self.input {
            Dtype::F32 | Dtype::F64 => (55e12, 4),
            Dtype::Tf32 => (400e12, 4),
            Dtype::E4m3 | Dtype::I8 => (1400e12, 1),
            _ => (750e12, 2),
        };
        2e-6 + (self.operations() / rate).max((self.lengths().iter().sum::<usize>() * bytes) as f64 / 3e12)
    }
}

/// Tiny batches, single rows and exact f32.
pub fn special() -> Vec<Work> {
    use Order::{Nn, Nt, Tn};
    let mut all = Vec::new();
    for input in [Dtype::Bf16, Dtype::F32] {
        let batch = |side: usize| (1 << 23) / (side * side).max(256);
        all.extend([4, 5, 8, 16, 24, 32].map(|side| Work::plain(input, [side; 3], Nn, batch(side), 1.0)));
    }
    let rows = [
        (Dtype::Bf16, [1, 50257, 768], Nn),
        (Dtype::Bf16, [1, 50257, 768], Nt),
        (Dtype::Bf16, [1, 4096, 4097], Nt),
        (Dtype::Bf16, [1, 4097, 4096], Nn),
        (Dtype::Bf16, [1, 4096, 4096], Nn),
        (Dtype::Bf16, [1, 1001, 30001], Nn),
        (Dtype::F16, [30522, 1, 1023], Nn),
        (Dtype::Bf16, [11008, 1, 4096], Tn),
        (Dtype::F32, [1, 4096, 4096], Nt),
        (Dtype::F32, [1, 50257, 768], Nn),
        (Dtype::F64, [1, 4096, 4096], Nt),
    ];
    all.extend(rows.map(|(input, shape, order)| Work::plain(input, shape, order, 1, 0.95)));
    let exact = [
        ([1024; 3], Nn),
        ([2048; 3], Nt),
        ([3072; 3], Tn),
        ([4096; 3], Nt),
        ([512, 3072, 768], Nt),
        ([3000, 5000, 1000], Nn),
        ([768, 3072, 8192], Tn),
        ([64, 4096, 4096], Nt),
    ];
    all.extend(exact.map(|(shape, order)| Work::plain(Dtype::F32, shape, order, 1, 0.97)));
    all
}

/// Block-scaled FP8, and 4-bit weights.
pub fn quantised() -> Vec<Work> {
    let work = |input, shape, kind, target| Work { input, shape, weights: true, kind, target };
    let large = [[4096; 3], [4096, 7168, 2048], [4096, 4096, 7168], [4096, 24576, 1536], [8192; 3]];
    let rows = [(1, 3.2), (16, 3.0), (64, 2.4)];
    let of_blocks = large.map(|shape| work(Dtype::E4m3, shape, Kind::BlockScaled, 1.05));
    let of_nibbles = rows.map(|(m, target)| work(Dtype::Bf16, [m, 14336, 4096], Kind::Nibbles, target));
    of_blocks.into_iter().chain(of_nibbles).collect()
}

pub fn all() -> Vec<Work> {
    let work = |input, shape, weights, kind, target| Work { input, shape, weights, kind, target };
    let half = |input, shape, weights| work(input, shape, weights, Kind::Plain, LEAST);
    let mut all = Vec::new();
    all.extend([512, 1024, 1536, 2048, 3072, 4096, 5120, 6144, 8192].map(|size| half(Dtype::Bf16, [size; 3], false)));
    all.extend([1024, 3072, 4096, 8192].map(|size| half(Dtype::F16, [size; 3], false)));
    // The layers of an 8B transformer: queries, keys and values; attention's output; and the two ways of the MLP.
    for (index, m) in [1, 16, 128, 1024, 4096].into_iter().enumerate() {
        for (layer, [n, k]) in [[6144, 4096], [4096, 4096], [14336, 4096], [4096, 14336]].into_iter().enumerate() {
            all.push(half(if (index + layer) % 4 == 3 { Dtype::F16 } else { Dtype::Bf16 }, [m, n, k], true));
        }
    }
    all.extend([half(Dtype::Bf16, [4096, 4096, 512], false), half(Dtype::F16, [8192, 8192, 512], true)]);
    for (input, kind) in [
        (Dtype::Tf32, Kind::Plain),
        (Dtype::I8, Kind::Plain),
        (Dtype::E4m3, Kind::Plain),
        (Dtype::E4m3, Kind::FastSums),
    ] {
        all.extend([4096, 8192].map(|size| work(input, [size; 3], true, kind, 1.0)));
    }
    all.extend([Dtype::F32, Dtype::F64].map(|input| work(input, [4096; 3], false, Kind::Plain, 0.9)));
    all.extend([
        work(Dtype::Bf16, [4095, 4097, 4093], false, Kind::Plain, 3.0),
        work(Dtype::Bf16, [4096, 16384, 4096], true, Kind::BiasGelu, 1.0),
        work(Dtype::Bf16, [8192, 3072, 768], true, Kind::BiasGelu, 1.0),
        work(Dtype::Bf16, [4096, 14336, 4096], true, Kind::SwiGlu, 1.08),
        work(Dtype::Bf16, [128; 3], false, Kind::Batched(256), 1.0),
        work(Dtype::Bf16, [GROUPS.iter().sum(), 4096, 4096], true, Kind::Groups(&GROUPS), 1.0),
        work(Dtype::Bf16, [4096; 3], false, Kind::Sm80, 0.55),
    ]);
    all
}
