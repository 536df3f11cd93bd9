"""Runs a study from its config to its report, and tests a frozen one."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_file
from floorjax.base.locks import lock_output_dir
from floorjax.base.progress import note
from floorjax.base.settings import differences
from floorjax.base.writing import write_stored, write_text
from floorjax.evaluation.event_scores import event_scores
from floorjax.evaluation.operating import HEADLINE, RECALLS, THIRD_PARTY, error_curve
from floorjax.evaluation.truth import Truth
from floorjax.report.comparison import model_summary, usual_parts, usual_summary, write_comparison_csv
from floorjax.report.document import as_text, status_of, write_report
from floorjax.report.long_tables import long_tables_of, write_long_tables
from floorjax.report.scores import headline_table
from floorjax.report.summary import write_summary
from floorjax.runs.run import Run
from floorjax.runs.train import Fold
from floorjax.scoring.audit import audit
from floorjax.store.ledger import record_test_access
from floorjax.store.lock import LOCK, verify_lock, write_lock
from floorjax.store.prepared import PreparedDataset
from floorjax.studies import egospeak, floor_diagnostics, loss_structure, sensor_noise
from floorjax.studies.config import CHOOSE_ON_DEV, StudyConfig, Variant
from floorjax.studies.folds import annotated, scored_in, study_folds
from floorjax.studies.missing_modalities import analysis as missing_modalities
from floorjax.studies.person_set import analysis as person_set
from floorjax.studies.results import Analysis, Results
from floorjax.studies.study import FORMAT, KIND, RECORD, Record, Study, pooled_forecasts, run_folder
from floorjax.studies.training import Plan, adopt_run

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
# These may change between calls in one folder, until it is frozen. Each run still refuses a config that is not its own.
_OPEN_FIELDS = {"variants", "stages", "comparisons", "only", "common_rows", "refit", "seeds", "headline", "bootstrap"}


def run_study(config: StudyConfig, data: PreparedDataset, out: Path) -> str:
    """Trains and scores whatever is missing, and returns the headlines as text."""
    given = Run(Path(config.run)) if config.run else None
    config = _around(config, given) if given else config.sized()
    if (out / RECORD).exists() and not given:
        config = _with_earlier_variants(config, Study(out))
    if (out / LOCK).exists():
        config = _as_frozen(config, Study(out))
    folds = [Fold([], scored=_required(config, data, "dev"))] if given else study_folds(config, data)
    plan = None if given else Plan(config, data, folds, out)
    job = {"kind": KIND, "data": data.fingerprint, **config.model_dump(mode="json", exclude=_OPEN_FIELDS)}
    job |= {"run": hash_file(given.locked_parts[0]) if given else None}
    may_change = [*_OPEN_FIELDS, "bootstrap.*"]
    locked = functools.partial(lock_output_dir, out, job, wait=True, schema=StudyConfig, may_change=may_change)
    with locked():
        if not (out / "audit" / "passed").exists():
            names = list(dict.fromkeys(name for fold in folds for name in (*fold.train, *scored_in(fold))))
            write_text(out / "audit" / "passed", f"{audit(data, names, out / 'audit', sheet=False)} events agree\n")
    if given:
        adopt_run(given, run_folder(out, config.variants[0].name, given.config.seed, None))
    study = plan.train() if plan else Study.of(out, config, [config.variants[0].name], folds)
    with locked():
        study = _recorded(out, study.record.model_copy(update={"headline": choose_headline(study, data)}))
        if not (out / HEADLINES).exists():
            access = None
            if config.score_on_test:
                access = record_test_access(
                    data, annotated(config, data, "test"), out, write_lock(out, study.locked_parts)
                )
            _report(Results(study, data, out, access), out)
        return (out / HEADLINES).read_text(encoding="utf-8")


def score_on_test(study: Study, data: PreparedDataset, out: Path) -> str:
    """Scores all of a frozen study's final models on test, as one look, and returns the headlines as text."""
    lock = verify_lock(study.folder, study.locked_parts)
    names = _required(study.config, data, "test")
    for run in (study.final_run(variant, seed) for variant in study.variants for seed in study.config.seeds):
        run.check_unseen(data, names)
        run.pipeline(data)  # data that cannot be scored must not cost a look
    with lock_output_dir(out, {"kind": "a study's test", "lock": lock, "data": data.fingerprint}):
        _report(Results(study, data, out, record_test_access(data, names, study.folder, lock)), out)
        return (out / HEADLINES).read_text(encoding="utf-8")


def _around(config: StudyConfig, run: Run) -> StudyConfig:
    """The study with a user's finished run as its only variant."""
    if config.analysis != "missing_modalities":
        raise FloorjaxError("--run is for missing_modalities; the other studies train their own variants")
    alone = {"base": run.config.plain(), "variants": [Variant(name="run").plain()], "seeds": [run.config.seed]}
    emptied = {"stages": [], "comparisons": [], "only": [], "folds": "dev"}
    return StudyConfig.model_validate({**config.plain(), **alone, **emptied})


def _required(config: StudyConfig, data: PreparedDataset, split: str) -> Sequence[str]:
    if not (names := annotated(config, data, split)):
        raise FloorjaxError(f"{data.folder}: has no {split} recordings for this study ({config.recordings})")
    return names


def choose_headline(study: Study, data: PreparedDataset) -> str:
    """On dev, the person-set variant with the fewest third-party false entries, averaged over seeds."""
    if study.config.headline != CHOOSE_ON_DEV:
        return study.config.headline
    truth, seeds = Truth(data, study.scored_names), study.config.seeds

    def false_entries(variant: str) -> float:
        by_seed = (event_scores(truth, pooled_forecasts(study.members(variant, x), data), "response") for x in seeds)
        rates = [error_curve(scored, THIRD_PARTY, [RECALLS[HEADLINE]]) for scored in by_seed]
        return float(np.nan_to_num(np.mean(rates), nan=1))

    people = [name for name in study.variants if study.fold_runs(name, seeds[0])[0].config.model.inputs.tracks]
    return min(people, key=false_entries, default="")


def _with_earlier_variants(config: StudyConfig, earlier: Study) -> StudyConfig:
    """Keeps the finished variants that the config lacks, such as an earlier sweep's, and their comparisons."""
    names, stages = ({each.name for each in group} for group in (config.variants, config.stages))
    lacking = set(earlier.variants) - names
    variants = [variant for variant in earlier.config.variants if variant.name in lacking]
    starts = {variant.start for variant in variants} - stages
    pairs = [pair for pair in earlier.config.comparisons if lacking & set(pair) and set(pair) <= names | lacking]
    return config.model_copy(
        update={
            "variants": (*config.variants, *variants),
            "stages": (*config.stages, *(stage for stage in earlier.config.stages if stage.name in starts)),
            "comparisons": (*config.comparisons, *pairs),
        }
    )


def _as_frozen(config: StudyConfig, frozen: Study) -> StudyConfig:
    """Refuses whatever would add to a frozen study, before anything is trained.

    Variants that the config has gained since the freeze, as a later release's may have, are left out.
    """
    known = {variant.name for variant in frozen.config.variants}
    asked = config.only or [variant.name for variant in config.variants if variant.name in known]
    if new := sorted(set(asked) - set(frozen.variants)):
        raise FloorjaxError(f"{frozen.folder}: is frozen, so {listed(new)} cannot be added; choose a new folder")
    if gained := [variant.name for variant in config.variants if variant.name not in known]:
        note(f"{frozen.folder}: is frozen, so it goes without {listed(gained)}")
    kept = {
        "variants": [variant.plain() for variant in config.variants if variant.name in known],
        "comparisons": [pair for pair in config.comparisons if known.issuperset(pair)],
    }
    config, fixed = config.changed(kept), _OPEN_FIELDS - {"variants", "stages", "only"}
    if changes := differences(*(each.model_dump(mode="json", include=fixed) for each in (frozen.config, config))):
        raise FloorjaxError(
            f"{frozen.folder}: is frozen, so it cannot change ({listed(changes, 2)}); choose a new folder"
        )
    return config


def _recorded(out: Path, record: Record) -> Study:
    """Writes the record if it is new, which also outdates the report. A frozen study keeps its own."""
    if (out / LOCK).exists():
        return Study(out)
    if not (out / RECORD).exists() or Study(out).record != record:
        (out / HEADLINES).unlink(missing_ok=True)
        write_stored(out / RECORD, FORMAT, record.plain())
    return Study(out, record)


def _report(results: Results, out: Path) -> None:
    comparison, variants, config = results.comparison, results.variants, results.config
    analysis = ANALYSES[config.analysis](results)
    caveats, shown = results.caveats(variants, analysis.remarks), [*variants, *analysis.baselines]
    for variant in variants:
        by_seed = dict(zip(config.seeds, (scored.metrics for scored in comparison.models[variant]), strict=True))
        own = {"name": variant, **model_summary(comparison, variant), "by_seed": by_seed}
        write_summary(out / "models" / variant, {**results.caveats([variant], analysis.remarks).header(), **own})
    common = {"study": config.analysis, "seeds": config.seeds, **usual_summary(comparison, shown, results.pairs)}
    write_summary(out, {**caveats.header(), **common, **analysis.summary})
    write_comparison_csv(out / f"comparison_{'test' if results.access else 'dev'}.csv", comparison, variants, caveats)

    seeds = {name: config.seeds if name != egospeak.SILENCE else [None] for name in shown}
    write_long_tables(out, long_tables_of(comparison, seeds, status_of(caveats.sentences())))

    printed, rest = analysis.leading, analysis.details
    if not analysis.dense_only:
        printed = [headline_table(comparison.metrics(shown)), *printed]
        rest = usual_parts(comparison, shown, results.pairs, analysis.details)
        if len(config.seeds) > 1:
            rest.append(headline_table(results.each_run(), "each_run", "Each run"))
    write_report(out, f"{config.analysis} study on {caveats.scope}", caveats.sentences(), [*analysis.leading, *rest])
    write_text(out / HEADLINES, "\n\n".join([as_text(printed), "\n".join(caveats.sentences())]))
