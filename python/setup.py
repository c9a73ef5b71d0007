"""Gives the package the project's version. All else is in pyproject.toml."""

import re
from pathlib import Path

from setuptools import setup  # type: ignore[import-untyped]

configure = (Path(__file__).resolve().parent.parent / "configure.ac").read_text()
setup(version=re.findall(r"^AC_INIT\(\[ccl\], \[(.+?)\]", configure, re.MULTILINE)[0])
