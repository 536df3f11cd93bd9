"""A study's report: the usual comparison, its own analysis, and a key to its variants."""

import shutil
from collections.abc import Callable
from pathlib import Path

from floorjax.base.progress import note
from floorjax.base.reading import read_json
from floorjax.base.tables import Cell, Table
from floorjax.base.writing import atomic_folder, write_text
from floorjax.report.comparison import model_summary, write_comparison_csv
from floorjax.report.paper.style import Style
from floorjax.report.scores import headline_table
from floorjax.report.summary import SUMMARY, write_summary
from floorjax.scoring.comparison_report import Analysis, ComparisonReport
from floorjax.studies import egospeak, floor_diagnostics, loss_structure, sensor_noise
from floorjax.studies.missing_modalities import analysis as missing_modalities
from floorjax.studies.person_set import analysis as person_set
from floorjax.studies.results import Results

ANALYSES: dict[str, Callable[[Results], Analysis]] = {
    "plain": lambda results: Analysis(),
    "person_set": person_set.analyse,
    "loss_structure": loss_structure.analyse,
    "floor_diagnostics": floor_diagnostics.analyse,
    "egospeak": egospeak.analyse,
    "missing_modalities": missing_modalities.analyse,
    "sensor_noise": sensor_noise.analyse,
}
HEADLINES = "headlines.txt"  # written last, so it also says that the report is up to date
AUDIT = "audit"
_RELEASED_REPORT = "report-0.1.0"
_REPORT_FILES = (HEADLINES, SUMMARY, "report.html", "*.csv", "tables", "figures", "models")
_TAUGHT = {
    "speaker": "who speaks",
    "addressee": "whom each addresses",
    "wearer_addressed": "if the wearer is addressed",
}


def write_study_report(results: Results, out: Path) -> str:
    """Analyses the results, writes the report and returns its headlines."""
    comparison, variants, config = results.comparison, results.variants, results.config
    analysis = ANALYSES[config.analysis](results)
    details = list(analysis.details)
    if len(config.seeds) > 1 and not analysis.dense_only:
        details.append(headline_table(results.each_run(), "each_run", "Each run"))
    summary = {"study": config.analysis, "seeds": config.seeds, **analysis.summary}
    focus = next(
        x for x in (results.study.record.headline, *(name for name, _ in results.pairs), *variants) if x in variants
    )
    report = ComparisonReport(
        title=f"{config.analysis} study on {results.caveats(variants).scope}",
        comparison=comparison,
        seeds={x: config.seeds if x != egospeak.SILENCE else [None] for x in (*variants, *analysis.baselines)},
        pairs=results.pairs,
        focus=focus,
        focus_forecasts=results.forecasts(focus, config.seeds[0]),
        analysis=analysis._replace(summary=summary, details=details),
        key=[_key(results)],
        links={"Event audit": results.study.folder / AUDIT / "report.html"},
    )
    for variant in variants:
        by_seed = dict(zip(config.seeds, (scored.metrics for scored in comparison.models[variant]), strict=True))
        own = {"name": variant, **model_summary(comparison, variant), "by_seed": by_seed}
        write_summary(out / "models" / variant, {**report.qualified(results.caveats([variant])).header(), **own})
    caveats = report.qualified(results.caveats(variants))
    write_comparison_csv(out / f"comparison_{'test' if results.access else 'dev'}.csv", comparison, variants, caveats)
    write_text(out / HEADLINES, headlines := report.write(out, caveats))
    return headlines


def set_aside_released_report(out: Path, also_of_test: bool = False) -> None:
    """Keeps a copy of a report that the first release wrote, and marks it as out of date.

    One on test stays unless `also_of_test`, since only a new look could replace it.
    """
    summary = read_json(out / SUMMARY) if (out / SUMMARY).exists() else {"statistics": None}
    if "statistics" in summary or (summary["lock"] and not also_of_test):
        return
    if not (out / _RELEASED_REPORT).exists():
        with atomic_folder(out / _RELEASED_REPORT) as scratch:
            for path in (path for pattern in _REPORT_FILES for path in out.glob(pattern)):
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, scratch / path.name)
        note(f"{out}: the intervals and the verdict have changed since its report, which is kept in {_RELEASED_REPORT}")
    (out / HEADLINES).unlink(missing_ok=True)


def _key(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for variant in results.variants:
        run = results.run(variant)
        model, weights = run.config.model, run.config.loss.plain()
        reads = [role if role == name else f"{role} ({name})" for role, name in model.inputs.by_role().items()]
        reads += ["of tracks only speaking"] if model.track_features == 1 else []
        taught = [meaning for loss, meaning in _TAUGHT.items() if weights[loss]]
        described: list[Cell] = [", ".join(reads), model.branch, ", ".join(taught), run.result.trainable_parameters]
        rows.append([Style().name(variant), results.comparison.shown(variant), *described])
    return Table("models", "The models", ["name", "ID", "reads", "branch", "also taught", "trainable parameters"], rows)
