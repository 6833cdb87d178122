//! The comment that opens a kernel: what it computes, and how to compile and launch it.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::lower::{Boxes, MmaInput, Mnk};
use layout_kernel::cuda::runtime::Code;

use crate::Activation;
use crate::cuda::kernel::spec::{CLayout, Formula, KnownSizes, LaunchSizes, Mainloop, Spec, Variant};
use crate::cuda::{Dtype, Major};

pub(super) fn write(w: &mut Writer, spec: &Spec) {
    let variant = &spec.variant;
    let Variant { design, formula, .. } = variant;
    w.comment(format_args!("{}, from {} to {}.\n", in_words(formula), design.input, formula.output));

    let mut entry = |label: &str, text: &str| w.comment(format_args!("{label:9}{text}"));
    entry("Compile", &format!("for {} as C++17. No header is needed.", Code::Cubin(variant.capability)));
    let resources = format!("{} threads and {} bytes of dynamic shared memory", design.threads(), spec.shared.bytes);
    entry("Launch", &format!("`product` with {resources}, after raising the function's limit."));
    entry("Grid", &grid(variant));
    entry("Sizes", &sizes(variant));
    for input in MmaInput::BOTH {
        let matrix = ["A", "B"][input];
        let rows = ["M", "N"][input];
        let inner = if variant.majors[input] == Major::K { "K" } else { rows };
        entry(matrix, &format!("is consecutive along {inner}; its start and other strides are multiples of 16 bytes."));
        if let Mainloop::Tma(operands) = &spec.mainloop {
            entry("", &tensor_map(matrix, [rows, "K"], &operands[input].boxes, design.input));
        }
    }
    let c_layout = match formula.c_layout {
        CLayout::RowVectors => "is consecutive along N; its start, rows and other strides are multiples of 16 bytes.",
        CLayout::Rows => "is consecutive along N.",
        CLayout::ColumnVectors => {
            "is consecutive along M; its start, columns and other strides are multiples of 16 bytes."
        }
        CLayout::Strided => "has any strides.",
    };
    entry("C", c_layout);
    if let Some(boxes) = spec.boxes_of_c() {
        entry("", &tensor_map("C", ["M", "N"], boxes, formula.output));
    }
    w.comment(format_args!("\n{}", spec.tiling().to_string().trim_end()));
    w.blank_line();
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
    let tile = variant.output_tile();
    match variant.sizes {
        KnownSizes::Any => "m, n, k, batches and splits are at least 1.".into(),
        KnownSizes::WholeTiles => {
            format!("m, n and k are multiples of {}, {} and {} * splits.", tile.m, tile.n, tile.k)
        }
        KnownSizes::Constant(LaunchSizes { m, n, k, batches, splits }) => {
            format!("are constants: m = {m}, n = {n}, k = {k}, batches = {batches}, splits = {splits}.")
        }
    }
}

fn tensor_map(matrix: &str, modes: [&str; 2], boxes: &Boxes, element: Dtype) -> String {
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
