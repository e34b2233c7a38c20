#!/usr/bin/env python3
"""Makes a learned database fit to ship. scripts/regenerate-rules calls it.

A rule that needs facts about values costs an analysis wherever its pattern matches, and one that was met once is
mostly an accident of that place. Such rules go, unless they come from the samples or are about a single operation.
Occurrences in scripts/expressions.py go too, since it is no program.
"""

import argparse
import re
import sqlite3
from contextlib import closing
from pathlib import Path

SYNTHETIC = "expressions"
# How often a rule that needs facts must occur, if it removes an instruction and if it only makes one cheaper.
MIN_OCCURRENCES = {True: 2, False: 5}


def needs_facts(rule: str) -> bool:
    conditions = rule.partition(" if ")[2].partition(" for ")[0]
    return bool(re.search(r"\b([txyzp]\d*|demanded)\b", re.sub(r"\b(width|noundef)\(\w+\)", "", conditions)))


def prune(db: sqlite3.Connection) -> int:
    sites = "SELECT occurrences.rule FROM occurrences JOIN places ON places.id = place WHERE places.program = ?"
    basic = db.execute(f"SELECT id FROM rules WHERE insts_before = 1 AND id IN ({sites})", [SYNTHETIC]).fetchall()
    kept = {*basic, *db.execute(sites, ["samples"])}
    db.execute("DELETE FROM occurrences WHERE place IN (SELECT id FROM places WHERE program = ?)", [SYNTHETIC])
    db.execute(
        "UPDATE rules SET occurrences = (SELECT count(*) FROM occurrences WHERE occurrences.rule = rules.id), "
        "program = (SELECT places.program FROM occurrences JOIN places ON places.id = place "
        "WHERE occurrences.rule = rules.id GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1)"
    )
    rules = db.execute("SELECT id, rule, occurrences, insts_after < insts_before FROM rules WHERE kind = 'ir'")
    rare = {(id_,) for id_, rule, count, shortens in rules if needs_facts(rule) and count < MIN_OCCURRENCES[shortens]}
    db.executemany("DELETE FROM rules WHERE id = ?", rare - kept)
    db.executemany("DELETE FROM occurrences WHERE rule = ?", rare - kept)
    return len(rare - kept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="it is changed in place")
    with closing(sqlite3.connect(f"{parser.parse_args().database.resolve().as_uri()}?mode=rw", uri=True)) as db, db:
        print(f"dropped {prune(db)} rare rules that need facts")


if __name__ == "__main__":
    main()
