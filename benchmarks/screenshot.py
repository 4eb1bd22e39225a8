"""Makes the README's picture: the top of a real report, as Chromium draws it.

    python benchmarks/screenshot.py [--page FILE] [--height PIXELS]

By default it trains `concept` through `cartpole-drift`, without labels. `--page` takes a page that exists.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from lifelong import Life

PICTURE = Path(__file__).parent.parent / "docs" / "figures" / "report.png"
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--page", type=Path)
    parser.add_argument("--height", type=int, default=1380)
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("This needs `chromium` on PATH.")
    with TemporaryDirectory() as folder:
        page, shot = options.page or Path(folder, "report.html"), Path(folder, "shot.png")
        if options.page is None:
            life = Life(Path(folder, "life.db"))
            life.train("cartpole-drift", labels=False, references=True)
            life.report(page)
        window = [f"--window-size=1120,{options.height}", f"--user-data-dir={folder}/profile", f"--screenshot={shot}"]
        subprocess.run([chromium, *FLAGS, *window, page.resolve().as_uri()], check=True, capture_output=True)
        with Image.open(shot) as image:
            image.convert("RGB").quantize(dither=Image.Dither.NONE).save(PICTURE, optimize=True)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
