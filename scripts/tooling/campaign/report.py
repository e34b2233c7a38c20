"""The HTML report in a real browser."""

import re
from argparse import Namespace
from pathlib import Path

from tooling.process import require, run
from tooling.project import ROOT, TARGET, peepsmith, setup


def browser(args: Namespace) -> None:
    """Chromium works the controls of the report on the samples, and leaves a screenshot in target/report.png."""
    setup("chromium")
    for source in (ROOT / "corpus/samples").glob("*.c"):
        bitcode = args.scratch / f"{source.stem}.bc"
        run(["clang-22", "-O1", "-g", "-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", source, "-o", bitcode])
        run(["opt-22", "-passes=sroa", bitcode, "-o", bitcode])
    page = args.scratch / "report.html"
    run([peepsmith(), "report", args.scratch, "--db", args.db, "--output", page])
    chromium = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    run([*chromium, "--window-size=1200,1600", f"--screenshot={TARGET / 'report.png'}", page.as_uri()])
    test = Path(__file__).with_name("browser.js").read_text()
    page.write_text(page.read_text().replace("</body>", f"<script>{test}</script></body>"))
    results = re.findall(r"<title>(.*?)</title>", run([*chromium, "--dump-dom", page.as_uri()]).stdout)[0]
    print(results)
    require("true" in results and "false" not in results, "a control of the report does not work")
