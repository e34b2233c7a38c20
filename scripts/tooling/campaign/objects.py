"""Compares what the linker sees of peepsmith's objects with what it sees of llc's: sections, groups and symbols.

Code differs, and so may its size, the constants that it reads, the functions that it calls and those that are inlined
away. llc also marks constants as mergeable and sorts code by how hot it is, which changes no result.
"""

import json
import re
import tempfile
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tooling.corpus import llc
from tooling.process import require, run
from tooling.project import ROOT, peepsmith

CASES = ROOT / "tests/cases/compile/linking"
# Each C and C++ case is compiled with each of these. A quick run takes the first alone.
OPTIONS = [
    "-O2",
    "-O0 -fcommon",
    "-O1 -g -fvisibility=hidden -fcf-protection -frecord-command-line",
    "-Os -fkeep-static-consts -fkeep-persistent-storage-variables",
    "-O2 -fsanitize=address",
    "-O2 -fsanitize=undefined",
    "-O2 -fsanitize=thread",
    "-O2 -fsanitize-coverage=trace-pc-guard,pc-table",
    "-O2 -fprofile-generate",
    "-O1 -fprofile-instr-generate -fcoverage-mapping",
    "-O2 -fembed-bitcode=all",
    "-O2 -flto -ffat-lto-objects",
]
REFUSED = "which `compile` does not support"

# Advice that llc puts in a section's name.
ADVICE = re.compile(r"(?<=^\.text)\.(hot|unlikely)(\.$)?|(?<=^\.rodata)\.(str\d+\.\d+|cst\d+)")
MERGING = {"SHF_MERGE", "SHF_STRINGS"}
# Sections that are compared only by way of the symbols in them, or not at all.
ORDINARY = re.compile(r"\.(text|rodata|data|bss|tdata|tbss)\b|\.(debug_|rela\.|eh_frame|comment|llvm_addrsig)")
TABLES = {"SHT_NULL", "SHT_GROUP", "SHT_RELA", "SHT_SYMTAB", "SHT_STRTAB"}


def keep_groups(pairs: list[tuple[str, Any]]) -> object:
    """llvm-readobj lists the groups as one object in which a key repeats."""
    return [value for _, value in pairs] if pairs and pairs[0][0] == "Group" else dict(pairs)


class Summary:
    """What one object tells the linker, as text that can be compared."""

    def __init__(self, path: Path) -> None:
        options = ["--elf-output-style=JSON", "--sections", "--symbols", "--section-groups"]
        [file] = json.loads(run(["llvm-readobj-22", *options, path]).stdout, object_pairs_hook=keep_groups)
        self.headers = {entry["Section"]["Index"]: entry["Section"] for entry in file["Sections"]}
        self.groups = {
            member["Index"]: f"{group['Type']['Name']} group {group['Signature']}"
            for group in file["Groups"]
            for member in group["GroupSections"]
        }
        symbols = [entry["Symbol"] for entry in file["Symbols"]]
        named = [symbol for symbol in symbols if symbol["Type"]["Name"] not in ("Section", "File")]
        # A symbol that only names a group is compared as part of that group's sections.
        named = [symbol for symbol in named if symbol["Section"]["Name"] != ".group"]
        self.symbols = {symbol["Name"]["Name"]: self.symbol(symbol) for symbol in named}
        self.essential = {symbol["Name"]["Name"] for symbol in named if self.is_essential(symbol)}
        # The bytes in each kind of section that is not ordinary. Code, and text that is not loaded, count as one.
        self.sections: Counter[str] = Counter()
        for index, header in self.headers.items():
            if header["Type"]["Name"] not in TABLES and not ORDINARY.match(header["Name"]["Name"]):
                flags = {flag["Name"] for flag in header["Flags"]["Flags"]}
                self.sections[self.section(index)] += (
                    1 if "SHF_EXECINSTR" in flags or flags == MERGING else header["Size"]
                )

    def section(self, index: int) -> str:
        header = self.headers[index]
        flags = sorted({flag["Name"] for flag in header["Flags"]["Flags"]} - MERGING)
        words = [ADVICE.sub("", header["Name"]["Name"]), header["Type"]["Name"], *flags, self.groups.get(index, "")]
        return " ".join(words + ([f"after {self.section(header['Link'])}"] if "SHF_LINK_ORDER" in flags else []))

    def symbol(self, symbol: dict[str, Any]) -> str:
        kind, home = symbol["Type"]["Name"], symbol["Section"]
        words = [symbol["Binding"]["Name"], *(flag["Name"] for flag in symbol["Other"]["Flags"])]
        if home["Name"] == "Undefined":
            return " ".join([*words, "undefined"])
        size = f"{symbol['Size']} bytes" if kind in ("Object", "TLS") else ""
        return " ".join([*words, kind, size, "common" if home["Name"] == "Common" else self.section(home["Value"])])

    @staticmethod
    def is_essential(symbol: dict[str, Any]) -> bool:
        """Whether every object for the module must have this symbol."""
        home, is_local = symbol["Section"]["Name"], symbol["Binding"]["Name"] == "Local"
        is_label = symbol["Type"]["Name"] == "None" or re.search(r"^\.L|^$", symbol["Name"]["Name"])
        return home != "Undefined" and not (is_local and (is_label or ADVICE.sub("", home) == ".text"))


def differences(ours: Summary, theirs: Summary) -> list[str]:
    # llc gives a private definition no symbol, so ours may have more local ones.
    exported = {name for name in ours.essential if not ours.symbols[name].startswith("Local")}
    names = theirs.essential | exported | (ours.essential & theirs.symbols.keys())
    names |= {name for name, text in theirs.symbols.items() if text.endswith("undefined") and name in ours.symbols}
    pairs: list[tuple[str, object, object]] = [(it, ours.symbols.get(it), theirs.symbols.get(it)) for it in names]
    pairs += [(it, ours.sections.get(it), theirs.sections.get(it)) for it in {*ours.sections, *theirs.sections}]
    return sorted(f"{what}: {got}, where llc has {expected}" for what, got, expected in pairs if got != expected)


def compare(case: Path, option: str) -> str:
    """Compiles a case directly and by way of assembly text, and gives the verdict. It prints what is not agreed."""
    with tempfile.TemporaryDirectory() as scratch:
        module, text, direct, assembled, reference = (Path(scratch, it) for it in ["m.bc", "m.s", "a.o", "b.o", "c.o"])
        flags = ["-w", "-fPIC", "-fno-exceptions", *option.split()]
        run(["clang-22", *flags, "-c", "-emit-llvm", case, "-o", module])
        result = run([peepsmith(), "compile", module, "-o", direct], check=False)
        if result.status != 0:
            print(f"{case.name} {option}: {result.stderr}", end="", flush=True)
            return "refused" if REFUSED in result.stderr else "differ"
        run([peepsmith(), "compile", module, "--emit", "asm", "-o", text])
        run(["as", text, "-o", assembled])
        run(llc(module, reference))
        expected = Summary(reference)
        ways = {"object": direct, "assembly": assembled}
        found = [f"{way}: {line}" for way, path in ways.items() for line in differences(Summary(path), expected)]
    for line in found:
        print(f"{case.name} {option}, {line}", flush=True)
    return "differ" if found else "agreed"


def objects(args: Namespace) -> None:
    """The sections, groups and symbols of compile's objects, against llc's, on chosen cases under many options."""
    peepsmith()  # It is built once, before the threads ask for it.
    cases = sorted(CASES.iterdir())
    trials = [
        (case, option) for case in cases for option in OPTIONS[: 1 if args.quick else None] if case.suffix != ".ll"
    ]
    trials += [(case, "-Xclang -disable-llvm-passes") for case in cases if case.suffix == ".ll"]
    with ThreadPoolExecutor(args.jobs) as pool:
        tally = Counter(pool.map(lambda trial: compare(*trial), trials))
    print(f"{tally['agreed']} agreed, {tally['refused']} refused, {tally['differ']} differ")
    require(not tally["differ"], "some objects differ from llc's")
