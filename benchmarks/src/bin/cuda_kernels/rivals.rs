//! The peer of each case: a device copy, cuBLASLt's plain product, or cuDNN.

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use cudarc::driver::CudaStream;
use cudarc::driver::result::memcpy_dtod_async;

use crate::case::{Case, Job, Tolerance};
use crate::cudnn::Cudnn;
use crate::data::Data;
use crate::method::{self, QUICK_REST, QUICK_ROUNDS, Replay, fastest};
use crate::peer::Peer;
use crate::work::{Kind, Work};

/// The libraries, each of which is loaded on first use.
pub struct Rivals {
    stream: Arc<CudaStream>,
    cublas: OnceCell<Result<Peer>>,
    cudnn: OnceCell<Result<Cudnn>>,
}

fn loaded<T>(library: &OnceCell<Result<T>>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    library.get_or_init(load).as_ref().map_err(|error| anyhow!("{error}"))
}

impl Rivals {
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        Self { stream: stream.clone(), cublas: OnceCell::new(), cudnn: OnceCell::new() }
    }

    /// The peer's name, and the fastest of its ways that gives the right results.
    pub fn best(&self, case: &Case, data: &Data, launches: usize) -> Result<(String, Replay<'_>)> {
        let (name, mut ways) = self.ways(case, data, launches)?;
        if let Some(depth) = case.depth() {
            // A peer may round the parts of a split K to the output's type.
            let tolerance = Tolerance { absolute: (depth as f64).sqrt() / 128.0, ..case.tolerance() };
            let samples = data.samples(case, false);
            ways.retain_mut(|way| {
                data.verify(case, way, &samples, tolerance)
                    .inspect_err(|error| eprintln!("a way of {name}: {error}"))
                    .is_ok()
            });
        }
        let best = fastest(&method::time(&self.stream, launches, &mut ways, QUICK_ROUNDS, QUICK_REST)?);
        let name = format!("{name}, best of {}", ways.len());
        Ok((name, ways.into_iter().nth(best).context("no way of the peer works")?))
    }

    fn ways(&self, case: &Case, data: &Data, launches: usize) -> Result<(String, Vec<Replay<'_>>)> {
        let (stream, at) = (&self.stream, data.addresses(case.element));
        Ok(match case.job {
            Job::Softmax | Job::RmsNorm | Job::Transpose => {
                let bytes = case.output_bytes();
                // SAFETY: the input and the output are distinct, and each holds that many bytes.
                let copy = move |_: usize| Ok(unsafe { memcpy_dtod_async(at.y, at.x, bytes, stream.cu_stream()) }?);
                // The driver may copy in another way in a graph. A copy is long enough to hide its launch.
                let direct: Replay<'_> = Box::new(move || (0..launches).try_for_each(copy));
                ("copy".into(), vec![direct, method::graph(stream, launches, copy)?])
            }
            Job::Linear { depth, .. } => {
                let shape = [case.rows, case.columns, depth];
                let work = Work { input: case.element, shape, weights: true, kind: Kind::Plain, target: 1.0 };
                let launchers = loaded(&self.cublas, || Peer::new(stream))?.launchers(work, 0)?.into_iter();
                let graphs =
                    launchers.map(|mut launch| method::graph(stream, launches, |_| launch([at.x, at.weights, at.y])));
                (format!("cuBLASLt {}", Peer::version()), graphs.collect::<Result<_>>()?)
            }
            Job::Convolution(images) => {
                let cudnn = loaded(&self.cudnn, || Cudnn::new(stream))?;
                let launchers = cudnn.launchers(images, case.columns, at)?.into_iter();
                let graphs = launchers.filter_map(|launch| {
                    method::graph(stream, launches, |_| launch()).inspect_err(|error| eprintln!("cuDNN: {error}")).ok()
                });
                (format!("cuDNN {}", cudnn.version()), graphs.collect())
            }
        })
    }
}
