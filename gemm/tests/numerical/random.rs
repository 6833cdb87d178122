//! Seeded contractions of any layouts against plain loops. Small integers make every sum exact.

use std::collections::BTreeMap;

use layout_gemm::cpu::{Cpu, Element, Isa, Multiply};
use layout_gemm::layout_types::{DynLayout, DynSwizzle, Value};
use layout_gemm::{Activation, DynView, DynViewMut, Gemm, bf16, contracted_extents};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

/// What lies in the gaps of every tensor. Reading it spoils a sum.
const POISON: i8 = 101;

/// An index, with the extents into which a nested mode may cut it.
#[derive(Clone, Copy)]
struct Index {
    letter: char,
    factors: [usize; 2],
    is_in_c: bool,
}

impl Index {
    fn extent(self) -> usize {
        self.factors.iter().product()
    }
}

struct Tensor {
    letters: String,
    layout: DynLayout,
    origin: usize,
    data: Vec<i8>,
}

impl Tensor {
    /// Modes in any order of memory, some nested, padded, reversed or swizzled. With `broadcasts`, some have a stride
    /// of 0, and some of those that C shares have the size 1.
    fn random(random: &mut SmallRng, indices: &[Index], broadcasts: bool) -> Self {
        let shrinks = |index: &&Index| broadcasts && index.is_in_c && random.random_bool(0.1);
        let shrunk = Vec::from_iter(indices.iter().filter(shrinks).map(|index| index.letter));
        let mode = |index: &Index| match random.random_bool(0.25) {
            _ if shrunk.contains(&index.letter) => vec![1],
            true => index.factors.to_vec(),
            false => vec![index.extent()],
        };
        let extents: Vec<Vec<usize>> = indices.iter().map(mode).collect();
        let mut strides = Vec::from_iter(extents.iter().map(|mode| vec![0_i64; mode.len()]));
        let mut leaves = Vec::from_iter((0..extents.len()).flat_map(|i| (0..extents[i].len()).map(move |j| (i, j))));
        leaves.shuffle(random);
        let mut span = 1_i64;
        for (mode, leaf) in leaves {
            strides[mode][leaf] = match random.random_range(0..16) {
                0 if broadcasts => 0,
                1 => -span,
                2 => span + 1,
                _ => span,
            };
            span = span.max(strides[mode][leaf].abs() * extents[mode][leaf] as i64);
        }
        let shape: Value = extents.iter().map(|mode| Value::from_iter(mode.iter().map(|&size| size as i64))).collect();
        let mut layout = DynLayout::with_stride(shape, strides).unwrap();
        if !indices.is_empty() && random.random_bool(0.1) {
            layout = layout.swizzled(DynSwizzle::new(2, 0, 3).unwrap(), 5).unwrap();
        }

        let span = layout.span().unwrap();
        let origin = span.start.min(0).unsigned_abs() as usize;
        let mut data = vec![POISON; (origin as i64 + span.end) as usize];
        for index in 0..layout.size() {
            data[(origin as i64 + layout.at(index).unwrap()) as usize] = random.random_range(-3..=3);
        }
        Self { letters: indices.iter().map(|index| index.letter).collect(), layout, origin, data }
    }

    fn view<'a, T>(&self, data: &'a [T]) -> DynView<'a, T> {
        DynView::with_origin(data, self.origin, self.layout.clone()).unwrap()
    }

    fn converted<T: From<i8>>(&self) -> Vec<T> {
        self.data.iter().map(|&number| number.into()).collect()
    }

    /// For each of `letters`, what each value of it adds to this tensor's index. A mode of size 1 stays at 0.
    fn steps(&self, letters: &str) -> Vec<usize> {
        let mut steps = vec![0; letters.len()];
        let mut step = 1;
        for (letter, extent) in self.letters.chars().zip(self.view(&self.data).extents()) {
            steps[letters.find(letter).unwrap()] += if extent == 1 { 0 } else { step };
            step *= extent;
        }
        steps
    }

    /// The index of an element, for every combination of the values of `extents`, first fastest.
    fn spread(&self, extents: &BTreeMap<char, usize>) -> Vec<usize> {
        let steps = self.steps(&String::from_iter(extents.keys()));
        let further = |indices: Vec<usize>, (&extent, step): (&usize, usize)| {
            (0..extent).flat_map(|value| indices.iter().map(move |index| index + value * step)).collect()
        };
        extents.values().zip(steps).fold(vec![0], further)
    }

    fn elements(&self) -> Vec<i32> {
        self.view(&self.data).iter().map(|&number| number.into()).collect()
    }
}

struct Case {
    a: Tensor,
    b: Tensor,
    c: Tensor,
    bias: Tensor,
    residual: Tensor,
    /// The extent of each index, after broadcasting.
    extents: BTreeMap<char, usize>,
}

impl Case {
    /// The extents are drawn from `factors`, until there are `most_terms`.
    fn random(random: &mut SmallRng, factors: &[[usize; 2]], most_terms: usize) -> Self {
        let [mut a, mut b, mut kept] = [const { Vec::new() }; 3];
        let mut terms = 1;
        for letter in ('a'..='g').take(random.random_range(0..=7)) {
            let usual = ["ac", "bc", "ab"];
            let unusual = ["abc", "abc", "abc", "a", "b", "aac", "abb"];
            let places = if random.random_bool(0.7) { usual.choose(random) } else { unusual.choose(random) }.unwrap();
            let index = Index { letter, factors: *factors.choose(random).unwrap(), is_in_c: places.contains('c') };
            if terms * index.extent() > most_terms {
                continue;
            }
            terms *= index.extent().max(1);
            for place in places.bytes() {
                [&mut a, &mut b, &mut kept][usize::from(place - b'a')].push(index);
            }
        }
        [&mut a, &mut b, &mut kept].into_iter().for_each(|indices| indices.shuffle(random));
        let [a, b] = [a, b].map(|indices| Tensor::random(random, &indices, true));

        let mut extents = BTreeMap::new();
        for input in [&a, &b] {
            for (letter, extent) in input.letters.chars().zip(input.view(&input.data).extents()) {
                let known = extents.entry(letter).or_insert(1);
                *known = if extent == 1 { *known } else { extent };
            }
        }
        kept.iter_mut().filter(|index| extents[&index.letter] == 1).for_each(|index| index.factors = [1, 1]);
        let last_alone = &kept[kept.len().saturating_sub(1)..];
        let bias = if random.random_bool(0.5) { last_alone } else { &kept };
        let bias = Tensor::random(random, bias, true);
        Self {
            a,
            b,
            c: Tensor::random(random, &kept, false),
            bias,
            residual: Tensor::random(random, &kept, true),
            extents,
        }
    }

    fn text(&self) -> String {
        format!("{},{}->{}", self.a.letters, self.b.letters, self.c.letters)
    }

    /// C's elements by plain loops: `A * B`, or with the epilogue `relu(2 * A * B - C + bias) + residual`.
    fn expected(&self, has_epilogue: bool) -> Vec<i32> {
        let [a, b, c, bias, residual] = [&self.a, &self.b, &self.c, &self.bias, &self.residual].map(Tensor::elements);
        let mut sums = vec![0; c.len()];
        let [in_a, in_b, in_c] = [&self.a, &self.b, &self.c].map(|tensor| tensor.spread(&self.extents));
        (0..in_c.len()).for_each(|term| sums[in_c[term]] += a[in_a[term]] * b[in_b[term]]);
        if has_epilogue {
            let mut kept = self.extents.clone();
            kept.retain(|letter, _| self.c.letters.contains(*letter));
            let [in_c, in_bias, in_residual] = [&self.c, &self.bias, &self.residual].map(|tensor| tensor.spread(&kept));
            for (place, &index) in in_c.iter().enumerate() {
                let activated = (2 * sums[index] - c[index] + bias[in_bias[place]]).max(0);
                sums[index] = activated + residual[in_residual[place]];
            }
        }
        sums
    }

    /// Checks all of C's memory, so the gaps too.
    fn check<T, Sum>(&self, cpu: &Cpu, has_epilogue: bool)
    where
        T: Multiply<T, Sum> + Element<Sum = Sum> + From<i8>,
        Sum: Element<Sum = Sum> + From<i8> + Into<f64>,
    {
        let text = self.text();
        let (a, b) = (self.a.converted::<T>(), self.b.converted::<T>());
        let (bias, residual) = (self.bias.converted::<Sum>(), self.residual.converted::<T>());
        let mut found = self.c.converted::<Sum>();
        let (a, b) = (self.a.view(&a), self.b.view(&b));
        let c = DynViewMut::with_origin(&mut found, self.c.origin, self.c.layout.clone()).unwrap();
        assert_eq!(contracted_extents(&text, &a.extents(), &b.extents()).unwrap(), c.extents());
        if has_epilogue {
            let gemm = Gemm::new().alpha(2).beta(-1).bias(self.bias.view(&bias)).activation(Activation::Relu);
            cpu.contract(&gemm.residual(self.residual.view(&residual)), &text, a, b, c).unwrap();
        } else {
            cpu.contract(&Gemm::new(), &text, a, b, c).unwrap();
        }

        let mut wanted = self.c.converted::<f64>();
        let mut c = DynViewMut::with_origin(&mut wanted, self.c.origin, self.c.layout.clone()).unwrap();
        c.iter_mut().zip(self.expected(has_epilogue)).for_each(|(element, sum)| *element = sum.into());
        let [a, b, c] = [&self.a, &self.b, &self.c].map(|tensor| &tensor.layout);
        assert!(found.into_iter().map(Into::into).eq(wanted), "{text} of {a} and {b} into {c} on {}", cpu.isa());
    }
}

fn check_cases(seed: u64, count: usize, factors: &[[usize; 2]], most_terms: usize) {
    let mut random = SmallRng::seed_from_u64(seed);
    let isas = Vec::from_iter(Isa::available());
    for _ in 0..count {
        let case = Case::random(&mut random, factors, most_terms);
        // Small caches make small blocks, which cut the nested modes anywhere.
        let cpu = Cpu::with_isa(*isas.choose(&mut random).unwrap()).unwrap();
        let cpu = if random.random_bool(0.5) { cpu.cache_sizes(1 << 10, 8 << 10) } else { cpu };
        let has_epilogue = random.random_bool(0.5);
        match random.random_range(0..5) {
            0 => case.check::<f64, f64>(&cpu, has_epilogue),
            1 => case.check::<bf16, f32>(&cpu, has_epilogue),
            2 => case.check::<i8, i32>(&cpu, has_epilogue),
            _ => case.check::<f32, f32>(&cpu, has_epilogue),
        }
    }
}

#[test]
fn short_indices_match_plain_loops() {
    let factors = [[1, 1], [2, 1], [1, 3], [2, 2], [2, 2], [2, 3], [3, 2], [5, 1], [4, 2], [3, 3]];
    check_cases(1, 700, &factors, 3000);
}

#[test]
fn empty_indices_match_plain_loops() {
    check_cases(2, 200, &[[0, 1], [2, 0], [1, 1], [2, 2], [1, 3], [3, 2]], 500);
}

/// These are long enough to be divided into runs.
#[test]
fn long_indices_match_plain_loops() {
    check_cases(3, 100, &[[2, 1], [1, 3], [4, 8], [3, 16], [5, 8], [37, 1], [17, 2], [2, 48]], 60_000);
}

#[test]
fn threads_give_the_same_bits() {
    let data = Vec::from_iter((0..16 * 16 * 32 * 32).map(|index| (index as f32).sin()));
    let results = [Cpu::new().serial(), Cpu::new().own_threads(3)].map(|cpu| {
        let mut result = vec![0.0_f32; 16 * 16 * 16 * 16];
        let x = DynView::row_major(&data, &[16, 32, 16, 32]).unwrap();
        let c = DynViewMut::row_major(&mut result, &[16; 4]).unwrap();
        cpu.contract(&Gemm::new(), "aebf,dfce->abcd", x.clone(), x, c).unwrap();
        result
    });
    assert!(results[0] == results[1] && results[0].iter().all(|&sum| sum != 0.0));
}
