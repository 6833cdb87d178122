//! What a pasted program hands to code that is not followed loses its value, and nothing else does.

#![cfg(feature = "alloc")]

use layout_core::eval;

/// A program with a gap, which gives `value` unless the statements in the gap could change that.
struct Program {
    before: &'static str,
    after: &'static str,
    value: &'static str,
}

impl Program {
    fn with(&self, middle: &str) -> String {
        format!("{}\n{middle}\n{}", self.before, self.after)
    }

    #[track_caller]
    fn is_kept_by(&self, middles: &[&str]) {
        for program in middles.iter().map(|middle| self.with(middle)) {
            assert_eq!(eval(&program).map(|value| value.to_string()).as_deref(), Ok(self.value), "{program}");
        }
    }

    #[track_caller]
    fn is_refused_after(&self, middles: &[&str], message: &str) {
        for middle in middles {
            assert_refused(&self.with(middle), message);
        }
    }
}

#[track_caller]
fn assert_refused(program: &str, message: &str) {
    let found = eval(program).map_err(|error| error.to_string());
    assert!(
        found.as_ref().is_err_and(|error| error.contains(message) && error.contains("help: ")),
        "{program}: {found:?}"
    );
}

#[test]
fn a_part_of_a_tuple_or_a_layout_stands_for_the_whole() {
    let tuple = Program { before: "auto s = make_shape(2, 3);", after: "size(s);", value: "6" };
    tuple.is_refused_after(
        &[
            "grow(get<0>(s));",
            "other.grow(1, cute::get<0>(get<1>(s)));",
            "grow((s));",
            "grow(std::move(s));",
            "grow((int&)front(s));",
            "grow(wide ? other : ::s);",
            "int* r = &get<0>(s); s = make_shape(1, 1); *r = 8;",
            "auto r = std::ref(s); s = make_shape(1, 1); grow(r);",
            "std::cin >> get<0>(s);",
            "Grower grower(s);",
            "Grow{}(s);",
            "(*grow)(s);",
            "mine::fill(s);",
            "assert(grow(s));",
        ],
        "`s` may be changed",
    );
    tuple.is_kept_by(&[
        "grow(size(s), 2 * get<0>(s), get<0>(s) + 1, x == get<0>(s), a[get<0>(s)]);",
        "auto [m, n] = s; grow(m);",
        "auto ref = make_tensor(p, s); grow(ref(get<0>(s)));",
        "dim3 grid(get<0>(s)); std::vector<float> host(get<1>(s));",
        "kernel<A, B><<<1, 2>>>(s);",
        "assert(get<0>(s) > 0); if (get<0>(s)) print(s);",
    ]);
    let layout = Program { before: "auto l = make_layout(make_shape(2, 3));", after: "size(l);", value: "6" };
    layout.is_refused_after(
        &["grow(shape(l));", "grow(get<0>(l.stride()));", "grow(l.template shape<0>());", "grow(&l.shape());"],
        "`l` may be changed",
    );
    for before in ["const auto s = make_shape(2, 3);", "auto s = Shape<_2,_3>{};"] {
        Program { before, ..tuple }.is_kept_by(&["grow(get<0>(s));"]);
    }
    assert_refused("n = 4; grow(n); make_layout(n);", "`n` may be changed");
    assert_refused("int n = 4; print(grow(n), n);", "`n` may be changed");
}

#[test]
fn an_unknown_function_may_move_a_tensor_or_a_pointer() {
    let tensor = Program { before: "auto t = make_tensor(p + 4, _8{});", after: "print(t);", value: "4 o 8:1" };
    tensor.is_refused_after(
        &[
            "bump(t);",
            "bump(t.data());",
            "flash::copy(a, t);",
            "template <class T> void g(T& x) { bump(x); } for (;;) g(t);",
        ],
        "the first offset is not known",
    );
    tensor.is_refused_after(&["bump(&t);", "template <class T> void g(T& x) { bump(x); } g(t);"], "is not followed");
    tensor.is_kept_by(&[
        "copy(t, u); cute::copy(atom.with(barrier), t, u); gemm(mma, t, u, v);",
        "for (;;) { copy(t(_), u); clear(t); }",
        "prefetch(t); cute::frobnicate(t); Mma::make_fragment_A(t); thread.partition_A(t);",
        "show(t.layout(), shape(t), t(0), t(_), &t(0));",
        "kernel<<<1, 2>>>(t);",
        "template <class T> void g(T x) { bump(x); } g(t);",
    ]);
    Program { before: "const auto t = make_tensor(p + 4, _8{});", ..tensor }.is_kept_by(&["bump(t);"]);

    let pointer = Program { before: "float const* q = p + 4;", after: "make_tensor(q, _8{});", value: "4 o 8:1" };
    pointer.is_refused_after(&["bump(q);", "steps.next(q);"], "the first offset is not known");
    pointer.is_kept_by(&[
        "cudaMemcpy(q, host, 8, kind);",
        "show(q + 1, q[0], *q, &q[0], (void*)q);",
        "std::iota(q, q + 8, 0);",
    ]);
    Program { before: "float* const q = p + 4;", ..pointer }.is_kept_by(&["bump(q);"]);
    for before in ["float q[8];", ""] {
        Program { before, value: "0 o 8:1", ..pointer }.is_kept_by(&["initialise(q);"]);
    }
    Program { before: "std::vector<float> host(8);", after: "make_tensor(host.data(), _8{});", value: "0 o 8:1" }
        .is_kept_by(&["initialise(host);", "initialise(host.data());"]);
}

#[test]
fn a_tensor_that_may_have_moved_keeps_a_layout_that_its_type_fixes() {
    let before = "auto t = make_tensor(p + 4, Layout<Shape<_4,_8>>{});";
    for (after, value) in [
        ("t.layout();", "(4,8):(1,4)"),
        ("size(t);", "32"),
        ("local_tile(t, Shape<_2,_2>{}, make_coord(1, 1)).layout();", "(2,2):(1,4)"),
        ("make_tensor_like(t);", "0 o (4,8):(1,4)"),
    ] {
        Program { before, after, value }.is_kept_by(&["initialise(t);", "for (;;) bump(t.data());"]);
    }
    for after in ["t(_,1);", "make_tensor(t.data(), _4{});", "make_tensor(&t(1), _4{});"] {
        assert_refused(&format!("{before} bump(t); {after}"), "the first offset is not known");
    }
    Program {
        before: "auto t = make_tensor(p, composition(Swizzle<1,0,2>{}, Layout<_8>{}));",
        after: "t.layout();",
        value: "Sw<1,0,2> o 0 o 8:1",
    }
    .is_kept_by(&["bump(t);"]);

    // A function can assign another layout to a tensor with run-time integers, but not by moving a pointer.
    assert_refused("auto t = make_tensor(p, make_shape(4, 8)); grow(t); size(t);", "`t` may be changed");
    Program { before: "float* q = p + 4;", after: "size(make_tensor(q + 1, make_shape(4, 8)));", value: "32" }
        .is_kept_by(&["bump(q);"]);
    assert_refused(
        "Config* cfg = other; cfg->held = p + 4; grow(cfg); make_tensor(cfg->held, _4{});",
        "may be changed",
    );
}

#[test]
fn a_tensor_with_its_own_elements_cannot_be_moved() {
    let mma = "auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{});";
    for made in [
        "make_tensor<float>(Shape<Shape<_2,_2>,_1,_2>{})",
        "make_fragment_like(make_tensor(p, Shape<Shape<_2,_2>,_1,_2>{}))",
        "partition_fragment_C(mma, Shape<_16,_16>{})",
    ] {
        let handed = format!("{mma} auto r = {made}; softmax(r);");
        assert_eq!(eval(&format!("{handed} r(_,0,1);")).unwrap().to_string(), "4 o ((2,2)):((1,2))", "{made}");
        assert_refused(&format!("{handed} r(0,0,1);"), "the text stores other values");
        assert_refused(&format!("{handed} auto v = r(_,0,1); bump(v); print(v);"), "the first offset is not known");
    }
}

#[test]
fn a_member_gets_no_value_once_its_object_has_a_name_that_is_not_followed() {
    let member =
        Program { before: "Config cfg;", after: "cfg.tile.n = 4; poke(); make_layout(cfg.tile.n);", value: "4:1" };
    for before in ["Config cfg;", "int unrelated;"] {
        let member = Program { before, ..member };
        member.is_refused_after(
            &[
                "auto* r = &cfg;",
                "int* r = &cfg.tile.n;",
                "int* r = &cfg.tile.n; cfg = Config();",
                "keep(&cfg.tile);",
                "auto r = std::ref(cfg);",
                "auto f = [&] { grow(cfg); };",
            ],
            "may be changed",
        );
        member.is_refused_after(
            &[
                "auto& r = cfg;",
                "int& r = cfg.tile.n;",
                "auto& [m, n] = cfg.tile;",
                "int* r = cfg.find();",
                "int& f() { return cfg.tile.n; }",
            ],
            "through a reference",
        );
        member.is_refused_after(&["auto f = [&] { cfg.tile.n = 8; };"], "a lambda");
        member.is_refused_after(&["auto f = [&] { cfg = other; };"], "a member of `cfg`");
        member.is_kept_by(&["auto const& r = cfg;", "auto& r = cfg.other;", "auto copy = cfg;", "auto* r = &other;"]);
    }
    let in_python =
        Program { before: "", after: "cfg.tile.n = 4\ngrow(r)\ncute.make_layout(cfg.tile.n)", value: "4:1" };
    in_python.is_refused_after(&["r = cfg.tile", "r = [cfg]", "if x: r = cfg"], "may be changed");
    in_python.is_refused_after(&["cfg.tile = r"], "a member of `cfg`");
    in_python.is_kept_by(&["r = cfg.other", "print(cfg)", "assert isinstance(cfg, Config)"]);
}

#[test]
fn a_member_changes_through_any_pointer_to_its_object() {
    let member = Program { before: "Config* cfg = other; cfg->n = 4;", after: "make_layout(cfg->n);", value: "4:1" };
    member.is_refused_after(
        &["grow(cfg);", "grow(*other);", "memset((void*)cfg, 0, 8);", "cfg->clear();", "cfg->template grow<2>();"],
        "may be changed",
    );
    member.is_refused_after(&["(*cfg).n = 8;", "cfg[0].n = 8;", "*cfg = Config();"], "a part of a value");
    member.is_refused_after(&["other->n = 8;", "auto r = wide ? cfg : third; r->n = 8;"], "a member of");
    member.is_refused_after(&["for (;;) (*cfg).n = 8;"], "`for` is not followed");
    member.is_refused_after(&["void g(Config* c) { c->n = 8; } for (;;) g(cfg);"], "may be changed");
    member.is_kept_by(&["Config local; local.n = 8; grow(local);", "rows[0].m = 8;"]);
    for held in ["p + 4", "make_tensor(p + 4, _4{})"] {
        assert_refused(&format!("cfg.held = {held}; grow(cfg); print(cfg.held);"), "`cfg` may be changed");
    }
}

#[test]
fn a_class_of_python_changes_under_any_name() {
    let class = Program { before: "class A:\n    k = 4", after: "cute.make_layout(A.k)", value: "4:1" };
    class.is_refused_after(
        &[
            "grow(A)",
            "grow(classes=[A])",
            "A.grow()",
            "B = A",
            "for c in (A, B):\n    c.k = 8",
            "type(A()).k = 8",
            "def f(c):\n    c.k = 8\nwhile x:\n    f(A)",
            "print(f'{grow(A)} {2}')",
        ],
        "`A` may be changed",
    );
    class.is_refused_after(&["c = A\nc.k = 8", "def f(c):\n    c.k = 8\nf(A)"], "a member of `c`");
    class.is_kept_by(&["print(A)", "isinstance(x, A)", "grow(A.k)", "def f(c):\n    return c.k\nf(A)"]);
}

#[test]
fn a_list_changes_wherever_it_is_held() {
    let list = Program { before: "t = [[2, 3], 4]\nself.t = t", after: "cute.size(t)", value: "24" };
    list.is_refused_after(
        &["grow(t[0])", "grow((t, 1))", "grow(self.t)", "list.append(t, 1)", "d = {'a': t}", "u = t if x else v"],
        "a change to a list",
    );
    list.is_refused_after(&["grow(self)"], "`self` may be changed");
    list.is_kept_by(&["u = cute.append(t, 2)", "grow(len(t))"]);
    Program { before: "t = [4, 6]", ..list }.is_kept_by(&["grow(t[0], *t)", "for extent in t:\n    print(extent)"]);
}

#[test]
fn exec_and_its_kin_take_away_every_name() {
    let name = Program { before: "n = 4", after: "cute.make_layout(n)", value: "4:1" };
    name.is_refused_after(
        &[
            "x = exec('n = 8')",
            "if x: exec('n = 8')",
            "assert not builtins.exec('n = 8')",
            "run = exec\nn = 2\nrun('n = 8')",
            "print(f'{exec(code)} {n}')",
        ],
        "`exec` is not followed",
    );
    name.is_refused_after(&["x = eval('(n := 8)')"], "`eval` is not followed");
    name.is_refused_after(&["names = globals()\nn = 2\nnames['n'] = 8"], "`globals` is not followed");
    name.is_refused_after(&["sys.modules[__name__].n = 8"], "`modules` is not followed");
    name.is_kept_by(&["model.eval()\nrun(eval=True)", "vars = 3\nx = vars", "def unused():\n    exec(code)"]);
    assert_refused("n = 4\nprint(exec('n = 8'), cute.make_layout(n))", "`exec` is not followed");
    Program { after: "cute.make_layout(4)", ..name }.is_kept_by(&["exec(code)"]);
}

#[test]
fn only_cutes_packages_give_cutes_functions() {
    let function = Program { before: "", after: "size((2, 3))", value: "6" };
    function.is_refused_after(&["from other import *\nfrom pycute import *", "from utils import *"], "`import *`");
    function.is_refused_after(&["from core import size"], "another module");
    function.is_kept_by(&["from pycute import *\nfrom math import *", "from cute_layouts import *"]);
    assert_refused("import utils\nutils.size((2, 3))", "another module");
}

#[test]
fn the_texts_own_functions_run_where_no_call_names_them() {
    let in_cpp = Program { before: "int n = 4;", after: "make_layout(n);", value: "4:1" };
    in_cpp.is_refused_after(&["void g() { n = 8; } run(g);"], "`g` may be called");
    in_cpp.is_refused_after(&["struct A { A() { n = 8; } }; A a;"], "what `A` changes");
    in_cpp.is_refused_after(&["struct A { static void g() { n = 8; } }; for (;;) A::g();"], "`for` is not followed");
    in_cpp.is_kept_by(&["void g() { int n = 8; } run(g);"]);
    let in_python = Program { before: "n = 4", after: "cute.make_layout(n)", value: "4:1" };
    in_python.is_refused_after(
        &[
            "def f():\n    global n\n    n = 8\nrun(f)",
            "class A:\n    def f(self):\n        global n\n        n = 8\nA().f()",
        ],
        "`f` may be called",
    );
    in_python.is_kept_by(&["def f():\n    n = 8\ncute.compile(f)"]);
    assert_refused("namespace a { int n = 4; } using namespace a; n = 8; make_layout(a::n);", "a second name");
}
