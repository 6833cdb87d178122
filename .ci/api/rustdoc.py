"""Reads the Rust API from rustdoc's pages, which show an item wherever it is re-exported, from whichever crate."""

import re
from collections.abc import Iterator
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser, LexborNode

# A line of the listing, after the lines that it is nested in.
Entry = tuple[str, ...]

# Of other projects' types, only the paths are ours to keep.
FOREIGN_TYPES = {"f16", "bf16", "F8E4M3"}
# A bound with no link is private, and so may change. These traits have no link only because their pages are elsewhere.
FOREIGN_TRAITS = {"DeviceRepr", "ValidAsZeroBits"}
# Users implement these, so a new bound or member is a break too. Every other trait is sealed.
OPEN_TRAITS = {"Width"}
# The auto traits that a program can name on stable Rust.
AUTO_TRAIT = re.compile(r" (Send|Sync|Unpin|UnwindSafe|RefUnwindSafe) for ")
# No caller can depend on the name of a parameter.
PARAMETER_NAME = re.compile(r"(?:(?<=\()|(?<=, ))(?!self:)(?:[a-z_]\w*|\([a-z_, ]+\)): ")
BLANKET_IMPL = re.compile(r"impl<(\w+): (?P<bound>\w+)> \w+ for \1")
IMPLS = ", ".join(
    f"{parent} > {child}"
    for parent in ["#main-content", "#trait-implementations-list", "#implementors-list"]
    for child in ["section.impl", "details.implementors-toggle"]
)


def without_derivations(text: str) -> str:
    """Writes `_` for the private types that compute a result's type, as in `<_ as Export>::AsLayout`."""
    opened: list[int] = []
    result = ""
    for token in re.split(r"(->|<|>)", text):
        if token == ">" and result.endswith(" as Export"):
            result = result[: opened[-1]] + "<_ as Export"
        if token == "<":
            opened.append(len(result))
        elif token == ">":
            opened.pop()
        result += token
    return result


def code(node: LexborNode) -> str:
    """A declaration on one line, however rustdoc wrapped it."""
    for button in node.css("a.tooltip, summary"):
        button.decompose()
    for block in node.css("div"):
        block.insert_before(" ")
        block.insert_after(" ")
    text = " ".join(node.text().split())
    text = re.sub(r"(?<=\() |,? (?=[);])|,$", "", text)
    if re.search(r"\bfn ", text):
        text = PARAMETER_NAME.sub("", text)
    return without_derivations(text) if " as Export>" in text else text


def split_outside_brackets(text: str, separator: str) -> list[str]:
    pieces, depth = [""], 0
    for word in text.split(" "):
        depth += word.count("<") - word.replace("->", "").count(">")
        if depth == 0 and word.endswith(separator):
            pieces[-1] += word.removesuffix(separator)
            pieces.append("")
        else:
            pieces[-1] += f"{word} "
    return [piece.strip() for piece in pieces]


def public_traits(node: LexborNode) -> set[str]:
    return FOREIGN_TRAITS | {link.text() for link in node.css("a.trait")}


def name_and_bounds(node: LexborNode) -> tuple[str, list[str]]:
    """The two sides of the colon in the declaration of a trait or an associated type."""
    text, _, conditions = code(node).partition(" {")[0].partition(" where ")
    name, *bounds = split_outside_brackets(text, ":")
    return name + (conditions and f" where {conditions}"), split_outside_brackets("".join(bounds), "+")


def public_bounds(node: LexborNode, docs: Path) -> Iterator[str]:
    """The bounds that a caller can rely on, with those implied by a trait that is at the root of one of our crates."""
    for bound in name_and_bounds(node)[1]:
        name = bound.partition("<")[0]
        pages = list(docs.glob(f"*/trait.{name}.html"))
        if pages or bound.startswith("'") or name in public_traits(node):
            yield bound
        for page in pages:
            yield from public_bounds(LexborHTMLParser(page.read_bytes()).css("pre.item-decl")[0], docs)


def with_bounds(node: LexborNode, docs: Path) -> Iterator[Entry]:
    """A trait or an associated type, with a line for each bound, so that it may gain others."""
    name = name_and_bounds(node)[0]
    yield (name,)
    yield from ((name, f": {bound}") for bound in public_bounds(node, docs))


def declaration(kind: str, node: LexborNode, docs: Path) -> Iterator[Entry]:
    text = code(node)
    if kind == "trait":
        yield from with_bounds(node, docs)
    elif kind in ("struct", "enum") and ("#[non_exhaustive]" in text or "private fields" in text):
        # Such a type may gain variants or fields. Any other type is listed whole.
        yield (re.split(r" \{|\(/\*", text.removeprefix("#[non_exhaustive] "))[0],)
    elif kind == "constant":
        yield (text.partition(" = ")[0],)
    else:
        yield (text,)


def promises(page: LexborHTMLParser, name: str) -> Iterator[str]:
    """What a trait can lose by gaining a member or a bound."""
    if not any("not dyn compatible" in note.text() for note in page.css(".dyn-compatibility-info")):
        yield "dyn compatible"
    if name in OPEN_TRAITS:
        yield f"open to impls: {code(page.css('pre.item-decl')[0])}"


def members(page: LexborHTMLParser, name: str, docs: Path) -> Iterator[Entry]:
    """The variants, fields, methods and impls on an item's page. Other projects' blanket impls are left out."""
    for node in page.css("section.variant > .code-header, span.structfield > code, .methods .code-header"):
        text = code(node)
        yield from with_bounds(node, docs) if text.startswith("type ") else [(text,)]
    for block in page.css("#implementations-list > details"):
        header, *methods = map(code, block.css(".code-header"))
        # For a type from another crate, rustdoc writes its name where the source has `Self`.
        own_name = re.compile(rf"\b{name}\b(?!<)")
        yield from ((header, own_name.sub("Self", method)) for method in methods)
    for block in page.css(IMPLS):
        node = block.css(".code-header")[0]
        header = code(node)
        blanket = BLANKET_IMPL.fullmatch(header)
        if " StructuralPartialEq " in header or (blanket and blanket["bound"] not in public_traits(node)):
            continue
        yield (header,)
        yield from ((header, code(item)) for item in block.css("section.associatedtype > .code-header"))
    for header in map(code, page.css("#synthetic-implementations-list .code-header")):
        if AUTO_TRAIT.search(header):
            yield (header,)


def module(path: str, docs: Path) -> Iterator[Entry]:
    """All that the module with this Rust path exports. `docs` is the folder of every crate's pages."""
    folder = docs.joinpath(*path.split("::"))
    index = LexborHTMLParser((folder / "index.html").read_bytes())
    for node in index.css("dl.reexports > dt > code"):
        source = code(node).removeprefix("pub use ").removesuffix(";")
        yield (f"{path}::{source}" if source.endswith("*") else f"{path}::{re.split('::| as ', source)[-1]}",)
    for link in index.css("dl.item-table > dt > a"):
        kind, name = link.attributes["class"] or "", link.text()
        item = f"{path}::{name}"
        yield (item,)
        if kind == "mod":
            yield from module(item, docs)
        elif name not in FOREIGN_TYPES:
            page = LexborHTMLParser((folder / f"{kind}.{name}.html").read_bytes())
            yield from ((item, *entry) for entry in declaration(kind, page.css("pre.item-decl")[0], docs))
            if kind == "trait":
                yield from ((item, line) for line in promises(page, name))
            if kind != "type":
                yield from ((item, *entry) for entry in members(page, name, docs))
