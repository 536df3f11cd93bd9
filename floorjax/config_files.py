"""Finds a config: one that ships, a user's Python file, or the one that a run or study stored."""

import importlib
import pkgutil
from pathlib import Path

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_folder
from floorjax.base.locks import JOB_FILE
from floorjax.base.python_files import import_file, running_user_code
from floorjax.base.reading import read_stored
from floorjax.base.settings import validated
from floorjax.runs.config import RunConfig
from floorjax.runs.run import BUNDLED, PRETRAINED, Job
from floorjax.studies.config import StudyConfig
from floorjax.training.model_files import MODEL

Config = RunConfig | StudyConfig


def find_config(name: str | Path, corpus: str, kinds: tuple[type, ...] = (RunConfig, StudyConfig)) -> Config:
    """The config for a dataset of this corpus. It must be of one of these kinds."""
    path = Path(name).expanduser()
    if path.suffix not in (".py", ".json"):
        return _shipped(str(name), corpus, kinds)
    config = _from_python(path, corpus) if path.suffix == ".py" else _from_job(path)
    if not isinstance(config, kinds):
        wanted = " or a ".join(kind.__name__ for kind in kinds)
        raise FloorjaxError(f"{path}: gives a {type(config).__name__}, but a {wanted} is needed here")
    return config


def _shipped(name: str, corpus: str, kinds: tuple[type, ...]) -> Config:
    modules = pkgutil.iter_modules(importlib.import_module("floorjax.configs").__path__)
    names = [module.name for module in modules if not module.name.startswith("_")]

    def load(module: str) -> Config:
        return importlib.import_module(f"floorjax.configs.{module}").get_config(corpus)

    if name not in names or not isinstance(config := load(name), kinds):
        fitting = listed((other for other in names if isinstance(load(other), kinds)), 20)
        raise FloorjaxError(
            f"--config={name} is not one of this command's configs ({fitting}), a .py file or a job.json"
        )
    return config


def _from_python(path: Path, corpus: str) -> Config:
    if not callable(get_config := getattr(import_file(path), "get_config", None)):
        raise FloorjaxError(f"{path}: must define get_config(corpus), which returns the config")
    with running_user_code(path.resolve()):
        return get_config(corpus)


def _from_job(path: Path) -> Config:
    from floorjax.studies.study import FORMAT, KIND, RECORD, Record  # slow, since it imports the trainer

    document = read_stored(path, FORMAT)
    if document.get("kind") == KIND:  # its variants and seeds are in the record beside it
        return validated(Record, read_stored(path.with_name(RECORD), FORMAT), path.with_name(RECORD)).config
    if document.get("kind") != "run":
        raise FloorjaxError(f"{path}: is not the {JOB_FILE} of a run or a study")
    job = validated(Job, document, path)
    return job.config.changed({"start_from": _find_start(job, path.resolve().parent)}) if job.start_hash else job.config


def _find_start(job: Job, run: Path) -> str:
    """A run records only the name and the hash of the one that it started from, so that folders can be moved."""
    name = job.config.start_from
    in_its_study = (run.parent.parent.parent / "pretraining").glob(f"*/{name}")
    for folder in (BUNDLED, run.parent / name, Path(name), *in_its_study):
        if (folder / MODEL).is_dir() and hash_folder(folder / MODEL) == job.start_hash:
            return PRETRAINED if folder == BUNDLED else str(folder)
    return f"{name}, which {run} started from (pass --start_from)"
