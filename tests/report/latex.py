"""Compiles a paper/ folder in a two-column page."""

import re
import shutil
import subprocess

import pytest

PAGE = r"""\documentclass[twocolumn]{article}
\usepackage[textwidth=178mm,textheight=229mm,columnsep=6mm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}
Text. %s
\end{document}
"""


def problems(paper, folder):
    """LaTeX's errors, and whatever does not fit."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    inputs = [rf"\input{{{path}}}" for path in sorted(paper.glob("*.tex"))]
    assert inputs
    (folder / "page.tex").write_text(PAGE % "\n".join(inputs))
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "page.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace").stdout
    return re.findall(r"^!.*|Overfull.*|Float too large.*|Label .* multiply defined", log, re.MULTILINE)
