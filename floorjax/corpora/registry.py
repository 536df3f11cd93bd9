"""The corpora that `prepare` reads. A new one needs its file, with a RECIPE, and one line here."""

import importlib
from typing import TYPE_CHECKING

from floorjax.base.errors import FloorjaxError, listed

if TYPE_CHECKING:  # `--help` lists the names without loading any reader
    from floorjax.corpora.recipe import Facts, Recipe

CORPORA = {
    "ami": "floorjax.corpora.ami",
    "easycom": "floorjax.corpora.easycom",
    "ego4d": "floorjax.corpora.ego4d",
    "rttm": "floorjax.corpora.rttm",
    "elan": "floorjax.corpora.elan",
    "textgrid": "floorjax.corpora.textgrid",
    "table": "floorjax.corpora.table",
    "egospeak": "floorjax.corpora.egospeak",
    "simulated": "floorjax.corpora.simulator",
}


def recipe_of(corpus: str) -> "Recipe":
    """The recipe of a registered corpus."""
    if corpus not in CORPORA:
        raise FloorjaxError(f"there is no corpus {corpus!r}, only {listed(CORPORA, 20)}")
    return importlib.import_module(CORPORA[corpus]).RECIPE


def facts_of(corpus: str) -> "Facts":
    """The facts on the corpus that a dataset or a run names. One that was made in Python has the default ones."""
    from floorjax.corpora.recipe import Facts

    return recipe_of(corpus).facts if corpus in CORPORA else Facts()
