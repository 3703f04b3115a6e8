"""A real browser, with no way to any host."""

import html
import os
import re
import shutil
import subprocess

from tests.support.needs import lacking

_QUIET = ("quic", "gpu", "background-networking", "component-update", "sync")


def rendered(url, folder):
    """The text that the page shows once its scripts have run."""
    # Chrome first: Ubuntu lets it have a sandbox, which it denies to a Chromium that was unpacked by hand.
    browser = shutil.which("google-chrome") or shutil.which("chromium") or lacking("no chromium on PATH")
    options = [
        "--headless",
        "--no-first-run",
        *(f"--disable-{name}" for name in _QUIET),
        f"--user-data-dir={folder}/browser",
    ]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", "--virtual-time-budget=20000", "--window-size=1400,1200"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.run(
        [browser, *options, "--dump-dom", url], capture_output=True, text=True, check=True, timeout=120
    ).stdout
    return html.unescape(re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", dom))
