//! Pasted programs give the answer that their language gives, or a refusal that names what is not followed.
//!
//! In `data/*_programs.txt`, each program is followed by `=>` and what it printed with C++ CuTe 4.7 or its Python DSL 4.9.
//! A pointer is written as its distance from `p`.

#![cfg(feature = "alloc")]

use layout_core::eval;
use layout_core::trace::{Memory, Trace};

#[track_caller]
fn assert_gives(program: &str, wanted: &str) {
    for line_end in ["\n", "\r\n", "\r"] {
        let found = eval(&program.replace('\n', line_end)).map(|value| value.to_string());
        assert_eq!(found.as_deref(), Ok(wanted), "{program}");
    }
}

fn check_file(file: &str) {
    let mut program = String::new();
    for line in file.lines() {
        match line.strip_prefix("=> ") {
            Some(printed) => assert_gives(&std::mem::take(&mut program), printed),
            None => program += &format!("{line}\n"),
        }
    }
    assert_eq!(program, "");
}

#[test]
fn cpp_gives_what_cute_printed() {
    check_file(include_str!("data/cpp_programs.txt"));
}

#[test]
fn python_gives_what_cute_printed() {
    check_file(include_str!("data/python_programs.txt"));
}

const SWIZZLED_POINTER: &str = "q = cute.recast_ptr(p, cute.make_swizzle(3,4,3), cutlass.Float16)
s = cute.make_tensor(q, cute.make_layout((8,64), stride=(64,1)))\n";

#[test]
fn a_pointer_keeps_its_swizzle_and_its_offset() {
    for (last, wanted) in [
        ("s[1,0]", "72"),
        ("cute.make_tensor(q + 64, 8)[0]", "72"),
        ("cute.make_tensor(s[1,None].iterator, 16)[8]", "64"),
        ("cute.domain_offset((1,0), s)[0]", "72"),
        // Python's casts drop a swizzle that they are not given.
        ("cute.make_tensor(cute.recast_ptr(q + 64, dtype=cutlass.Float32), 8)[0]", "32"),
        ("cute.recast_tensor(s, cutlass.Float32)[1,0]", "32"),
        ("smem.allocate_tensor(cutlass.Float16, s.layout, 16, swizzle=cute.make_swizzle(3,4,3))[1,0]", "72"),
    ] {
        assert_gives(&format!("{SWIZZLED_POINTER}{last}"), wanted);
    }
    let flagged = "auto s = make_tensor(make_smem_ptr((half_t*)p + 64), GMMA::Layout_K_SW128_Atom<half_t>{});";
    assert_gives(&format!("{flagged} s(1,0)"), "144");
    assert_gives(&format!("{flagged} recast<float>(s)(1,0)"), "72");
    let storage = Trace::of(&format!("{flagged} make_tensor(s.data(), _8{{}})")).unwrap().storage;
    assert_eq!((storage.bits, storage.memory), (Some(16), Some(Memory::Shared)));
}

#[test]
fn what_stands_round_the_code_is_passed_over() {
    for (program, wanted) in [
        ("auto a = Layout<Shape<_3,_5>>{}; return coalesce(a);", "15:1"),
        ("  auto a = Layout<_3>{};\n  print(a);\n  return 0;\n}", "3:1"),
        (
            "@cute.jit\ndef f():\n    \"\"\"It's \"m\":\n    m = 3\n    \"\"\"\n    print('>>>', cute.make_layout(5))\n\nf()",
            "5:1",
        ),
        (">>> a = cute.make_layout((3,5))\n>>> cute.size(a)", "15"),
        (">>> def f():\n...     return cute.make_layout(3)\n...\n>>> f()", "3:1"),
        ("a = cute.make_layout((3,5))\nif tidx == 0:\n    cute.printf(\"{}\", a((1,2)))", "7"),
        ("def f():\n    return cute.make_layout(3)\nif __name__ == '__main__':\n    f()", "3:1"),
        ("import cutlass.cute as ct\nct.make_layout(3)", "3:1"),
        (
            "template <int M = 64>\n__global__ void k(half_t const* a) {\n  auto g = make_tensor(a, Shape<Int<M>,_4>{});\n}",
            "0 o (64,4):(1,64)",
        ),
        ("int m = 4; int k = unknown(1.5); const char* s = \"m = 9; //\"; /* m = 8; */ make_layout(m);", "4:1"),
        ("auto m = 4; // a comment that goes on \\\nm = 8;\nmake_layout(m);", "4:1"),
        ("const int n = 4; grow(n); make_layout(n);", "4:1"),
        ("auto t = make_tensor(p, Layout<_8>{}); for (int i = 0; i < 8; ++i) t(i) = 7; print(t);", "0 o 8:1"),
        ("extern __shared__ char smem[]; make_tensor(reinterpret_cast<half_t*>(smem + 256), _4{})", "128 o 4:1"),
        ("size(8:1) // 8", "8"),
        ("auto m = _4{}; auto n = _2{}; m * n;", "8"),
        (
            "n = (-7 // 2, -7 % 4, 2 ** 3 ** 2, -2 ** 2, 6 & 3 == 2, 0 or 5, 1_024, 3 if not True else 4)",
            "(-4,1,512,-4,1,5,1024,4)",
        ),
    ] {
        assert_gives(program, wanted);
    }
}

#[test]
fn each_language_keeps_its_own_rules() {
    for (program, wanted) in [
        ("m = 16\nassert m == 16\nn = m // 2", "8"),
        ("s = (4, 6)\nt = s[::-1]\nn = 16 // 2", "8"),
        ("m = (16\n    // 2)\ncute.make_layout(m)", "8:1"),
        ("idx2crd(7, (4,6)) // (3,1)", "(3,1)"),
        ("size((4,6)) // elements", "24"),
        ("m = 4\ndef f(k=m):\n    return cute.make_layout(k)\nm = 8\nf()", "4:1"),
        ("a.k = 4\ndef f():\n    a.k = 8\nf()\ncute.make_layout(a.k)", "8:1"),
        ("def f(): ...\nk = 4\nif x > k: m = 8\ncute.make_layout(k)", "4:1"),
        ("In [1]: m = 4\n\nIn [2]: if m:\n   ...:     m = 8\n   ...:\n\nIn [3]: cute.make_layout(m)", "8:1"),
        ("```Python\ncute.make_layout(4)\n```", "4:1"),
        ("#undef A\n#define B\n#ifdef A\nint n = 2;\n#elifdef B\nint n = 4;\n#else\nint n = 8;\n#endif\nn;", "4"),
        ("int n = 4\nassert(n > 0)\nn = 8\nmake_layout(n)", "8:1"),
        ("int n = 4; auto const& r = n; make_layout(std::max<int>(r, 2));", "4:1"),
        ("make_layout(2, 65536ll * 65536);", "2:4294967296"),
        ("float* q = p + 4; cudaMalloc((void**)&q, 16); make_tensor(q, _4{});", "0 o 4:1"),
        ("float rows[2][64]; make_tensor(&rows[0][8], _4{});", "8 o 4:1"),
        ("n = 4\nfrom pycute import *\nfrom typing import *\nLayout(n)", "4:1"),
        ("from other import *\nn = 4\nprint(cute.make_layout(n))", "4:1"),
        ("def f(k):\n    if x:\n        return\n    print(cute.make_layout(k))\nf(4)", "4:1"),
        ("int n = 4; void f(int k) { if (wide) return; k = 8; } f(2); make_layout(n);", "4:1"),
        ("int f(int k) { return 2 * k; } if (thread0()) { print(f(2)); }", "4"),
        ("int f() { auto n = 4; return n; } int n = 8; if (thread0()) print(f()); make_layout(n);", "8:1"),
        ("int f(const int& k) { return 2 * k; } int n = 2; n = f(n); n = f(n); make_layout(n);", "8:1"),
        ("struct D : Base { static constexpr int k = 2, n = 2 * k; }; D::n;", "4"),
        ("constexpr int k = 2; template <int M> struct D : Base<M> { static constexpr int n = k * M; }; D<3>::n;", "6"),
        ("constexpr int k = 2; struct B { static constexpr int k = 4; }; struct D : B { enum { n = k }; }; D::n;", "4"),
    ] {
        assert_gives(program, wanted);
    }
}

#[test]
fn an_assignment_converts_to_the_variables_type() {
    for declaration in [
        "auto w = true;",
        "auto w{2 < 3};",
        "auto w = !0;",
        "auto w = (bool)7;",
        "auto w = static_cast<bool>(7);",
        "bool v = false; auto w = v;",
        "bool v = false; decltype(v) w = v;",
        "bool f() { return 1; } auto w = f();",
        "struct A { static constexpr bool v = true; }; auto w = A::v;",
        "auto w = 1 ? true : false;",
        "auto w = elem_less(make_coord(1, 2), make_shape(3, 4));",
        "auto w = is_same_v<int, float>;",
        "auto w = std::max(true, false);",
        "bool w = false; while (wide) w = true;",
    ] {
        assert_gives(&format!("{declaration} w = 5; make_layout(w);"), "1:0");
    }
    assert_gives("decltype(f()) f() { return 1; } auto w = f(); w = 5; make_layout(w);", "5:1");
    assert_gives("auto w = true + true; w = 5; make_layout(w);", "5:1");
}

#[test]
fn a_change_that_cannot_happen_costs_no_value() {
    for program in [
        "cfg.n = 4; print(cfg); grow(other); grow(cfg.m); cfg.inner.grow(); make_layout(cfg.n);",
        "cfg.n = 2; grow(cfg); cfg.n = 4; make_layout(cfg.n);",
        "cfg.n = 4; void f(Config const& cfg) { show(cfg); show(cfg.n); make_layout(cfg.n); }",
        "threadIdx.x = 4; show(threadIdx.x); make_layout(threadIdx.x);",
        "Traits::n = 4; show(Traits::n); Traits::show(); make_layout(Traits::n);",
        "self.n = 4\nshow(self.n)\nself.mma.get_slice(0)\ncute.make_layout(self.n)",
        "int f(int& a, int& b) { a = 8; return b; } int main() { int b = 2, a = 4; make_layout(f(b, a)); }",
        "int f(int& a) { a *= 2; return a; } int n = 1; n = f(n); n = f(n); make_layout(n);",
        "auto n = 2 * 1ll; n = 1ll << 40; make_layout(n >> 38);",
        "auto n = size(make_shape(1, 1)); n = 4; make_layout(n);",
        "auto q = p + 1; q = q + 3; make_layout(make_tensor(q, _8{})(0));",
    ] {
        assert_gives(program, "4:1");
    }
}

/// Each refusal of a name says to give it a value first.
#[test]
fn the_way_round_an_unknown_name_works() {
    for (first, program, wanted) in [
        ("self.tile = (4, 8)\n", "cute.make_layout(self.tile)", "(4,8):(1,4)"),
        ("blockIdx.x = 1;", "make_tensor(p + 4 * blockIdx.x, _4{})", "4 o 4:1"),
        ("Traits::kRows = 4;", "make_layout(Traits::kRows)", "4:1"),
        ("using Row = Layout<_4>;", "typename Traits::Row{}", "4:1"),
        ("rows = 4\n", "def f(rows):\n    return cute.make_layout(rows)", "4:1"),
        ("#undef WIDE\n", "#ifdef WIDE\nmake_layout(8)\n#else\nmake_layout(4)\n#endif", "4:1"),
        ("threadIdx.x = 3;", "local_partition(make_tensor(p, _8{}), Layout<_4>{}, threadIdx.x)", "3 o ((2)):((4))"),
    ] {
        assert!(eval(program).unwrap_err().to_string().contains("help: "), "{program}");
        assert_gives(&format!("{first}{program}"), wanted);
    }
}

#[test]
fn what_could_change_the_answer_is_refused() {
    let in_cpp = [
        ("for (int i = 0; i < 2; ++i) n += i;", "`for` is not followed"),
        ("while (n < 8) n *= 2;", "`while` is not followed"),
        ("do { ++n; } while (n < 8);", "`do` is not followed"),
        ("switch (k) { case 1: n = 8; break; }", "`switch` is not followed"),
        ("if (wide) n = 8;", "condition is not known"),
        ("if (wide) { print(n); } else { n--; }", "condition is not known"),
        ("if (wide) return make_layout(8);", "condition is not known"),
        ("void g() { n = 8; } for (;;) g();", "`for` is not followed"),
        ("grow(n);", "may be changed"),
        ("void g(int& x) { x = 8; } g(n);", "a reference"),
        ("int m = 6; std::swap(m, n);", "may be changed"),
        ("int* r = &n; *r = 8;", "may be changed"),
        ("std::cin >> n;", "may be changed"),
        ("int& r = n; r = 8;", "a reference"),
        ("auto f = [&] { n = 8; }; f();", "a lambda"),
        ("int k = n++;", "expected"),
        ("int k = (n = 8);", "expected"),
        ("int m; std::tie(m, n) = make_shape(3, 8);", "a part of a value"),
        ("auto s = make_shape(2, 3); get<0>(s) = 8; n = size(s);", "a part of a value"),
        ("auto l = make_layout(n); l.shape() = 8; n = size(l);", "a member of `l`"),
        ("auto t = make_tensor(p, _8{}); t(3) = 7; n = t(3);", "stores other values"),
        ("auto t = make_tensor(p, _8{}); t.data() = t.data() + 8; n = t(0);", "a member of `t`"),
        ("auto t = make_tensor(p, _8{}); for (;;) { t.data() = t.data() + 8; } n = t(0);", "a member of `t`"),
        ("float* q = p; std::advance(q, 8); n = make_tensor(q, _8{})(0);", "the first offset is not known"),
        ("void g() { h(); n = 8; } void h() { g(); } for (;;) h();", "`for` is not followed"),
        ("int sizes[2] = {4, 6}; n = sizes[0];", "what lies in memory"),
        ("uint8_t k = 300; n = k;", "does not fit in uint8_t"),
        ("float k = 7; n = k / 2 * 2;", "arithmetic in float"),
        ("n = (2u - 3) / 2;", "would wrap"),
        ("n = size(make_shape(_2{}, (_3{}, _5{})));", "comma operator"),
        ("n = (2, 3);", "comma operator"),
        ("using S = decltype(make_shape(4, 6)); n = size(S{});", "which are 0"),
        ("int f(int) { return 1; } int f(float) { return 2; } n = f(1);", "overloads"),
        ("struct S { int m = 2; }; n = S{}.m;", "its own"),
        ("n = make_tensor(p + start, _8{})(0);", "unknown name `start`"),
        ("auto q = advanced(p); n = make_tensor(q, _8{})(0);", "unknown name `advanced`"),
        ("\n#define JOIN(a, b) a##b\nn = JOIN(1, 2);", "'#'"),
        ("goto end; n = 8; end:", "`goto`"),
        ("for (;;) { again: n = 8; }", "`for` is not followed"),
        ("for (;;) ++(n);", "`for` is not followed"),
        ("if (grow(n)) print(n);", "may be changed"),
        ("bool g(int& x) { x = 8; return true; } if (g(n)) {}", "a reference"),
        ("grow((void*)&n);", "may be changed"),
        ("int* r = &n; n = 2; *r = 8;", "may be changed"),
        ("auto f = [&] { n *= 2; }; n = 3; f();", "a lambda"),
        ("void f(int) { n = 8; } void f(float) { n = 9; } n = 2; f(1);", "overloads"),
        ("int m = 4; const int& r = m; m = 8; n = r;", "a reference"),
        ("int& r = n; int& s = r; n = 2; s = 8;", "a reference"),
        ("float* q = p; auto& r = q; r += 8; n = make_tensor(q, _8{})(0);", "a reference"),
        ("float* q = p; float** r = &q; *r += 8; n = make_tensor(q, _8{})(0);", "may be changed"),
        ("void g(float const*& x) { x += 8; } float const* q = p; g(q); n = make_tensor(q, _8{})(0);", "a reference"),
        ("auto t = make_tensor(p, _8{}); auto& u = t; u.data() = u.data() + 8; n = t(0);", "a reference"),
        (
            "template <class T> void g(T& x) { x.data() = x.data() + 8; } auto t = make_tensor(p, _8{}); g(t); n = t(0);",
            "a reference",
        ),
        ("int next() { static int k = 0; k += 1; return k; } next(); n = next();", "what the last left"),
        ("int g() { if (wide) return 3; n = 8; return 2; } g();", "condition is not known"),
        ("template <int N = 4> int g(Int<N>) { return N; } n = g(_8{});", "unknown name `N`"),
        ("int k = 2; { int k = 8; n = ::k; }", "hides"),
        ("float rows[2][64]; n = make_tensor(&rows[1][0], _8{})(0);", "array of arrays"),
        ("constexpr int kM = 64; n = Block::kM / Warp::kM;", "unknown name `Warp`"),
        ("\n#define FOUR 4u\nn = (FOUR - 5) / 2;", "would wrap"),
        ("uint32_t k = 3000000000; n = k * 2 / 4;", "32 bits"),
        ("\n#error too wide\n", "#error"),
        ("auto k = uint8_t(200); k += 100; n = k;", "300 does not fit in uint8_t"),
        ("constexpr int k = 2; struct D : Base { static constexpr int m = k; }; n = D::m;", "this base class"),
        ("enum { k }; struct B : Base {}; struct D : public B { enum { m = k }; }; n = D::m;", "this base class"),
        ("struct D : Base { static void f() { n = 8; } }; D::f();", "this base class"),
        ("void f() { if (wide) return; n = 8; } f();", "condition is not known"),
        ("void f() { for (;;) { return; } n = 8; } void g() { f(); } g();", "`for` is not followed"),
        ("int f() { n = 8; return 1; } if (wide) print(f());", "condition is not known"),
        ("auto f = [&] { grow(n); }; n = 3; f();", "may be changed"),
        ("int& f() { return n; } n = 2; f() = 8;", "may be changed"),
        ("int f() { n = 8; return 0; } t(f()) = 1;", "a call before `=`"),
        ("int g(const int& x) { n = 8; return x; } n = g(n);", "a reference"),
        ("for (;;) { int& r = n; r = 8; }", "`for` is not followed"),
        ("void f() { auto& r = n; r = 8; } if (wide) f();", "condition is not known"),
        ("int* f() { return &n; } *f() = 8;", "may be changed"),
        ("struct A { static inline int k = 2; }; grow(A::k); n = A::k;", "may be changed"),
        ("cfg.n = 4; grow(cfg); n = cfg.n;", "`cfg` may be changed"),
        ("cfg.n = 4; grow(&cfg); n = cfg.n;", "`cfg` may be changed"),
        ("cfg->n = 4; cfg->grow(); n = cfg->n;", "`cfg` may be changed"),
        ("cfg.n = 4; grow(cfg.n); n = cfg.n;", "`cfg.n` may be changed"),
        ("cfg.n = 4; int* r = &cfg.n; cfg.n = 2; *r = 8; n = cfg.n;", "`cfg.n` may be changed"),
        ("cfg.tile.n = 4; grow(cfg.tile); n = cfg.tile.n;", "`cfg.tile` may be changed"),
        ("cfg.n = 4; auto& r = cfg; grow(r); n = cfg.n;", "`r` may be changed"),
        ("cfg.n = 4; int& r = cfg.n; r = 8; n = cfg.n;", "a reference"),
        ("cfg.n = 4; for (;;) { int& r = cfg.n; r = 8; } n = cfg.n;", "`for` is not followed"),
        ("cfg.n = 4; int& f() { return cfg.n; } f() = 8; n = cfg.n;", "`cfg.n` may be changed"),
        ("int f(int& a, int& b) { a = 8; return b; } n = f(n, n);", "a reference"),
        ("int f(int& m, const int& b) { m = 8; return b; } { int m = 2; n = f(m, (m)); }", "a reference"),
        (
            "auto s = make_shape(2); int f(int& a, int& b) { a = 8; return b; } n = f(get<0>(s), get<0>(s));",
            "a reference",
        ),
        ("auto s = make_shape(2, 3); std::swap(get<0>(s), get<1>(s)); n = get<0>(s);", "`s` may be changed"),
        ("int f(int& a) { a = 8; return n; } n = f(n);", "a reference"),
        ("int f(int& a) { n = 8; return a; } n = f(n);", "a reference"),
        ("int f(int& a, int& b) { a = 8; return b; } cfg.n = 2; n = f(cfg.n, cfg.n);", "a reference"),
        ("auto k = n * 2; k = 1ll << 32; n = k >> 30;", "does not fit in int"),
        ("auto k = size(make_shape(2, n)); k = 1ll << 32; n = k >> 30;", "does not fit in int"),
        ("auto [j, k] = make_shape(2, n); k = 1ll << 32; n = k >> 30;", "does not fit in int"),
        ("uint8_t j = 2; auto k = get<0>(make_shape(j, j)); k = 300; n = k;", "may be too narrow"),
        ("bool j = true; auto [k, m] = make_tuple(j, 2); k = 5; n = k;", "may be too narrow"),
        ("uint8_t j = 2; auto k = std::min(j, j); k = 300; n = k;", "does not fit in uint8_t"),
    ];
    let in_python = [
        ("for n in range(3):\n    pass", "`for` is not followed"),
        ("while n < 8:\n    n *= 2", "`while` is not followed"),
        ("if wide: n = 8", "condition is not known"),
        ("with open(name) as n:\n    pass", "`with` is not followed"),
        ("def f():\n    global n\n    n = 8\nf()", "`global` is not followed"),
        ("match k:\n    case 1:\n        n = 8", "`match` is not followed"),
        ("exec('n = 8')", "`exec` is not followed"),
        ("from settings import n", "another module"),
        ("print(n := 8)", "expected"),
        ("n = [2, 3]\nn[0] = 8", "a change to a list"),
        ("n = [2, 3]\nm = n\nm.append(4)", "a change to a list"),
        ("n = [2, 3]\nm = n\nm += [4]", "a change to a list"),
        ("n = tuple(2 * i for i in (1, 2))", "a comprehension"),
        ("n = 7 / 2", "no integer"),
        ("n = 1 < 2 < 2", "a chain of comparisons"),
        ("n = 010", "octal"),
        ("n = cute.ceil_div((10, 7), 4)", "differently"),
        ("n = cute.ceil_div(((4, 4), 8), (3, 2))", "differently"),
        ("n = cute.local_partition(cute.make_tensor(p, 16), cute.make_layout(4), 1)", "the package cute_layouts"),
        ("n = cute.make_rmem_tensor(4, cutlass.Boolean).element_type.width", "bytes or `Boolean`s"),
        ("n = cute.append((1, 2), None)", "the package cute_layouts"),
        ("for i in range(3): n *= 2", "`for` is not followed"),
        ("if f(x): n = 8", "condition is not known"),
        ("if x == 1: k = n = 8", "condition is not known"),
        ("if x: n: int = 8", "condition is not known"),
        ("try: n = 8\nexcept: pass", "`try` is not followed"),
        ("for i in r:\n    a[i], n = 1, 8", "`for` is not followed"),
        ("if (n := 8): print(n)", "expected"),
        ("k, *n = 2, 3", "a part of a value"),
        ("if False:\nn = 8", "nothing is indented"),
        ("def f(n):\nreturn 2 * n\nn = f(8)", "nothing is indented"),
        ("@twice\ndef f(k):\n    return k\nn = f(4)", "decorator"),
        ("class A:\n    @classmethod\n    def f(cls, k=2):\n        return k\nn = A.f(4)", "decorator"),
        ("a.k = 4\ndef f(b):\n    b.k = 8\nf(a)\nn = a.k", "a member of `b`"),
        ("a.k = 4\ndef f(a):\n    return a.k\nn = f(b)", "unknown name"),
        ("a.k = 4\ndef f():\n    a.k = 8\nwhile x:\n    f()\nn = a.k", "`while` is not followed"),
        ("from other import *", "`import *`"),
        ("try:\n    from other import *\nexcept: pass", "`import *`"),
        ("from numpy import *\nn = size((2, 3))", "`import *`"),
        ("def size(s):\n    return 1\nfrom pycute import *\nn = size((2, 3))", "`import *`"),
        ("def size(s):\n    return 1\nfrom pycute import size\nn = size((2, 3))", "another module"),
        ("a.k = 4\ngrow(a)\nn = a.k", "`a` may be changed"),
        ("a.k = 4\na.grow()\nn = a.k", "`a` may be changed"),
        ("a.k = 4\ndef f(b):\n    grow(config=b)\nf(a)\nn = a.k", "`b` may be changed"),
        ("vars()['n'] = 8", "`vars` is not followed"),
        ("def f():\n    k = 8\nn = f()", "`f` returns no value"),
        ("def f():\n    print(8)\n    return\ndef g():\n    return f()\nn = g()", "`f` returns no value"),
        ("def f():\n    if x:\n        return\n    return 8\nn = f()", "condition is not known"),
        ("a.k = 4\ndef f():\n    if x: return\n    a.k = 8\nf()\nn = a.k", "condition is not known"),
        ("n = [2, 3]\ndef f(s):\n    s.append(4)\nwhile x:\n    f(n)", "a change to a list"),
    ];
    let cpp = in_cpp.map(|(middle, message)| (format!("int n = 4; {middle} make_layout(n);"), message));
    let python = in_python.map(|(middle, message)| (format!("n = 4\n{middle}\ncute.make_layout(n)"), message));
    let swizzled =
        "auto s = make_tensor((half_t*)p, composition(Swizzle<3,3,3>{}, Layout<Shape<_8,_64>, Stride<_64,_1>>{}));";
    let others = [
        ("16 // 2".into(), "divides in Python"),
        ("size((8,4)) // (2 * 2)".into(), "divides in Python"),
        ("size((8,4)) // size((2,2))".into(), "divides in Python"),
        ("a = 16;\nb = 2;\na // b".into(), "divides in Python"),
        ("n = 16 // 2\nmake_layout(make_shape(n, 2))".into(), "divides in Python"),
        ("m = 4; n = 6; swap(m, n); m;".into(), "may be changed"),
        ("int n = 4\nif (false) n = 6\nn = 8\nmake_layout(n)".into(), "where this branch ends"),
        (format!("{swizzled} make_tensor(s(1,_).data(), _8{{}})"), "a slice of a swizzled layout"),
        (format!("{swizzled} make_fragment_like(s(1,_))"), "order the registers"),
    ];
    for (program, message) in cpp.into_iter().chain(python).chain(others) {
        let found = eval(&program);
        assert!(found.as_ref().is_err_and(|error| error.to_string().contains(message)), "{program}: {found:?}");
    }
}

#[test]
fn a_name_is_suggested_only_if_it_is_near() {
    for program in ["frobnicate(4:1)", "cute.nvgpu.foo", "torch.randn(4)", "make_layout(4:1).frobnicate"] {
        let message = eval(program).unwrap_err().to_string();
        assert!(!message.contains("nearest") && !message.contains("= ..."), "{message}");
    }
}
