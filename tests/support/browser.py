"""Lays a page out in headless Chromium, which can reach no host."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


def measure(page, widths, function, folder):
    """What a JavaScript function of the document returns, at each width."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("needs chromium on PATH")
    # The page allows no script, and a headless window cannot be as narrow as a phone.
    frame = '<iframe width="{}" height="9000" srcdoc="{}"></iframe>'
    frames = "".join(frame.format(width, html.escape(page)) for width in widths)
    script = f"""onload = () => document.body.textContent = JSON.stringify(
        [...document.querySelectorAll("iframe")].map(one => ({function})(one.contentDocument)))"""
    harness = folder / "harness.html"
    harness.write_text(f'<meta charset="utf-8"><script>{script}</script>{frames}', "utf-8")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={folder / 'profile'}"
    command = [browser, *_FLAGS, *as_root, profile, "--dump-dom", harness.as_uri()]
    dumped = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=True)
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dumped.stdout, re.S)[1]))
