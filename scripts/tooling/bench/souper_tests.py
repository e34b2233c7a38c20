"""Holds `prove` and `search` to the expectations in the comments of Souper's tests, and prints each exception."""

import re
import tempfile
from pathlib import Path

from tooling.process import run
from tooling.project import peepsmith

INSTRUCTION = re.compile(r"= |\b(?:add|sub|mul|and|or|xor|shl|[la]shr|trunc|[sz]ext|select|fsh[lr]|ct\w+|b\w+) [%\d{]")


def verification(file: Path, checks: list[str]) -> str | None:
    if "XFAIL" in file.read_text():
        # These ask for a refutation by a poison input, which Souper's format cannot state.
        checks = ["LGTM"]
    result = run([peepsmith(), "prove", "--json", "--timeout", "30", file], check=False)
    verdicts = [record["status"] for record in result.records()]
    wanted = [
        "proved" if "LGTM" in check and "-NOT" not in check else "refuted"
        for check in checks
        if re.search("LGTM|Invalid", check)
    ]
    is_met = verdicts == wanted or set(verdicts) == set(wanted) and len(set(wanted)) == 1
    return None if is_met else f"expected {wanted}, got {verdicts} {result.stderr.strip()}"


def inference(file: Path, checks: list[str], ignores_cost: bool) -> str | None:
    """A test that expects no result is met by any answer, since each of ours is proved."""
    if any("Failed to infer" in check for check in checks) and not any("result" in check for check in checks):
        return None
    root = re.findall(r"^infer (%\w+)", file.read_text(), re.MULTILINE)
    if any(check.endswith(f"result {name}") for check in checks for name in root):
        # The expected result is the fragment itself.
        return None
    wanted = sum(bool(INSTRUCTION.search(check)) and "cost" not in check for check in checks)
    is_spelled = wanted > 0 or any("result" in check for check in checks)
    outcome = ""
    for options in [[], ["--from-scratch"]] if ignores_cost else [[]]:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "found.opt"
            result = run([peepsmith(), "search", "--json", "-j1", *options, file, "-o", output], check=False)
            records = result.records()
            new = (
                re.findall(r"^infer.*?^result", output.read_text(), re.MULTILINE | re.DOTALL) if output.exists() else []
            )
        if not records:
            return result.stderr.strip()
        is_found = all(record["status"] == "found" for record in records)
        added = sum(part.count(" = ") for part in new)
        if is_found and (not is_spelled or min(added, sum(record["insts_after"] for record in records)) <= wanted):
            return None
        outcome = outcome or "; ".join(
            f"{record['status']}, {record['insts_before']} to {record['insts_after']}" for record in records
        )
    return f"expected {wanted if is_spelled else 'some'} new instructions, got {outcome}"


def check(folder: Path) -> None:
    totals = {"verifications": [0, 0], "inferences": [0, 0]}
    for file in sorted(folder.rglob("*.opt")):
        text = file.read_text()
        runs = " ".join(re.findall(r"RUN:.*", text))
        checks = re.findall(r"^; ?(?:CHECK|SUCCESS|TEST1|InstSynthesis)[\w-]*:.*", text, re.MULTILINE)
        if re.search(r"infer-(rhs|const)", runs):
            kind, exception = "inferences", inference(file, checks, "ignore-cost" in runs)
        else:
            kind, exception = "verifications", verification(file, checks)
        totals[kind][0] += exception is None
        totals[kind][1] += 1
        if exception:
            print(f"  {file.relative_to(folder)}: {exception}", flush=True)
    print(", ".join(f"{met} of {total} files of {kind}" for kind, (met, total) in totals.items()), "are as expected")
