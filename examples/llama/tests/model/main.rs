//! The model on tiny seeded weights.

mod reference;

use layout_llama::{Config, KernelLinear, Linear, Llama, PackedLinear, Quantisation, Seeded};
use layout_nn::prelude::*;
use reference::Weights;

const TINY: Config = Config {
    vocabulary: 50,
    width: 24,
    expanded: 40,
    layers: 2,
    heads: 4,
    key_heads: 2,
    max_tokens: 2000,
    epsilon: 1e-2,
    rotary_base: 100.0,
};

fn tokens(config: Config, count: usize) -> Vec<u32> {
    (1..=count).map(|place| (place * place * 7919 % 10_007 % config.vocabulary) as u32).collect()
}

/// Feeds a sequence in pieces of these lengths.
fn follows_the_definition(linear: impl Linear<Cpu>, config: Config, pieces: &[usize], tolerance: f64) {
    let (tokens, mut weights) = (tokens(config, pieces.iter().sum()), Weights::new());
    let mut model = Llama::new(Cpu::new(), linear, config, tokens.len(), &mut weights).unwrap();
    let expected = weights.logits(config, &tokens);
    for piece in pieces {
        let prediction = model.predict(&tokens[model.len()..][..*piece]).unwrap();
        let logits = model.logits().unwrap();
        assert_eq!(logits.len(), config.vocabulary);
        for (&found, expected) in logits.iter().zip(&expected[model.len() - 1]) {
            assert!((f64::from(found) - expected).abs() < tolerance, "{found} is not {expected} at {}", model.len());
        }
        let greatest = logits.iter().copied().fold(f32::MIN, f32::max);
        assert_eq!(Some(prediction as usize), logits.iter().position(|&logit| logit == greatest));
    }
}

#[test]
fn prefill_and_decoding_follow_the_definition() {
    let pieces = [1, 35, 1, 1, 3, 20, 1];
    follows_the_definition(PackedLinear::<f32>::new().unwrap(), TINY, &pieces, 1e-4);
    follows_the_definition(PackedLinear::<bf16>::new().unwrap(), TINY, &pieces, 0.1);
    follows_the_definition(PackedLinear::<f32>::new().unwrap().quantised(Quantisation::Q8_0), TINY, &pieces, 0.2);
    follows_the_definition(KernelLinear::<f32, 16, 16, 16>::new().unwrap(), TINY, &pieces, 1e-4);
}

#[test]
fn a_prompt_may_be_longer_than_a_chunk() {
    let config = Config { width: 4, expanded: 4, heads: 1, key_heads: 1, vocabulary: 5, ..TINY };
    follows_the_definition(PackedLinear::<f32>::new().unwrap(), config, &[1030, 1], 1e-3);
}

#[test]
fn the_prediction_is_the_best_of_a_long_vocabulary() {
    let config = Config { width: 4, heads: 1, key_heads: 1, layers: 1, vocabulary: 9000, ..TINY };
    follows_the_definition(PackedLinear::<f32>::new().unwrap(), config, &[1; 8], 1e-4);
}

fn load(config: Config, capacity: usize) -> anyhow::Result<Llama<Cpu, PackedLinear<f32>>> {
    Llama::new(Cpu::new(), PackedLinear::new()?, config, capacity, &mut Seeded::new(0))
}

#[test]
fn refused_and_forgotten_tokens_leave_no_trace() {
    let mut model = load(TINY, 4).unwrap();
    model.predict(&[1, 2]).unwrap();
    model.predict(&[3]).unwrap();
    let expected = model.logits().unwrap();
    model.truncate(2);
    model.predict(&[9, 9]).unwrap();
    model.truncate(2);
    for (tokens, cause) in [(&[][..], "no tokens"), (&[1, 1, 1], "do not fit in 4"), (&[1, 50], "token 50 is past")] {
        assert!(model.predict(tokens).unwrap_err().to_string().contains(cause));
    }
    model.predict(&[3]).unwrap();
    assert_eq!(model.logits().unwrap(), expected);
}

#[test]
fn impossible_shapes_are_refused() {
    for (config, capacity, cause) in [
        (Config { heads: 0, ..TINY }, 4, "every size"),
        (Config { heads: 8, ..TINY }, 4, "8 heads of even size"),
        (Config { key_heads: 3, ..TINY }, 4, "cannot share 3"),
        (Config { epsilon: f32::NAN, ..TINY }, 4, "epsilon"),
        (Config { rotary_base: 0.0, ..TINY }, 4, "rotary base"),
        (TINY, 2001, "from 1 to 2000 tokens"),
    ] {
        assert!(load(config, capacity).err().unwrap().to_string().contains(cause), "{cause}");
    }
}

#[cfg(feature = "cuda")]
#[test]
fn every_kernel_is_emitted_for_both_architectures() {
    use layout_kernel::erased::Emitter;
    use layout_llama::{Element, GpuLinear};

    fn emit<E: Float + Element>(arch: Arch) {
        let config = Config { width: 128, expanded: 128, heads: 2, key_heads: 1, ..TINY };
        let linear = GpuLinear::<E>::new().unwrap();
        let mut model = Llama::new(Emitter::new(arch), linear, config, 77, &mut Seeded::new(0)).unwrap();
        model.predict(&tokens(config, 77)).unwrap();
        let emitted = model.device().take();
        assert!(emitted.len() > 20 && emitted.iter().all(|kernel| kernel.source.contains("__global__")));
    }

    emit::<f32>(Arch::Sm80);
    emit::<bf16>(Arch::Sm90a);
}
