"""Trains every model with every seed, scores them on corrupted validation clips, and selects one."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.locks import lock_output_dir
from floorjax.base.progress import note
from floorjax.base.reading import read_array, read_stored
from floorjax.base.tables import Finding
from floorjax.base.writing import atomic_file, atomic_folder, write_stored
from floorjax.report.document import Part, write_report
from floorjax.report.summary import write_summary
from floorjax.sentiment import report
from floorjax.sentiment.alignment import resampled
from floorjax.sentiment.audit import DEVELOPMENT, Audit, audit, read_splits
from floorjax.sentiment.clips import Clips, fit_norm_stats, standardised
from floorjax.sentiment.conditions import Condition, all_conditions
from floorjax.sentiment.config import Fusion, StudyConfig
from floorjax.sentiment.files import FeatureFile
from floorjax.sentiment.model import outputs, train
from floorjax.sentiment.scores import CRITERION, Scores
from floorjax.sentiment.selected import FORMAT, MANIFEST, Job, write_manifest
from floorjax.training.devices import announce_devices
from floorjax.training.model_files import MODEL, save_model
from floorjax.transforms.masked import NormStats

RESAMPLED = "resampled"
_RESULT = "result.json"
_OUTPUTS = "outputs.npy"


class _Inputs(NamedTuple):
    train: Clips
    valid: Clips
    norm_stats: Mapping[str, NormStats]
    conditions: Mapping[str, Condition]


def run_study(config: StudyConfig, aligned: Path, unaligned: Path | None, out: Path) -> tuple[list[Part], list[str]]:
    """Trains and scores every model and seed, saves the best and writes the report. Returns its headline and caveats.

    Run again, it does only what is missing.
    """
    job, inputs, found = _read(config, aligned, unaligned)
    arms: dict[str, tuple[Fusion, _Inputs]] = {model: (model, inputs["aligned"]) for model in config.models}
    if unaligned:
        arms[RESAMPLED] = (config.models[0], inputs[RESAMPLED])
    announce_devices()
    with lock_output_dir(out, job.plain(), schema=Job):
        scores: dict[str, Scores] = {}
        runs: dict[tuple[str, int], dict[str, Any]] = {}
        for name, (fusion, data) in arms.items():
            folders = [_run_folder(out, name, seed) for seed in config.seeds]
            for seed, folder in zip(config.seeds, folders, strict=True):
                note(f"run {len(runs) + 1} of {len(arms) * len(config.seeds)}: {name}, seed {seed}")
                runs[name, seed] = _run(config, fusion, seed, data, folder)
            by_seed = [read_array(folder / _OUTPUTS) for folder in folders]
            scores[name] = Scores(by_seed, list(data.conditions), data.valid, config)

        # Ties go to the earlier model and seed. The resampled control is no candidate.
        model = max(config.models, key=lambda name: scores[name].figures[CRITERION][:, 0].mean())
        seed = config.seeds[scores[model].figures[CRITERION][:, 0].argmax()]
        if not (out / MANIFEST).exists():
            shutil.rmtree(out / MODEL, ignore_errors=True)
            with atomic_folder(out / MODEL) as scratch:
                shutil.copytree(_run_folder(out, model, seed) / MODEL, scratch, dirs_exist_ok=True)
            write_manifest(out, model, seed, **runs[model, seed], clips=inputs["aligned"].train)
        return _write_results(out, config, scores, runs, (model, seed), found)


def _read(config: StudyConfig, aligned: Path, unaligned: Path | None) -> tuple[Job, dict[str, _Inputs], Audit]:
    """Reads and audits the files. Only standardised clips are kept: the files take several times their memory."""
    note(f"reading {aligned}")
    file = FeatureFile(aligned)
    splits = read_splits(file)
    if "valid" not in splits:
        raise FloorjaxError(f"{aligned}: has no valid split to select on (it has {listed(splits)})")
    found, digests = audit(splits), {"aligned": file.digest}
    sources = {"aligned": {name: clips for name, clips in splits.items() if name in DEVELOPMENT}}
    if unaligned:
        note(f"reading {unaligned}")
        file = FeatureFile(unaligned)
        sources[RESAMPLED] = {name: resampled(clips, file, name) for name, clips in sources["aligned"].items()}
        digests["unaligned"] = file.digest
    inputs = {}
    for name, source in sources.items():
        training, valid = _train_and_valid(source, aligned)
        norm_stats = fit_norm_stats(training)
        conditions = all_conditions(valid, config.stress)
        training, valid = (standardised(clips, norm_stats, config.network.bfloat16) for clips in (training, valid))
        inputs[name] = _Inputs(training, valid, norm_stats, conditions)
    return Job(kind="sentiment study", config=config, **digests), inputs, found


def _train_and_valid(splits: Mapping[str, Clips], path: Path) -> tuple[Clips, Clips]:
    """With no train split, every third video of the valid split validates, and the rest train."""
    if "train" in splits:
        return splits["train"], splits["valid"]
    held_out = np.unique(splits["valid"].videos, return_inverse=True)[1] % 3 == 0
    if held_out.all():
        raise FloorjaxError(f"{path}: has no train split, and its valid split has only one source video")
    return splits["valid"].take(~held_out), splits["valid"].take(held_out)


def _run_folder(out: Path, name: str, seed: int) -> Path:
    return out / "runs" / f"{name}-{seed}"


def _run(config: StudyConfig, fusion: Fusion, seed: int, data: _Inputs, folder: Path) -> dict[str, Any]:
    if not (folder / _RESULT).exists():
        fitted = train(config, fusion, seed, data.train, folder, valid=data.valid)
        save_model(folder, fitted.params, data.norm_stats)
        with atomic_file(folder / _OUTPUTS) as scratch:
            np.save(scratch, outputs(fusion, config.network, fitted.params, data.valid, data.conditions.values()))
        parameters = sum(leaf.size for leaf in jax.tree.leaves(fitted.params))
        write_stored(folder / _RESULT, FORMAT, {"epoch": fitted.epoch, "parameters": parameters})
    shutil.rmtree(folder / "checkpoints", ignore_errors=True)
    return read_stored(folder / _RESULT, FORMAT)


def _write_results(
    out: Path,
    config: StudyConfig,
    scores: Mapping[str, Scores],
    runs: Mapping[tuple[str, int], Mapping[str, Any]],
    selected: tuple[str, int],
    found: Audit,
) -> tuple[list[Part], list[str]]:
    (model, seed), epoch, reference = selected, runs[selected]["epoch"], config.models[0]
    caveats = [
        *found.warnings(),
        f"Validation scores, seeds {listed(config.seeds)}. These clips also chose each run's epoch and the model, so "
        "the scores are optimistic. Test labels were not read.",
    ]
    if "train" not in found.splits:
        caveats.append(
            "The file has no train split: two thirds of the valid split's videos trained, a third validated."
        )
    if RESAMPLED in scores:
        caveats.append(f"`{RESAMPLED}` is {reference} on unaligned audio and vision, cut into equal windows.")

    lines = [f"{model} has the best mean corrupted macro F1. Its best seed, {seed}, is saved at epoch {epoch}."]
    rivals = [name for name in config.models if name != model]
    if close := [name for name in rivals if not scores[model].against(scores[name])[CRITERION].credibly_positive]:
        lines.append(f"Its lead over {' and '.join(close)} is not credible: the paired interval does not exclude 0.")
    headline: list[Part] = [report.headline(scores), Finding("Selection", lines)]

    models = {}
    for name, one in scores.items():
        epochs = [runs[name, each]["epoch"] for each in config.seeds]
        models[name] = one.summary() | {"parameters": runs[name, seed]["parameters"], "selected_epochs": epochs}
    differences = {
        f"{name}_minus_{reference}": {key: change._asdict() for key, change in one.against(scores[reference]).items()}
        for name, one in scores.items()
        if name != reference
    }
    summary = {
        "split": "valid",
        "labels": caveats,
        "seeds": config.seeds,
        "selected": {"model": model, "seed": seed, "epoch": epoch, "by": CRITERION},
        "models": models,
        "differences": differences,
        "bootstrap": config.bootstrap.plain() | {"videos": scores[reference].videos},
        "audit": found._asdict(),
    }
    write_summary(out, summary)
    parts = [*headline, *report.details(scores, config.stress), found.table()]
    write_report(out, "Sentiment under missing modalities", caveats, parts)
    return headline, caveats
