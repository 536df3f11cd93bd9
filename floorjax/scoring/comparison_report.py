"""Writes all that a comparison of models gives, be it a study or a few folders side by side."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from floorjax.base.tables import Finding
from floorjax.evaluation.caveats import Caveats, recall_remarks, status_of
from floorjax.evaluation.comparison import Comparison
from floorjax.report import figures, scores
from floorjax.report.comparison import Pair, detail_parts, overview_parts, usual_summary
from floorjax.report.document import Figure, Part, as_text, write_report
from floorjax.report.long_tables import long_tables_of, write_long_tables
from floorjax.report.paper.collect import usual_source
from floorjax.report.paper.figures import report_forest
from floorjax.report.paper.folder import PAPER, write_paper
from floorjax.report.paper.source import Forest, PaperTable, Source
from floorjax.report.summary import write_summary
from floorjax.store.predictions import Forecast

STATISTICS = 2  # in a summary; those of the first release, whose intervals and verdict differ, have no such field


class Analysis(NamedTuple):
    """What one kind of study adds to the usual report."""

    summary: Mapping[str, Any] = {}
    finding: Finding | None = None  # opens the report
    leading: Sequence[Part] = ()  # printed, and shown at once
    details: Sequence[Part] = ()
    remarks: Sequence[str] = ()
    baselines: Sequence[str] = ()  # models that it has added to the comparison, to be shown beside the variants
    dense_only: bool = False  # the usual tables and figures, which are about events, are left out
    paper_tables: Sequence[PaperTable] = ()
    forest: Forest | None = None  # in place of the usual one


@dataclasses.dataclass(frozen=True)
class ComparisonReport:
    """The report of the models in `seeds`. Each pair's second model is subtracted from its first."""

    title: str
    comparison: Comparison
    seeds: Mapping[str, Sequence[int | None]]
    pairs: Sequence[Pair]
    focus: str  # the model that the report is about
    focus_forecasts: Mapping[str, Forecast]  # of its first seed
    analysis: Analysis
    key: Sequence[Part] = ()  # says what the models are
    links: Mapping[str, Path] = dataclasses.field(default_factory=dict)

    def qualified(self, caveats: Caveats) -> Caveats:
        """The caveats, with those of the analysis, the intervals and the frozen thresholds."""
        remarks = [*caveats.remarks, *self.analysis.remarks]
        if not self.analysis.dense_only:
            compared = list(dict.fromkeys(name for pair in self.pairs for name in pair))
            remarks += self.comparison.remarks(compared) if compared else []
            remarks += recall_remarks(self.comparison.metrics(self.seeds))
        return dataclasses.replace(caveats, remarks=remarks)

    def write(self, out: Path, caveats: Caveats) -> str:
        """Writes the summary, the long tables, the page and paper/, and returns the headlines as text."""
        comparison, names, analysis, sentences = self.comparison, list(self.seeds), self.analysis, caveats.sentences()
        usual = usual_summary(comparison, names, self.pairs) | {"statistics": STATISTICS}
        write_summary(out, {**caveats.header(), **usual, **analysis.summary})
        write_long_tables(out, long_tables_of(comparison, self.seeds, status_of(sentences)))
        write_paper(out, source := self._source(sentences))

        links, findings = (
            {**self.links, "Tables for a paper": out / PAPER},
            [analysis.finding] if analysis.finding else [],
        )
        if analysis.dense_only:
            printed = [*analysis.leading, *findings]
            write_report(out, self.title, sentences, [*findings, *analysis.leading, *self.key], analysis.details, links)
        else:
            basis = scores.basis_lines(comparison.metrics(name for name in names if name not in analysis.baselines))
            opening = analysis.finding or Finding("What this rests on", [])
            opening = Finding(opening.title, [*opening.lines, *basis])
            headline, *overview = overview_parts(comparison, names)
            printed = [headline, opening, *analysis.leading]
            shown = [
                opening,
                *report_forest(source),
                *self.key,
                self._timeline(),
                headline,
                *analysis.leading,
                *overview,
            ]
            details = detail_parts(comparison, names, self.pairs, analysis.details)
            folded = [part for part in details if part.title not in {each.title for each in shown}]
            write_report(out, self.title, sentences, shown, folded, links)
        return "\n\n".join([as_text(printed), "\n".join(sentences)])

    def _source(self, sentences: Sequence[str]) -> Source:
        names, own = list(self.seeds), self.analysis
        if own.dense_only:
            oracles = sorted(self.comparison.oracles)
            return Source(title=self.title, caveats=sentences, models=names, oracles=oracles, tables=own.paper_tables)
        usual = usual_source(self.comparison, self.title, sentences, names, self.pairs, self.focus)
        tables = [*usual.tables, *own.paper_tables]
        return usual.model_copy(update={"tables": tables, "forest": own.forest or usual.forest})

    def _timeline(self) -> Figure:
        comparison, metrics = self.comparison, self.comparison.models[self.focus][0].metrics
        return figures.timeline(comparison.truth, self.focus_forecasts, metrics, comparison.shown(self.focus))
