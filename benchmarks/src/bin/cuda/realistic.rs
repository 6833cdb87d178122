//! A seeded generator of the products that transformers run, in inference and in training.

use layout_kernel::Dtype;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::work::{Order, Work};

/// The ratio that each should reach.
pub const LEAST: f64 = 0.9;

/// Larger products take over 2 ms, and all have tiles enough to fill the GPU many times.
const MAX_OPERATIONS: f64 = 1.5e12;
/// Of A, B or C.
const MAX_ELEMENTS: usize = 1 << 29;
const MAX_TOKENS: usize = 32_768;
/// A step of training has at least this many tokens.
const MIN_TRAINING_TOKENS: usize = 256;
/// Narrower models are not spread over several GPUs.
const MIN_SHARDED_WIDTH: usize = 4096;

/// The widths in a model's published configuration.
struct Model {
    hidden: usize,
    mlp: usize,
    heads: usize,
    /// The heads of keys and values.
    kv_heads: usize,
    head: usize,
    vocabulary: usize,
}

const fn model([hidden, mlp, heads, kv_heads, head, vocabulary]: [usize; 6]) -> Model {
    Model { hidden, mlp, heads, kv_heads, head, vocabulary }
}

const MODELS: [Model; 18] = [
    model([576, 1536, 9, 3, 64, 49_152]),       // SmolLM2 135M
    model([768, 3072, 12, 12, 64, 50_257]),     // GPT-2
    model([896, 4864, 14, 2, 64, 151_936]),     // Qwen2.5 0.5B
    model([1024, 4096, 16, 16, 64, 30_522]),    // BERT large
    model([1152, 4304, 16, 16, 72, 32_000]),    // SigLIP So400m
    model([1280, 5120, 20, 20, 64, 51_866]),    // Whisper large v3
    model([1536, 8960, 12, 2, 128, 151_936]),   // Qwen2.5 1.5B
    model([1600, 6400, 25, 25, 64, 50_257]),    // GPT-2 XL
    model([2048, 8192, 32, 8, 64, 128_256]),    // Llama 3.2 1B
    model([2304, 9216, 8, 4, 256, 256_000]),    // Gemma 2 2B
    model([3072, 8192, 32, 32, 96, 32_064]),    // Phi-3 mini
    model([3584, 18_944, 28, 4, 128, 152_064]), // Qwen2.5 7B
    model([4096, 11_008, 32, 32, 128, 32_000]), // Llama 2 7B
    model([4096, 14_336, 32, 8, 128, 128_256]), // Llama 3 8B
    model([4544, 18_176, 71, 1, 64, 65_024]),   // Falcon 7B
    model([5120, 13_824, 40, 40, 128, 32_000]), // Llama 2 13B
    model([6144, 24_576, 64, 64, 96, 50_432]),  // GPT-NeoX 20B
    model([8192, 28_672, 64, 8, 128, 128_256]), // Llama 3 70B
];

/// A linear map of `tokens` rows, or a batch of such maps.
struct Layer {
    tokens: usize,
    inputs: usize,
    outputs: usize,
    batch: usize,
}

fn pick<T: Copy>(rng: &mut SmallRng, options: &[T]) -> T {
    *options.choose(rng).expect("there are options")
}

/// Any count from `least` to `most`, with each doubling as likely as the next. One in three is a round number.
fn count(rng: &mut SmallRng, least: usize, most: usize) -> usize {
    let count = rng.random_range((least as f64).ln()..(most as f64).ln()).exp().round() as usize;
    if rng.random_ratio(1, 3) { count.next_multiple_of(count.next_power_of_two().div_ceil(4)) } else { count }
}

/// A projection of attention, of the MLP or to the vocabulary, perhaps one GPU's share of it.
fn dense(rng: &mut SmallRng, model: &Model, least_tokens: usize) -> Layer {
    let shards = if model.hidden >= MIN_SHARDED_WIDTH { pick(rng, &[1, 1, 1, 2, 4, 8]) } else { 1 };
    let [queries, keys] = [model.heads, model.kv_heads].map(|heads| heads.div_ceil(shards) * model.head);
    let mlp = model.mlp / shards;
    let attention = [[model.hidden, queries + 2 * keys], [queries, model.hidden]];
    // A gated MLP may compute its gates and its values in one product.
    let of_mlp = [[model.hidden, mlp * pick(rng, &[1, 1, 2])], [mlp, model.hidden]];
    let [inputs, outputs] = match rng.random_ratio(1, 12) {
        true => [model.hidden, model.vocabulary / shards],
        false => pick(rng, &[attention, of_mlp].concat()),
    };
    Layer { tokens: count(rng, least_tokens, MAX_TOKENS), inputs, outputs, batch: 1 }
}

/// Attention's scores for each head of some sequences, or the experts of a mixture with equal shares of the tokens.
fn batched(rng: &mut SmallRng, model: &Model) -> Layer {
    if rng.random() {
        let length = count(rng, 64, 4096);
        return Layer { tokens: length, inputs: model.head, outputs: length, batch: model.heads * count(rng, 1, 16) };
    }
    let expert = pick(rng, &[512, 768, 1024, 1408, 2048]);
    let [inputs, outputs] = pick(rng, &[[model.hidden, expert], [expert, model.hidden]]);
    Layer { tokens: count(rng, 16, 2048), inputs, outputs, batch: pick(rng, &[4, 8, 16, 32, 64]) }
}

fn product(rng: &mut SmallRng) -> Work {
    let model = MODELS.choose(rng).expect("there are models");
    let order = pick(rng, &[Order::Nt, Order::Nt, Order::Nn, Order::Tn]);
    let least_tokens = if order == Order::Nt { 1 } else { MIN_TRAINING_TOKENS };
    let mut layer = if rng.random_ratio(1, 7) { batched(rng, model) } else { dense(rng, model, least_tokens) };
    // A pruned model has odd widths.
    if layer.batch == 1 && rng.random_ratio(1, 12) {
        let width = if rng.random() { &mut layer.inputs } else { &mut layer.outputs };
        *width -= rng.random_range(1..*width / 4);
    }
    let Layer { tokens, inputs, outputs, batch } = layer;
    let shape = match order {
        // The forward pass, the gradient of the inputs, and the gradient of the weights.
        Order::Nt => [tokens, outputs, inputs],
        Order::Nn => [tokens, inputs, outputs],
        Order::Tn => [outputs, inputs, tokens],
    };
    Work::plain(pick(rng, &[Dtype::Bf16, Dtype::Bf16, Dtype::F16]), shape, order, batch, LEAST)
}

/// Whether each matrix's consecutive extent is a multiple of 16 bytes.
fn is_aligned(work: &Work) -> bool {
    let [m, n, k] = work.shape;
    let of_inputs = if work.order() == Order::Tn { m } else { k };
    of_inputs % 8 == 0 && n % 8 == 0
}

/// The products of a seed, without end.
pub fn products(seed: u64, only_aligned: bool) -> impl Iterator<Item = Work> {
    let mut rng = SmallRng::seed_from_u64(seed);
    let fits =
        |work: &Work| work.operations() <= MAX_OPERATIONS && work.lengths().iter().all(|&len| len <= MAX_ELEMENTS);
    std::iter::repeat_with(move || product(&mut rng)).filter(fits).filter(move |work| !only_aligned || is_aligned(work))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_same_products_of_every_kind() {
        let labels = |seed| products(seed, false).take(200).map(|work| work.label()).collect::<Vec<_>>();
        assert!(labels(1) == labels(1) && labels(1) != labels(2));
        for part in ["bf16", " NT", " NN", " TN", "batch of"] {
            let count = labels(1).iter().filter(|label| label.contains(part)).count();
            assert!((10..190).contains(&count), "{count} have {part}");
        }
        assert!(!products(1, false).take(200).all(|work| is_aligned(&work)));
        assert!(products(1, true).take(2000).all(|work| is_aligned(&work) && !work.shape.contains(&0)));
    }
}
