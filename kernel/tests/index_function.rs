//! Printed index arithmetic, against the layouts' own. `g++` evaluates it as constants, where an overflow is an error.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use layout_kernel::{Error, dyn_index_function, index_function};
use layout_types::prelude::*;
use layout_types::{DynLayout, DynTensor, Value, eval};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// Sources that share a file, each with assertions of its values.
struct Program {
    text: String,
    functions: usize,
    random: SmallRng,
}

impl Program {
    fn new() -> Self {
        Self { text: String::new(), functions: 0, random: SmallRng::seed_from_u64(0) }
    }

    fn below(&mut self, end: i64) -> i64 {
        self.random.random_range(0..end)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as i64) as usize]
    }

    fn name(&mut self) -> String {
        self.functions += 1;
        format!("f{}", self.functions)
    }

    /// Asserts the values of `name` at some coordinates, which are followed by the `run_time` integers.
    fn compare(&mut self, name: &str, value: Value, run_time: &[i64]) {
        let tensor = DynTensor::try_from(value.clone()).ok();
        let layout = value.as_layout().unwrap_or_else(|| tensor.as_ref().unwrap().layout().clone());
        let plain = layout.unswizzled();
        let sizes: Vec<_> = (0..plain.rank()).map(|mode| plain.get(&[mode]).unwrap().size()).collect();
        for sample in 0..if plain.size() > 0 { 12 } else { 0 } {
            let index = |&size: &i64| if sample < 2 { sample * (size - 1) } else { self.below(size) };
            let indices: Vec<_> = sizes.iter().map(index).collect();
            let coordinate = if plain.depth() == 0 { indices[0].into() } else { Value::from(indices.clone()) };
            let arguments: Vec<_> = indices.iter().chain(run_time).map(i64::to_string).collect();
            let wanted = tensor
                .as_ref()
                .map_or_else(|| layout.apply(coordinate.clone()), |tensor| tensor.apply(coordinate.clone()));
            self.expect(name, &arguments.join(", "), wanted.unwrap());
        }
    }

    fn expect(&mut self, name: &str, arguments: &str, wanted: Value) {
        if let Some(integer) = wanted.as_integer() {
            writeln!(self.text, "static_assert((long long){name}({arguments}) == {integer}ll);").unwrap();
            return;
        }
        let basis = || wanted.as_basis().map(|(step, axis)| vec![(axis, step)]).unwrap();
        for (axis, part) in wanted.items().map_or_else(basis, |items| items.into_iter().enumerate().collect()) {
            self.expect(&format!("{name}_{axis}"), arguments, part);
        }
    }

    fn add(&mut self, expression: &str) {
        let (name, value) = (self.name(), eval(expression).unwrap());
        self.text += &dyn_index_function(&name, value.clone()).unwrap();
        self.compare(&name, value, &[]);
    }

    /// Prints `layout`, and calls that with the run-time integers of `other`.
    fn add_typed<L: Layout>(&mut self, layout: L, other: L, run_time: &[i64]) {
        let name = self.name();
        self.text += &index_function(&name, layout).unwrap();
        self.compare(&name, other.to_dyn().into(), run_time);
    }

    fn check(self) {
        let arguments = "-std=c++17 -fsyntax-only -fmax-errors=3 -D__device__= -D__forceinline__=constexpr -xc++ -";
        let mut compiler = Command::new("g++").args(arguments.split(' ')).stdin(Stdio::piped()).spawn().unwrap();
        let written = compiler.stdin.take().unwrap().write_all(self.text.as_bytes());
        assert!(compiler.wait().unwrap().success() && written.is_ok() && self.text.contains("static_assert"));
    }
}

#[test]
fn each_kind_of_layout() {
    let mut program = Program::new();
    for expression in [
        "8:1",
        "():()",
        "(0,4):(1,3)",
        "((2,3),(4,(1,5))):((1,-8),(0,(7,100)))",
        "(2,2):(2147483646,1)",
        "(2,2):(2147483647,1)",
        "(2,2):(-2147483647,-1)",
        "((65536,65536),3):((65536,1),0)",
        "((3000000000,4)):((0,1))",
        "((2147483649,1),2):((1,5),-1)",
        "2:9223372036854775806",
        "Sw<3,3,3> o 0 o (8,64):(64,1)",
        "Sw<2,1,-3> o -37 o (8,8):(-9,2)",
        "Sw<0,4,3> o 5 o 64:1",
        "Sw<2,0,-30> o 0 o 4:1",
        "Sw<3,20,35> o 7 o (1000,1000):(-72057594037927,1048577)",
        "-2147483648 o 4:1",
        "100 o Sw<1,1,1> o 3 o 8:1",
        "(4,(3,2)):(1@1,(-2@0,5000000000@1))",
        "(4,6,2):(1@0@1,2@0,0)",
        "ArithTuple(-1,7) o (3,3):(1@0,1@1)",
        "local_tile(make_identity_tensor((10,10)), (4,4), (2,1))",
        "get_layoutC_TV(make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN, (2,2)))",
    ] {
        program.add(expression);
    }
    program.check();
}

#[test]
fn random_layouts() {
    let mut program = Program::new();
    for _ in 0..150 {
        let mut mode = || {
            let leaves = 0..=program.below(3);
            let mut leaf =
                |_| (program.pick(&[1, 2, 3, 8, 13]), program.pick(&[0, 1, 2, 24, -1, -7, 1 << 28, -5 << 33]));
            leaves.map(&mut leaf).unzip::<i64, i64, Vec<_>, Vec<_>>()
        };
        let (shape, stride): (Vec<_>, Vec<_>) = [mode(), mode()].into_iter().unzip();
        let plain = DynLayout::with_stride(shape, stride).unwrap();
        let swizzle = format!("Sw<2,{},{}>", program.below(4), program.pick(&[2, 3, -2, -5, 27, -27]));
        let offset = program.below(200) - 100;
        program.add(&plain.to_string());
        program.add(&format!("{swizzle} o {offset} o {plain}"));
    }
    program.check();
}

#[test]
fn run_time_integers_become_parameters() {
    let mut program = Program::new();
    // With these values the leaves would coalesce, or vanish.
    let nested = |extent: i64, stride: i64| layout!((({extent}, 4), 5):((1, {stride}), -2));
    program.add_typed(nested(1, 1), nested(3, 1 << 40), &[3, 1 << 40]);
    program.add_typed(nested(0, 0), nested(5_000_000_000, -7), &[5_000_000_000, -7]);
    let swizzled = |offset: i64| layout!(Sw<2, 1, -2> o {offset} o (4, 8):(8, 1));
    program.add_typed(swizzled(0), swizzled(-77), &[-77]);
    let coordinates = |step: i64| layout!((4, 6):({step}@1, 2@0));
    program.add_typed(coordinates(0), coordinates(9), &[9]);
    let fixed = layout!(((2, 2), 3):((1, 2), 4));
    program.add_typed(fixed, fixed, &[]);
    assert!(program.text.contains("// ((?,4),5):((1,?),-2)") && program.text.contains("return i0 + i1 * 4;"));
    program.check();
}

#[test]
fn refusals() {
    let refusal = |name, text| dyn_index_function(name, eval(text).unwrap()).map_err(|error: Error| error.to_string());
    for name in ["", "2d", "a b", "f(); int g", "int", "u32", "é"] {
        assert!(refusal(name, "4:1").unwrap_err().contains("cannot name"), "{name}");
    }
    for (text, message) in [
        ("(4,6)", "is not a layout"),
        ("(4,6):(1,1@0)", "adds an integer to a coordinate"),
        ("(4,6):(1@1,1@0@1)", "adds an integer to a coordinate"),
        ("9223372036854775807 o 4:1", "may not fit in 64 bits"),
    ] {
        assert!(refusal("f", text).unwrap_err().contains(message), "{text}");
    }
}
