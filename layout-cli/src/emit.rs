//! `layout emit`: the CUDA source of a product, or of a layout's index arithmetic.

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use layout_gemm::Activation;
use layout_gemm::cuda::{self, Major, Source};

use crate::input;
use crate::tensor::Tensor;

/// Print the CUDA source of a matrix product, with its launch requirements, or a layout's index arithmetic. It needs no GPU.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  layout emit --arch sm_90a --dtype bf16\n  \
    layout emit --arch sm_80 --dtype f16 --shape 4096 4096 1024 --b row-major --bias --activation gelu\n  \
    layout emit --index 'Sw<3,3,3> o (8,64):(64,1)' --name shared_tile")]
pub(crate) struct Arguments {
    /// Print a function that gives the offsets of this layout or tensor, instead of a product. `-` reads standard input.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, conflicts_with = "Product")]
    index: Option<String>,
    /// The name of that function.
    #[arg(long, default_value = "offset_of", requires = "index", conflicts_with = "Product")]
    name: String,
    #[command(flatten)]
    product: Product,
}

#[derive(clap::Args)]
struct Product {
    /// The instructions that the kernel may use.
    #[arg(long, value_enum, default_value = "sm_90a")]
    arch: Arch,
    /// The type of A and B.
    #[arg(long, value_enum, default_value = "bf16")]
    dtype: Input,
    /// The type of C [default: that of A and B; bf16 for e4m3, and i32 for i8]
    #[arg(long, value_enum)]
    out_dtype: Option<Output>,
    /// Make the sizes constants, and choose the tile for them.
    #[arg(long, num_args = 3, value_names = ["M", "N", "K"], action = clap::ArgAction::Set)]
    shape: Option<Vec<usize>>,
    /// The order of A, which is M x K.
    #[arg(long, value_enum, default_value = "row-major", value_name = "ORDER")]
    a: Order,
    /// The order of B, which is K x N.
    #[arg(long, value_enum, default_value = "column-major", value_name = "ORDER")]
    b: Order,
    /// Add a bias to each column.
    #[arg(long)]
    bias: bool,
    /// The function that is applied after the bias.
    #[arg(long, value_enum)]
    activation: Option<Function>,
    /// Give B 2N columns, gates and then values, and compute activation(gate) * value. With silu, that is SwiGLU.
    #[arg(long)]
    gated: bool,
}

/// An option's values, and what the library calls them.
macro_rules! choices {
    ($($Name:ident => $Target:ty { $($(#[$attribute:meta])* $Variant:ident),* })*) => {$(
        #[derive(Clone, Copy, ValueEnum)]
        enum $Name {
            $($(#[$attribute])* $Variant),*
        }

        impl From<$Name> for $Target {
            fn from(choice: $Name) -> Self {
                match choice {
                    $($Name::$Variant => Self::$Variant),*
                }
            }
        }
    )*};
}

choices! {
    Arch => cuda::Arch { #[value(name = "sm_90a", alias = "sm_90")] Sm90a, #[value(name = "sm_80")] Sm80 }
    Input => cuda::Dtype { Bf16, F16, Tf32, F32, F64, E4m3, I8 }
    Output => cuda::Dtype { Bf16, F16, F32, F64, I32 }
    Function => Activation { Relu, Gelu, GeluTanh, Silu }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Order {
    RowMajor,
    ColumnMajor,
}

pub(crate) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let source = match &arguments.index {
        Some(expression) => index_function(expression, &arguments.name)?,
        None => product(&arguments.product)?,
    };
    Ok(out.write_all(source.as_bytes())?)
}

fn index_function(expression: &str, name: &str) -> Result<String> {
    let text = input::text(Some(expression))?;
    let value = layout_core::eval(&text).map_err(|error| input::pointed(&text, &error))?;
    Ok(layout_kernel::dyn_index_function(name, Tensor::of(&value)?.value)?)
}

fn product(arguments: &Product) -> Result<String> {
    let major = |along_k: bool| if along_k { Major::K } else { Major::Mn };
    let mut source = Source::new(arguments.arch.into(), arguments.dtype.into())
        .majors(major(arguments.a == Order::RowMajor), major(arguments.b == Order::ColumnMajor))
        .activation(arguments.activation.map_or(Activation::Identity, Into::into));
    if let Some(output) = arguments.out_dtype {
        source = source.output(output.into());
    }
    if let Some(&[m, n, k]) = arguments.shape.as_deref() {
        source = source.shape(m, n, k);
    }
    if arguments.bias {
        source = source.bias();
    }
    if arguments.gated {
        source = source.gated();
    }
    Ok(source.emit()?)
}
