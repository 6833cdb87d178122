"""Compares this package with CuTe's Python DSL on fresh random programs. It needs `nvidia-cutlass-dsl`, but no GPU.

It prints each program whose answers differ, and a table. The exit code is 1 if any do.
"""

import argparse
import collections
import json
import multiprocessing
import os
import random
import sys
import warnings
from pathlib import Path

from dsl_cases import FAMILIES, Programs, answer, names

import cute_layouts

OUTCOMES = ["same", "different", "only we refuse", "only the DSL refuses", "both refuse"]


def answer_in_dsl(family, programs, connection):
    """Sends the answer to each program, or `None` for a refusal."""
    os.environ["CUTE_DSL_ARCH"] = "sm_100a" if "tcgen05" in family else "sm_90a"
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    warnings.simplefilter("ignore")
    import cutlass
    import cutlass.utils.blockscaled_layout
    from cutlass import cute

    def send_all():
        scope = names(cute, cutlass)
        for program in programs:
            # Some programs abort the DSL's compiler, so each has a process of its own.
            child = os.fork()
            if child == 0:
                try:
                    found = answer(program, scope)
                    # The DSL prints `x:x` for a layout that it could not compute.
                    connection.send(None if "x:x" in found else found)
                    os._exit(0)
                finally:
                    os._exit(1)
            if os.waitpid(child, 0)[1] != 0:
                connection.send(None)
        # Tracing has given every answer, and nothing is left to compile.
        os._exit(0)

    @cute.jit
    def trace():
        send_all()

    trace()


def dsl_answers(family, programs):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=answer_in_dsl, args=(family, programs, theirs))
    process.start()
    theirs.close()
    answers = [ours.recv() for _ in programs]
    process.join()
    return answers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES, help=f"of {', '.join(FAMILIES)}")
    parser.add_argument("--count", type=int, default=200, help="the programs of each family")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--refusals", action="store_true", help="also print the programs that only we refuse")
    parser.add_argument("--save", type=Path, help="write the programs with the same answers, for test_dsl_answers.py")
    arguments = parser.parse_args()

    scope = names(cute_layouts, cute_layouts)
    counts, agreed = collections.Counter(), {}
    for family in arguments.families:
        draw = getattr(Programs(f"{arguments.seed} {family}"), f"of_{family}")
        programs = [draw() for _ in range(arguments.count)]
        for program, expected in zip(programs, dsl_answers(family, programs), strict=True):
            try:
                found = answer(program, scope)
                outcome = "only the DSL refuses" if expected is None else "same" if found == expected else "different"
            except cute_layouts.LayoutError as error:
                found = error
                outcome = "both refuse" if expected is None else "only we refuse"
            counts[family, outcome] += 1
            if outcome == "same":
                agreed[program] = expected
            elif outcome == "different" or (outcome == "only we refuse" and arguments.refusals):
                print(f"{outcome}: {program}\n  DSL:  {expected}\n  ours: {found}")

    print(f"\n| Seed {arguments.seed} | {' | '.join(OUTCOMES)} |\n{'|---' * (1 + len(OUTCOMES))}|")
    for family in arguments.families:
        print(f"| {family} | {' | '.join(str(counts[family, outcome]) for outcome in OUTCOMES)} |")
    totals = [sum(counts[family, outcome] for family in arguments.families) for outcome in OUTCOMES]
    print(f"| all | {' | '.join(map(str, totals))} |")
    if arguments.save:
        arguments.save.write_text(json.dumps(agreed, indent=0) + "\n")
    sys.exit(any(counts[family, "different"] for family in arguments.families))


if __name__ == "__main__":
    main()
