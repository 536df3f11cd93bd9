"""A user's choice of names, models, columns and cases for a paper."""

from collections.abc import Sequence

from pydantic import Field

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import Settings
from floorjax.report.paper.source import MAIN, Column, PaperTable, Row, Source

MAX_NAME = 60
CASES_IN_A_STRIP = 3
NAMES = {
    "g": "G",
    "g_a": "G+A",
    "pooled_vision": "Pooled vision",
    "temporal_control": "Temporal control",
    "speech_only_set": "Speech-only set",
    "wearer_set": "WearerSet",
    "wearer_set_plain": "Set, no aux. loss",
    "wearer_set_speaker": "Set, speaker loss",
    "lstr-mce": "Multi-label CE",
    "independent-bce": "Independent BCE",
    "four-state-ce": "Four-state CE",
    "miniroada": "MiniROADA",
    "floorjax": "GRU",
    "dense-readout": "Dense readout",
    "aggregate-visible": "Event readout",
    "aggregate-visible-address-control": "Addressee control",
    "aggregate-visible-addressee": "Addressee given",
    "transformer": "Transformer",
    "silence_rule": "Silence rule",
    "random": "Random",
}


class Style(Settings):
    """What is left empty keeps its default."""

    names: dict[str, str] = Field(default_factory=dict)  # by a model's ID or a column's key
    models: Sequence[str] = ()
    columns: Sequence[str] = ()  # keys of the main table, or TABLE.KEY
    cases: Sequence[str] = ()

    def name(self, model: str) -> str:
        """A model's readable name."""
        return self.names.get(model) or NAMES.get(model) or model.replace("_", " ")

    def heading(self, table: PaperTable, column: Column) -> str:
        """A column's heading."""
        return self.names.get(_path(table, column)) or column.heading

    def chosen(self, models: Sequence[str]) -> list[str]:
        """Those of these models that the user chose, in their order; or all."""
        return [model for model in self.models if model in models] or list(models)

    def rows_of(self, table: PaperTable) -> list[Row]:
        """The rows to show."""
        if not (by_model := {row.label: row for row in table.rows if row.model}):
            return list(table.rows)
        return [by_model[model] for model in self.chosen(list(by_model))]

    def columns_of(self, table: PaperTable) -> list[Column]:
        """The columns to show."""
        by_path = {_path(table, column): column for column in table.columns}
        by_model = {column.key: column for column in table.columns if column.model}
        chosen = [by_path[path] for path in self.columns if path in by_path]
        chosen = chosen or [by_model[model] for model in self.models if model in by_model]
        return chosen or [column for column in table.columns if column.shown]

    def check(self, source: Source) -> None:
        """Refuses a choice of something that the source lacks."""
        offered = choices(source)
        offered["model or column"] = [*offered["model"], *offered["column"]]
        for kind, chosen in zip(offered, (self.models, self.columns, self.cases, self.names), strict=True):
            if unknown := [each for each in chosen if each not in offered[kind]]:
                raise FloorjaxError(f"there is no {kind} {unknown[0]!r} here, only {listed(offered[kind], 60)}")
        if len(self.cases) > CASES_IN_A_STRIP:
            raise FloorjaxError(f"a strip has room for {CASES_IN_A_STRIP} cases")
        if long := [name for name in self.names.values() if len(name) > MAX_NAME]:
            raise FloorjaxError(f"the name {long[0]:.{MAX_NAME}}... is longer than the limit of {MAX_NAME} characters")


def choices(source: Source) -> dict[str, list[str]]:
    """What each model, column and case is called when it is chosen or renamed."""
    return {
        "model": list(source.models),
        "column": [_path(table, column) for table in source.tables for column in table.columns],
        "case": list(source.strip.cases if source.strip else ()),
    }


def _path(table: PaperTable, column: Column) -> str:
    return column.key if table.name == MAIN else f"{table.name}.{column.key}"
