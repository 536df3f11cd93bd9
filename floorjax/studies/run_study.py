"""Runs a study from its config to its report, and tests a frozen one."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_file
from floorjax.base.locks import JOB_FILE, lock_output_dir, read_job
from floorjax.base.progress import note
from floorjax.base.settings import differences
from floorjax.base.writing import write_stored, write_text
from floorjax.evaluation.event_scores import event_scores
from floorjax.evaluation.operating import HEADLINE, RECALLS, THIRD_PARTY, error_curve
from floorjax.evaluation.truth import Truth
from floorjax.runs.run import Run
from floorjax.runs.train import Fold
from floorjax.scoring.audit import audit
from floorjax.store.lock import LOCK, verify_lock
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.config import CHOOSE_ON_DEV, StudyConfig, Variant
from floorjax.studies.defaults import SPEECH_ONLY, as_stored, for_data
from floorjax.studies.folds import annotated, scored_in, study_folds
from floorjax.studies.report import AUDIT, HEADLINES, set_aside_released_report, write_study_report
from floorjax.studies.results import Results
from floorjax.studies.study import FORMAT, KIND, RECORD, Record, Study, is_study, pooled_forecasts, run_folder
from floorjax.studies.training import Plan, adopt_run

_EVENTS_DRAWN = 20  # of those that the audit checks; `floorjax audit` draws them all
# These may change between calls in one folder, until it is frozen. Each run still refuses a config that is not its own.
_OPEN_FIELDS = {"variants", "stages", "comparisons", "only", "common_rows", "refit", "seeds", "headline"}
_OPEN_FIELDS |= {"bootstrap", "verdict"}


def run_study(config: StudyConfig, data: PreparedDataset, out: Path) -> str:
    """Trains and scores whatever is missing, and returns the headlines as text."""
    given = Run(Path(config.run)) if config.run else None
    config = _around(config, given) if given else config.sized()
    if (out / JOB_FILE).exists() and is_study(out):
        config = as_stored(config, read_job(out))
    config = for_data(config, data)
    if (out / RECORD).exists() and not given:
        config = _with_earlier_variants(config, Study(out))
    if (out / LOCK).exists():
        config = _as_frozen(config, Study(out))
    folds = [Fold([], scored=_required(config, data, "dev"))] if given else study_folds(config, data)
    plan = None if given else Plan(config, data, folds, out)
    job = {"kind": KIND, "data": data.fingerprint, **config.model_dump(mode="json", exclude=_OPEN_FIELDS)}
    job |= {"run": hash_file(given.locked_parts[0]) if given else None}
    may_change = [*_OPEN_FIELDS, "bootstrap.*", "verdict.*"]
    locked = functools.partial(lock_output_dir, out, job, wait=True, schema=StudyConfig, may_change=may_change)
    with locked():
        set_aside_released_report(out)
        if not (out / AUDIT / "passed").exists():
            names = list(dict.fromkeys(name for fold in folds for name in (*fold.train, *scored_in(fold))))
            write_text(out / AUDIT / "passed", f"{audit(data, names, out / AUDIT, drawn=_EVENTS_DRAWN)} events agree\n")
    if given:
        adopt_run(given, run_folder(out, config.variants[0].name, given.config.seed, None))
    study = plan.train() if plan else Study.of(out, config, [config.variants[0].name], folds)
    with locked():
        study = _recorded(out, study.record.model_copy(update={"headline": choose_headline(study, data)}))
        if not (out / HEADLINES).exists():
            write_study_report(Results(study, data, out), out)
        return (out / HEADLINES).read_text(encoding="utf-8")


def score_on_test(study: Study, data: PreparedDataset, out: Path) -> str:
    """Scores all of a frozen study's final models on test, as one look, and returns the headlines as text."""
    lock = verify_lock(study.folder, study.locked_parts)
    names = _required(study.config, data, "test")
    for run in (study.final_run(variant, seed) for variant in study.variants for seed in study.config.seeds):
        run.check_unseen(data, names)
        pipeline = run.pipeline(data)  # data that cannot be scored must not cost a look
        if study.config.analysis == "person_set" and "tracks" in pipeline.streams:
            pipeline.require_known_people("the study's counterfactuals")
    with lock_output_dir(out, {"kind": "a study's test", "lock": lock, "data": data.fingerprint}):
        set_aside_released_report(out, also_of_test=True)
        return write_study_report(Results(study, data, out, lock), out)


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
    return min((name for name in people if name != SPEECH_ONLY), key=false_entries, default="")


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
    config, fixed = config.without(gained), _OPEN_FIELDS - {"variants", "stages", "only"}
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
