//! The comment that opens a kernel: what it computes, and how to compile and launch it.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::lower::{MmaInput, Mnk};
use layout_kernel::cuda::runtime::Code;

use super::source::{KernelSource, Map};
use super::spec::{CLayout, Formula, LaunchSizes, Variant};
use crate::Activation;
use crate::cuda::select::role::Role;
use crate::cuda::{Dtype, Major};

pub(super) fn of(variant: &Variant, kernel: &KernelSource) -> String {
    let mut w = Writer::default();
    let map_of = |role: Role| kernel.maps.iter().find(|map| map.purpose.role == role);
    let Variant { design, formula, .. } = variant;
    w.comment(format_args!("{}, from {} to {}.\n", in_words(formula), design.input, formula.output));

    let mut entry = |label: &str, text: &str| w.comment(format_args!("{label:9}{text}"));
    entry("Compile", &format!("for {} as C++17. No header is needed.", Code::Cubin(variant.capability)));
    let resources =
        format!("{} threads and {} bytes of dynamic shared memory", kernel.block.threads, kernel.block.shared_bytes);
    entry("Launch", &format!("`product` with {resources}, after raising the function's limit."));
    entry("Grid", &grid(variant));
    entry("Sizes", &sizes(variant));
    for input in MmaInput::BOTH {
        let matrix = ["A", "B"][input];
        let rows = ["M", "N"][input];
        let inner = if variant.majors[input] == Major::K { "K" } else { rows };
        entry(matrix, &format!("is consecutive along {inner}; its start and other strides are multiples of 16 bytes."));
        if let Some(map) = map_of([Role::A, Role::B][input]) {
            entry("", &tensor_map(matrix, [rows, "K"], map));
        }
    }
    let c_layout = match formula.c_layout {
        CLayout::RowVectors => "is consecutive along N; its start, rows and other strides are multiples of 16 bytes.",
        CLayout::Rows => "is consecutive along N.",
        CLayout::ColumnVectors => {
            "is consecutive along M; its start, columns and other strides are multiples of 16 bytes."
        }
        CLayout::Strided => "has any strides.",
        CLayout::Nested(_) => "has nested modes.",
    };
    entry("C", c_layout);
    if let Some(map) = map_of(Role::C) {
        entry("", &tensor_map("C", ["M", "N"], map));
    }
    w.comment(format_args!("\n{}", kernel.tiling.to_string().trim_end()));
    w.blank_line();
    w.finish()
}

fn in_words(formula: &Formula) -> String {
    let a = if formula.a_scale.is_some() { "scaled A" } else { "A" };
    let b = if formula.b_scale.is_some() { "scaled B" } else { "B" };
    let mut text = format!("alpha * {a} * {b}");
    text += if formula.reads_c { " + beta * C" } else { "" };
    text += formula.bias.map_or("", |_| " + bias");
    if formula.gated {
        text = format!("{:?}(gates) * values of {text}", formula.activation);
    } else if formula.activation != Activation::Identity {
        text = format!("{:?}({text})", formula.activation);
    }
    format!("C = {text}{}", formula.residual.map_or("", |_| " + residual"))
}

fn grid(variant: &Variant) -> String {
    let Mnk { m: rows, n: columns, .. } = variant.output_tile();
    let tiles = format!("ceil(m / {rows}) * ceil(n / {columns}) * batches * splits");
    match (variant.design.is_persistent(), variant.design.cluster_size()) {
        (true, 1) => "any number of blocks, best one a multiprocessor: they share the tiles.".into(),
        (true, blocks) => format!("any multiple of {blocks} blocks, best one a multiprocessor: they share the tiles."),
        (false, 1) => format!("{tiles} blocks."),
        (false, blocks) => format!("{tiles} * {blocks} blocks."),
    }
}

fn sizes(variant: &Variant) -> String {
    match variant.sizes {
        None if variant.may_split => "m, n, k, batches and splits are at least 1.".into(),
        None => "m, n, k and batches are at least 1, and splits is 1.".into(),
        Some(LaunchSizes { m, n, k, batches, splits }) => {
            format!("are constants: m = {m}, n = {n}, k = {k}, batches = {batches}, splits = {splits}.")
        }
    }
}

fn tensor_map(matrix: &str, modes: [&str; 2], Map { boxes, purpose }: &Map) -> String {
    let element = purpose.element;
    let [inner, outer] = boxes.inner_first(modes);
    let kind = if element == Dtype::Tf32 { "TFLOAT32".into() } else { format!("{}-byte", element.bytes()) };
    format!(
        "map_{} is tiled over ({inner},{outer},batch), with {kind} elements, boxes of ({},{},1) and a {}-byte swizzle.",
        matrix.to_lowercase(),
        boxes.line_length,
        boxes.lines,
        boxes.swizzle_bytes
    )
}
