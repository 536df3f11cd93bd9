"""The models of a comparison, from the runs, studies and folders of saved predictions that a user names."""

import collections
import dataclasses
import glob
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_value
from floorjax.base.locks import JOB_FILE, read_job
from floorjax.evaluation.caveats import merged
from floorjax.evaluation.metrics import calibrate
from floorjax.evaluation.truth import Truth
from floorjax.protocol.settings import Timing
from floorjax.report.paper.style import MAX_NAME
from floorjax.runs.run import PRETRAINED
from floorjax.scoring.prediction_sets import PredictionSet, run_origin, run_predictions
from floorjax.store.ledger import held_out
from floorjax.store.lock import study_around, verify_lock
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.study import RECORD, Study, is_study, pooled_forecasts

Models = dict[str, list[PredictionSet]]
Loader = Callable[[Path, bool], PredictionSet]  # from a folder, and whether it is a run


class Entry(NamedTuple):
    """Any name that the user gave, and a folder. Folders of one name are the seeds of one model."""

    name: str
    folder: Path


def parse_entries(text: str) -> list[Entry]:
    """From FOLDER or NAME=FOLDER, with commas between them. A folder may be a pattern, such as old/seed*."""
    entries = []
    for item in filter(None, text.split(",")):
        name, _, pattern = (
            ("", "", item) if "=" not in item or Path(item).expanduser().exists() else item.partition("=")
        )
        folder = Path(pattern).expanduser()
        matches = [] if folder.exists() else sorted(x for x in map(Path, glob.glob(str(folder))) if x.is_dir())
        entries += [Entry(name.strip(), each) for each in matches or [folder]]
    return entries


def load_models(
    entries: Sequence[Entry],
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    load: Loader,
    oracles: Collection[str] = (),
) -> Models:
    """Each model's predictions by seed. A study gives a model for each variant, and STUDY/runs/VARIANT gives one."""
    paths = [entry.folder.resolve() for entry in entries]
    if len(set(paths)) < len(paths):
        raise FloorjaxError(f"{max(paths, key=paths.count)}: is named twice; a comparison needs different folders")
    if long := [entry.name for entry in entries if len(entry.name) > MAX_NAME]:
        raise FloorjaxError(f"the name {long[0]:.{MAX_NAME}}... is longer than the limit of {MAX_NAME} characters")
    named: Models = collections.defaultdict(list)
    found: list[tuple[tuple[str, ...], list[PredictionSet]]] = []  # with the parts that the name is made of
    for (name, folder), path in zip(entries, paths, strict=True):
        if (folder / JOB_FILE).exists() and is_study(folder):
            study = Study(folder)
            for variant in study.variants:
                parts = (f"{name} {variant}",) if name else (*path.parts, variant)
                found.append((parts, study_predictions(study, variant, data, names, timing)))
            continue
        if path.parent.name == "runs" and (path.parent.parent / RECORD).exists():
            seeds = study_predictions(Study(path.parent.parent), path.name, data, names, timing)
        else:
            seeds = [load(folder, _is_run(folder))]
        if not name:
            found.append(((*path.parts[:-2], "/".join(path.parts[-2:])) if study_around(path) else path.parts, seeds))
            continue
        if name not in named:
            found.append(((name,), named[name]))
        named[name] += seeds
    models = dict(zip(_distinct([parts for parts, _ in found]), (seeds for _, seeds in found), strict=True))
    if unknown := [name for name in oracles if name not in models]:
        raise FloorjaxError(f"--oracles: {listed(unknown)} is not among the models ({listed(models, 20)})")
    return {name: [_as_oracle(name, x) if name in oracles else x for x in seeds] for name, seeds in models.items()}


def study_predictions(
    study: Study, variant: str, data: PreparedDataset, names: Sequence[str], timing: Timing
) -> list[PredictionSet]:
    """Each seed's: out of fold on a cross-fitted study's own recordings, and else the final model's."""
    if variant not in study.variants:
        raise FloorjaxError(f"{study.folder}: has no finished variant {variant}, only {listed(study.variants, 20)}")
    if held_out(data, names):
        verify_lock(study.folder, study.locked_parts)
    out_of_fold = study.cross_fitted and set(names) <= set(study.scored_names)
    truth = Truth(data, names, timing) if out_of_fold else None
    seeds = [
        _out_of_fold(study, variant, seed, truth)
        if truth
        else run_predictions(study.final_run(variant, seed), data, names, timing)
        for seed in study.config.seeds
    ]
    return [dataclasses.replace(each, source=study.folder, headline=variant == study.record.headline) for each in seeds]


def _out_of_fold(study: Study, variant: str, seed: int, truth: Truth) -> PredictionSet:
    members = [
        (run, own) for run, left_out in study.members(variant, seed) if (own := truth.data.among(left_out, truth.names))
    ]
    forecasts, origins = (
        pooled_forecasts(members, truth.data),
        [run_origin(run, truth.data, own) for run, own in members],
    )
    origin = merged(origins)
    return PredictionSet(
        name=variant,
        source=study.folder,
        forecasts=forecasts,
        thresholds=calibrate(truth, forecasts),
        identity=hash_value([run.digest() for run, _ in members]),
        origin=origin._replace(remarks=[*origin.remarks, study.cross_fitting_remark]),
        seed=seed,
    )


def _is_run(folder: Path) -> bool:
    if (folder / JOB_FILE).exists():
        return read_job(folder).get("kind") == "run"
    return folder == Path(PRETRAINED) and not folder.exists()


def _as_oracle(name: str, predictions: PredictionSet) -> PredictionSet:
    privileged = predictions.privileged or [f"those of {name}"]
    return dataclasses.replace(predictions, origin=predictions.origin._replace(privileged=privileged))


def _distinct(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """The shortest end of each path that no other has."""

    def shortest(index: int) -> str:
        path, others = paths[index], [*paths[:index], *paths[index + 1 :]]
        depth = next((x for x in range(1, len(path)) if all(y[-x:] != path[-x:] for y in others)), len(path))
        return "/".join(path[-depth:])

    if len(set(names := list(map(shortest, range(len(paths)))))) < len(names):
        raise FloorjaxError(f"two models are called {max(names, key=names.count)}; name them, as in --runs=NAME=FOLDER")
    return names
