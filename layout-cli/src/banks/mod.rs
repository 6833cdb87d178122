//! `layout banks`: what an access costs, and how to make it cost less.

mod counted;
mod instruction;
mod report;
mod source;

use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use counted::{Counted, Wishes};
use instruction::{Atom, Instruction, atom_of};
use layout_core::MmaOperand;
use layout_core::trace::Memory;
pub(crate) use source::in_each_language;

use crate::input;
use crate::partition::{Partition, Target, is_made_from_one_thread};
use crate::tiling::TiledOperand;

/// No MMA instruction takes more of A or of B from one thread's registers.
const MAX_REGISTER_VALUES: i64 = 32;

const EXAMPLES: &str = "Examples:
  layout banks '(32,32):(32,1)' --element f32 --bytes 4
  layout banks 'local_partition((32,32):(32,1), (32,8):(1,32), threadIdx.x)'
  layout banks '((16,2),(8,4)):((1,128),(16,256))' --tensor '(16,64):(64,1)' --instruction ldmatrix
  layout banks '(32,32):(32,1)' '(32,32):(1,32)' --tensor '(32,32):(32,1)' --instruction store,load --bytes 4";

/// Count bank conflicts and global sectors, and find a swizzle or a padding that removes the conflicts.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A layout from (thread, value) to offsets, a partition or a tiling. Without it, standard input is read.
    ///
    /// Several are accesses to one tile, and a remedy must suit them all.
    expressions: Vec<String>,
    #[command(flatten)]
    target: Target,
    /// The elements' type or bits, as in f16, half_t or 16. Otherwise it is the pointer's or the atom's, or 32 bits.
    #[arg(long, alias = "dtype", value_name = "TYPE", value_parser = element_bits)]
    element: Option<u32>,
    /// The bytes that a thread moves at once, for all accesses or for each. Otherwise they are the copy atom's, or as
    /// many as the layout allows.
    #[arg(long, value_delimiter = ',', value_parser = vector_bytes)]
    bytes: Vec<u32>,
    /// The instruction, for all accesses or for each. Otherwise it is the copy atom's, or a load.
    #[arg(long, value_enum, value_delimiter = ',')]
    instruction: Vec<Instruction>,
    /// The memory to judge the access in. Otherwise it is the pointer's, or both.
    #[arg(long, value_parser = memories())]
    memory: Option<Memory>,
    /// Answer in JSON.
    #[arg(long)]
    json: bool,
}

pub(crate) fn element_bits(text: &str) -> Result<u32, &'static str> {
    let name = text.rsplit([':', '.']).next().unwrap_or(text);
    // NumPy and PyTorch put the bits in the name, as in `bfloat16` and `float8_e4m3fn`.
    let spelt = ["bfloat", "float", "uint", "int"].iter().find_map(|kind| name.strip_prefix(kind)?.split('_').next());
    let bits = layout_core::element_bits(name).or(spelt.unwrap_or(name.trim_end_matches('b')).parse().ok());
    bits.filter(|bits| matches!(bits, 4 | 8 | 16 | 32 | 64 | 128))
        .ok_or("write a type such as f16, or 4, 8, 16, 32, 64 or 128 bits")
}

fn memories() -> impl TypedValueParser<Value = Memory> {
    PossibleValuesParser::new(["shared", "global"])
        .map(|name| if name == "shared" { Memory::Shared } else { Memory::Global })
}

fn vector_bytes(text: &str) -> Result<u32, &'static str> {
    text.trim().parse().ok().filter(|bytes| matches!(bytes, 1 | 2 | 4 | 8 | 16)).ok_or("write 1, 2, 4, 8 or 16")
}

/// The one partition of `text` that is in memory.
fn accessed(text: Option<&str>, target: &Target) -> Result<Partition> {
    let step = input::expression(text)?;
    ensure!(
        !is_made_from_one_thread(&step),
        "{} is made from one thread's part, so it does not say what the other threads access\n\
         help: slice the tensor before you partition it, or ask about the whole partition",
        step.value
    );
    let mut partitions = target.partitions(&step)?;
    if partitions.is_empty() {
        ensure!(step.value.items().is_none(), "{} has no strides\nhelp: write a layout as shape:stride", step.value);
        return Partition::of_offsets(&step);
    }
    ensure!(
        partitions[0].in_memory,
        "conflicts depend on how the tile lies in memory\nhelp: give its layout with --tensor, as in --tensor '(128,64):(64,1)'"
    );
    if let Some(tiling @ TiledOperand::Mma(mma, operand @ (MmaOperand::A | MmaOperand::B))) = &partitions[0].tiling {
        let values = mma.atom().layout_tv(*operand).get(&[1])?.size();
        ensure!(
            values <= MAX_REGISTER_VALUES,
            "this instruction reads {} from shared memory itself, which is not modelled\nhelp: ask about the copy that writes it",
            tiling.operand().name()
        );
    }
    partitions.retain(|partition| !matches!(atom_of(partition), Ok(Some(Atom { in_registers: true, .. }))));
    partitions.into_iter().next().context("this side of the copy is in registers\nhelp: ask about the other side")
}

/// An option's value for one of `accesses`: the only one given, or its own.
fn for_access<T: Copy>(option: &str, given: &[T], access: usize, accesses: usize) -> Result<Option<T>> {
    if given.len() > 1 && given.len() != accesses {
        let message =
            format!("--{option} has {} values for {accesses} expressions: give one, or one for each\n", given.len());
        return Err(clap::Error::raw(clap::error::ErrorKind::WrongNumberOfValues, message).into());
    }
    Ok(given.get(access).or(given.first()).copied())
}

pub(crate) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let accesses = arguments.expressions.len().max(1);
    let (mut counted, mut tile) = (Vec::new(), None);
    for access in 0..accesses {
        let instruction = for_access("instruction", &arguments.instruction, access, accesses)?;
        let bytes = for_access("bytes", &arguments.bytes, access, accesses)?;
        let partition = accessed(arguments.expressions.get(access).map(String::as_str), &arguments.target)?;
        let (own, first) = (&partition.tensor.layout, tile.get_or_insert_with(|| partition.tensor.layout.clone()));
        ensure!(
            own == first,
            "the accesses are to different tiles, {first} and {own}\nhelp: give one tile with --tensor"
        );
        let wishes = Wishes { element: arguments.element, bytes, instruction, memory: arguments.memory };
        counted.push(Counted::new(&partition, &wishes)?);
        ensure!(
            counted[access].access.element_bits() == counted[0].access.element_bits(),
            "the accesses are to elements of different widths\nhelp: give one type with --element"
        );
    }
    let report = report::Report::new(tile.context("there is no access")?, counted)?;
    if arguments.json { Ok(writeln!(out, "{}", report.json()?)?) } else { report.write(out) }
}
