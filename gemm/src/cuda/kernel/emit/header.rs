//! The comment that opens a kernel: what it computes, and how to compile and launch it.

use layout_kernel::cuda::emit::Writer;
use layout_kernel::cuda::lower::Boxes;
use layout_kernel::cuda::runtime::Code;

use super::formula;
use crate::cuda::Dtype;
use crate::cuda::kernel::plan::BackEnd;
use crate::cuda::kernel::spec::{Exit, Major, Operands, Sizes, Spec, Target};

pub(super) fn describe(w: &mut Writer, spec: &Spec) {
    let (variant, design) = (&spec.variant, &spec.variant.design);
    let [rows, columns, depth] = variant.reach();
    let mut lines = vec![
        format!("{}, from {} to {}.", formula::in_words(&variant.formula), design.input, variant.formula.output),
        String::new(),
        format!("Compile  for {} as C++17. No header is needed.", Code::Cubin(variant.capability)),
        format!(
            "Launch   `product` with {} threads and {} bytes of dynamic shared memory, after raising the function's limit.",
            design.threads(),
            spec.shared.bytes
        ),
    ];
    let tiles = format!("ceil(m / {rows}) * ceil(n / {columns}) * batches * splits");
    lines.push(match (design.back_end, design.cluster) {
        (BackEnd::Wgmma, [1, 1, 1]) => {
            "Grid     any number of blocks, best one a multiprocessor: they share the tiles.".into()
        }
        (BackEnd::Wgmma, [_, _, 1]) => {
            format!(
                "Grid     any multiple of {} blocks, best one a multiprocessor: they share the tiles.",
                design.cluster_size()
            )
        }
        (BackEnd::Wgmma, _) => format!("Grid     {tiles} * {} blocks.", design.cluster_size()),
        _ => format!("Grid     {tiles} blocks."),
    });
    lines.push(match variant.sizes {
        Sizes::Any => "Sizes    m, n, k, batches and splits are at least 1.".into(),
        Sizes::Whole => format!("Sizes    m, n and k are multiples of {rows}, {columns} and {depth} * splits."),
        Sizes::Fixed([m, n, k, batches, splits]) => {
            format!("Sizes    are constants: m = {m}, n = {n}, k = {k}, batches = {batches}, splits = {splits}.")
        }
    });
    for (operand, (matrix, rows)) in [("A", "M"), ("B", "N")].into_iter().enumerate() {
        let (inner, outer) = if variant.majors[operand] == Major::K { ("K", rows) } else { (rows, "K") };
        lines.push(format!(
            "{matrix}        is consecutive along {inner}; its start and other strides are multiples of 16 bytes."
        ));
        if let Operands::Tma(operands) = &spec.operands {
            lines.push(tensor_map(matrix, [inner, outer], &operands[operand].boxes, design.input));
        }
    }
    lines.push(match variant.formula.target {
        Target::Vectors => {
            "C        is consecutive along N; its start, rows and other strides are multiples of 16 bytes.".into()
        }
        Target::Rows => "C        is consecutive along N.".into(),
        Target::Columns => {
            "C        is consecutive along M; its start, columns and other strides are multiples of 16 bytes.".into()
        }
        Target::Strided => "C        has any strides.".into(),
    });
    if let Some(Exit::Tma(boxes)) = spec.staging.as_ref().map(|staging| &staging.exit) {
        lines.push(tensor_map("C", [["M", "N"], ["N", "M"]][boxes.inner_mode], boxes, variant.formula.output));
    }
    lines.push(String::new());
    lines.extend(spec.tiling().to_string().lines().map(String::from));
    lines.iter().for_each(|line| w.line(format!("// {line}").trim_end()));
    w.line("");
}

fn tensor_map(matrix: &str, [inner, outer]: [&str; 2], boxes: &Boxes, element: Dtype) -> String {
    let kind = if element == Dtype::Tf32 { "TFLOAT32".into() } else { format!("{}-byte", element.bytes()) };
    format!(
        "         map_{} is tiled over ({inner},{outer},batch), with {kind} elements, boxes of ({},{},1) and a {}-byte swizzle.",
        matrix.to_lowercase(),
        boxes.extents[0],
        boxes.extents[1],
        boxes.swizzle_bytes
    )
}
