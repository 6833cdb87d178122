"""Prints the public API of the workspace in the current folder, or checks it against a release's listing.

It reads what `cargo build` and `cargo doc --all-features` have made. A listing is a tree, with one tab for each level.

The check cannot see these breaks, which need a test or a reviewer:
- a change behind a private trait: what it implies, and which types it admits to a public trait's blanket impl;
- a type that is replaced by another of the same name, since signatures have no paths;
- an item that now needs a feature, since the pages are made with all features;
- a change in a constant's value, in the syntax that a macro takes, or in any behaviour;
- an option of the command that is now required.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

import rustdoc
from rustdoc import Entry

FLAG = re.compile(r" +(?:(?P<short>-\w), )?(?P<long>--[\w-]+)(?P<values>(?: \[?<[^>]+>\]?(?:\.\.\.)?)*)")
POSITIONAL = re.compile(r"  (?P<bracket>[<\[])\S+[>\]](?P<repeats>\.\.\.)?")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def arguments(help_text: str) -> Iterator[Entry]:
    """The flags and positional arguments in clap's short help, with their defaults and possible values."""
    position = 0
    for paragraph in re.split(r"\n(?! {10})", help_text.partition("\nExample")[0]):
        if flag := FLAG.match(paragraph):
            name = flag["long"] + re.sub("<[^>]+>", "<_>", flag["values"])
            if flag["short"]:
                yield (name, flag["short"])
        elif positional := POSITIONAL.match(paragraph):
            position += 1
            name = f"argument {position}"
            if positional["bracket"] == "[":
                yield (name, "optional")
            if positional["repeats"]:
                yield (name, "repeats")
        else:
            continue
        yield (name,)
        yield from ((name, default) for default in re.findall(r"\[(default: \S+)\]", paragraph))
        for values in re.findall(r"\[possible values: ([^]]+)\]", paragraph):
            yield from ((name, f"value: {value}") for value in values.split(", "))


def command(program: Path, *subcommands: str) -> Iterator[Entry]:
    help_text = output_of(program, *subcommands, "-h")
    heading = " ".join(["command", program.name, *subcommands])
    yield from ((heading, *entry) for entry in arguments(help_text))
    table = help_text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (?!help )(\S+)", table, re.MULTILINE):
        yield from command(program, *subcommands, name)


def symbols(library: Path) -> Iterator[Entry]:
    names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    return ((f"library {library.name}", name) for name in names)


def workspace() -> Iterator[Entry]:
    metadata = json.loads(output_of("cargo", "metadata", "--no-deps", "--format-version=1"))
    built = Path(metadata["target_directory"])
    for package in metadata["packages"]:
        if package["publish"] == []:
            continue
        heading = f"package {package['name']}"
        yield (heading,)
        features = package["features"]
        for feature, enabled in features.items():
            yield (heading, f"feature {feature}")
            yield from ((heading, f"feature {feature}", f"enables {other}") for other in enabled if other in features)
        # The procedural macros are used only through layout-types.
        for target in package["targets"]:
            name = target["name"]
            match target["kind"]:
                case ["lib"] if target["doc"]:
                    yield from rustdoc.module(name, built / "doc")
                case ["cdylib"]:
                    yield from symbols(built / "debug" / f"lib{name}.so")
                case ["bin"]:
                    yield from command(built / "debug" / name)


def with_parents(entries: Iterable[Entry]) -> set[Entry]:
    return {entry[: depth + 1] for entry in entries for depth in range(len(entry))}


def indented(entry: Entry) -> str:
    return "\t" * (len(entry) - 1) + entry[-1]


def read(listing: Path) -> Iterator[Entry]:
    entry: Entry = ()
    for line in listing.read_text(encoding="utf-8").splitlines():
        text = line.lstrip("\t")
        if text and not text.startswith("// "):
            entry = (*entry[: len(line) - len(text)], text)
            yield entry


def check(listing: Path, current: set[Entry]) -> None:
    released = set(read(listing))
    gone = released - current
    # What was nested in a missing line is missing too, and needs no message.
    for entry in sorted(entry for entry in gone if entry[:-1] not in gone):
        print("gone:", " / ".join(entry))
        added = [other[-1] for other in current - released if other[:-1] == entry[:-1]]
        for similar in get_close_matches(entry[-1], added, n=1, cutoff=0.8):
            print(" now:", " / ".join([*entry[:-1], similar]))
    if gone:
        sys.exit(
            f"error: {len(gone)} of the {len(released)} lines of the released API are gone\n"
            f"help: restore them; if every caller still works, or they were unsound, edit {listing} and say why there"
        )
    print(f"All {len(released)} lines of the released API are there, and {len(current - released)} new ones.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", type=Path, metavar="LISTING", help="fail if a line of this listing is gone")
    listing = parser.parse_args().check
    current = with_parents(workspace())
    if listing:
        check(listing, current)
    else:
        print("\n".join(map(indented, sorted(current))))


if __name__ == "__main__":
    main()
