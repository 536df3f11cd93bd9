"""What a frozen study may do: refit on train plus validation, predict new clips, and be scored on the test split."""

from pathlib import Path

import jax
import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.locks import lock_output_dir
from floorjax.base.writing import csv_text
from floorjax.report.document import Part, write_report
from floorjax.report.summary import write_summary
from floorjax.sentiment import report
from floorjax.sentiment.audit import DEVELOPMENT, audit, read_splits
from floorjax.sentiment.clips import POLARITIES, fit_norm_stats, joined, standardised
from floorjax.sentiment.conditions import all_conditions, shifted
from floorjax.sentiment.files import FeatureFile
from floorjax.sentiment.model import train
from floorjax.sentiment.scores import Scores
from floorjax.sentiment.selected import MANIFEST, Job, SelectedModel, write_manifest
from floorjax.store.ledger import append_to_ledger, state_folder
from floorjax.store.lock import write_lock
from floorjax.training.model_files import save_model


def refit(study: SelectedModel, aligned: Path, out: Path) -> SelectedModel:
    """Trains the selected model and seed anew on train plus validation, up to the selected epoch.

    It involves no choice, so the result is locked.
    """
    lock, manifest = study.lock(), study.manifest
    if study.job.study_lock:
        raise FloorjaxError(f"{study.folder}: is a refit already; name the study")
    file = _own_file(study, aligned)
    with lock_output_dir(out, study.job.changed({"kind": "sentiment refit", "study_lock": lock}).plain(), schema=Job):
        if not (out / MANIFEST).exists():
            clips = joined([file.clips(split, labelled=True) for split in DEVELOPMENT if split in file.splits])
            norm_stats = fit_norm_stats(clips)
            clips = standardised(clips, norm_stats, study.job.config.network.bfloat16)
            config = study.job.config.changed({"training.optimiser.stop_after": manifest.epoch})
            fitted = train(config, manifest.model, manifest.seed, clips, out, valid=None)
            save_model(out, fitted.params, norm_stats)
            write_manifest(out, manifest.model, manifest.seed, fitted.epoch, manifest.parameters, clips)
        refitted = SelectedModel(out)
        write_lock(out, refitted.locked_parts)
    return refitted


def predictions_csv(selected: SelectedModel, aligned: Path, split: str | None) -> str:
    """Each clip's predicted polarity, intensity and probabilities, as CSV text.

    No label is read. By default it takes the file's only split, or else its test split.
    """
    selected.lock()
    file = FeatureFile(aligned)
    clips = file.clips(split or (next(iter(file.splits)) if len(file.splits) == 1 else "test"), labelled=False)
    (found,) = selected.outputs(clips, [shifted(clips, 0)], aligned)
    probabilities = np.asarray(jax.nn.softmax(found[:, :-1]))
    rows = [
        [name, POLARITIES[row.argmax()], *(round(float(x), 6) for x in (intensity, *row))]
        for name, intensity, row in zip(clips.ids.tolist(), found[:, -1], probabilities, strict=True)
    ]
    return csv_text(["id", "polarity", "intensity", *(f"p_{name}" for name in POLARITIES)], rows)


def score_test(selected: SelectedModel, aligned: Path, out: Path) -> tuple[list[Part], list[str]]:
    """Scores a frozen model on the test split and writes the report. Returns its headline and caveats.

    This is the only place that reads test labels, and each call is recorded in the ledger.
    """
    lock, config, manifest = selected.lock(), selected.job.config, selected.manifest
    file = _own_file(selected, aligned)
    if "test" not in file.splits:
        raise FloorjaxError(f"{aligned}: has no test split (it has {listed(file.splits)})")
    found = audit(read_splits(file))
    with lock_output_dir(out, {"kind": "a sentiment test", "lock": lock}):
        clips = file.clips("test", labelled=True)
        entry = {"looks": 1, "kind": "locked", "subject": str(selected.folder), "lock": lock, "recordings": []}
        earlier = append_to_ledger(_ledger_folder(file), entry)
        conditions = all_conditions(clips, config.stress)
        by_condition = selected.outputs(clips, conditions.values(), aligned)
        scores: dict[str, Scores] = {manifest.model: Scores([by_condition], list(conditions), clips, config)}
        trained_on = "train plus validation" if selected.job.study_lock else "train"
        caveats = [
            *found.warnings(),
            f"Test scores of {manifest.model}, seed {manifest.seed}, fitted on {trained_on}, under lock {lock[:12]}.",
            f"Earlier looks at this file's test labels: {earlier}.",
        ]
        summary = {"split": "test", "labels": caveats, "lock": lock, "earlier_looks": earlier}
        write_summary(out, summary | {"models": {name: one.summary() for name, one in scores.items()}})
        parts = [report.headline(scores), *report.details(scores, config.stress), found.table()]
        write_report(out, "Sentiment on the test split", caveats, parts)
    return parts[:1], caveats


def _ledger_folder(file: FeatureFile) -> Path:
    """Where test access is recorded: by the file's digest, so all studies count, even of a moved or read-only file."""
    return state_folder() / "sentiment" / file.digest


def _own_file(selected: SelectedModel, path: Path) -> FeatureFile:
    file = FeatureFile(path)
    if file.digest != selected.job.aligned:
        raise FloorjaxError(f"{path}: is not the file that {selected.folder} was made from (its SHA-256 differs)")
    return file
