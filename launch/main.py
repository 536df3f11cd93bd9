"""The `floorjax` command. It imports only the launcher that is asked for, so help is instant."""

import importlib
import sys
from collections.abc import Sequence

COMMANDS = {
    "forecast": "forecast from an audio or video file, with nothing to train, and show it",
    "demo": "simulate a small corpus, run a small study on it and write its report",
    "prepare": "read a corpus into a prepared dataset",
    "events": "list every floor event as CSV, and count them",
    "audit": "derive random events again by brute force, and draw them for a person to check",
    "features": "add precomputed features to a prepared dataset",
    "extract": "compute causal features from a prepared dataset's audio and video",
    "train": "train one model",
    "pretrain": "train the bundled model again from its corpora",
    "evaluate": "score a run, or saved predictions, and write a report",
    "compare": "put runs, studies and folders of predictions side by side",
    "study": "train and compare the models of a study",
    "freeze": "lock a run or a study before its test",
    "test": "score a frozen run or study on the test split",
    "paper": "render a report's tables and figures for a paper again, with your names and choices",
    "ledger": "list or declare looks at the test split",
    "check": "check that this machine and its GPU train and forecast correctly",
    "stream": "forecast live from media, raw audio or feature rows",
    "annotate": "mine, pre-label, review and export behavioural events",
    "sentiment": "select a clip-level fusion model under missing modalities",
}


def main(arguments: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--help", "-h", "help"):
        print("usage: floorjax COMMAND [--flag=value ...]\n")
        print("\n".join(f"  {command:10}{purpose}" for command, purpose in COMMANDS.items()))
        print("\nfloorjax COMMAND --help lists a command's flags.")
    elif name == "--version":
        print(importlib.import_module("importlib.metadata").version("floorjax"))
    elif name in COMMANDS:
        importlib.import_module(f"floorjax.launch.{name}").main(rest)
    else:
        sys.exit(f"floorjax: unknown command {name!r}; the commands are {', '.join(COMMANDS)}")


if __name__ == "__main__":
    main()
