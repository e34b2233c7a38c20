"""This checkout: its files, its builds, and the packages that it needs."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tooling.process import run

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
ONE_THREAD = {"RAYON_NUM_THREADS": "1"}
PLUGIN_POSITIONS = ["last", "peephole", "scalar-late", "vectorizer-start"]


@cache
def setup(*packages: str) -> None:
    """Installs what the build needs, and these Debian packages."""
    run([ROOT / "scripts/setup", *packages])


def cargo(command: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> str:
    setup()
    return run(["cargo", command, "--quiet", "--locked", *arguments], cwd=ROOT, env=env).stdout


@cache
def peepsmith() -> Path:
    """The binary that PEEPSMITH names, or else a fresh release build."""
    if named := os.environ.get("PEEPSMITH"):
        return Path(named).resolve()
    cargo("build", "--release")
    return TARGET / "release/peepsmith"


def plugin() -> Path:
    """The pass plugin that was built with the binary."""
    return peepsmith().with_name("libpeepsmith_plugin.so")
