"""Computes causal feature streams from a prepared dataset's audio and video. Run again, it resumes.

    floorjax extract --data=DATA --media=DIR --backbone=cues|omni|light|logmel
    floorjax extract --leak_check --backbone=light [--media=FILE]
    floorjax extract --leak_check --extractor=MODULE:FUNCTION [--media=FILE]

The cues take the microphone to be worn, unless --wearer_channel or --wearer_speech_known says otherwise.
The extractors' settings are flags too: --omni.model=FOLDER, --omni.query=TEXT, --logmel.mels=64, --channel=2.
"""

import os
import pkgutil
import re
import sys
from typing import TYPE_CHECKING

from absl import flags

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.launch.command import Command
from floorjax.launch.process import keep_freed_memory

if TYPE_CHECKING:
    from floorjax.ingest.extract import Extraction

command = Command(__doc__, takes_overrides=True)
DATA = command.path("data", "A prepared dataset.", required=False)
MEDIA = command.path("media", "The folder of its media; by default where `prepare` found the corpus.", required=False)
BACKBONE = command.choice("backbone", None, ["cues", "omni", "light", "logmel"], "What computes the features.")
STREAMS = command.names("streams", "", "Only these of speech, state, audio, vision, tracks and logmel.")
PREFIX = command.text("prefix", "", "Put in front of the streams' names, to keep several sets in one dataset.")
SHARD = command.text("shard", "0/1", "INDEX/COUNT: do one share of the recordings. Indices count from 0.")
BATCH_SIZE = command.number("batch_size", 8, "Rows encoded at once.", lowest=1)
DEVICE = command.text("device", "", "PyTorch's device, such as cuda:1 or cpu; by default a GPU, if there is one.")
WEARER_CHANNEL = command.text("wearer_channel", "", "For cues: the wearer's channel, or each wearer's, as in A:1,B:2.")
WEARER_KNOWN = command.switch("wearer_speech_known", "For cues: take the wearer's own speech from the annotations.")
LEAK_CHECK = command.switch(
    "leak_check", "Store nothing; test for look-ahead, on the file --media or a generated clip."
)
EXTRACTOR = command.text("extractor", None, "With --leak_check: a function of yours, to check instead of a backbone.")
TOLERANCE = command.define(flags.DEFINE_float, "tolerance", 0.0, "With --leak_check: allowed change.", lower_bound=0)


@command.launcher
def main() -> None:
    keep_freed_memory()
    if LEAK_CHECK.value:
        return _check()
    if EXTRACTOR.value or TOLERANCE.value:
        raise FloorjaxError("--extractor and --tolerance go with --leak_check; store your own with `floorjax features`")
    if missing := [f"--{flag.name}" for flag in (DATA, BACKBONE) if not flag.value]:
        raise FloorjaxError(f"missing {listed(missing)}; see --help")
    from floorjax.features.cues import FACES, SPEECH, content_of
    from floorjax.ingest.cue_checks import speech_agreement, write_sheet
    from floorjax.ingest.extract import extract
    from floorjax.ingest.media import find_media
    from floorjax.report.document import as_text
    from floorjax.store.prepared import PreparedDataset

    data = PreparedDataset(DATA.value)
    streams = extract(data, MEDIA.value, _job())
    for stream in streams:
        rows = sum(
            (stop - start) * (len(entry.views) if stream.spec.per_view else 1)
            for entry in data.entries.values()
            for start, stop in entry.row_spans
        )
        shape, empty = (
            " x ".join(map(str, stream.spec.shape)),
            "show nobody" if stream.spec.mask_shape else "are masked",
        )
        print(f"{stream.spec.name} ({shape}): {stream.masked_rows:,} of {rows:,} rows {empty}")
    for stream in streams:
        if content_of(stream.spec) == SPEECH:
            print(f"\n{as_text([speech_agreement(data, stream)])}")
        elif content_of(stream.spec) == FACES:
            sheet = write_sheet(data, stream, find_media(data, MEDIA.value))
            print(f"\nsample faces with their cues: {sheet}" if sheet else "\nno face was found, so there is no sheet")


def _job() -> "Extraction":
    from floorjax.extraction.catalogue import options_for
    from floorjax.ingest.extract import Extraction
    from floorjax.ingest.wearers import Wearers

    if (WEARER_CHANNEL.value or WEARER_KNOWN.value) and (BACKBONE.value != "cues" or LEAK_CHECK.value):
        raise FloorjaxError("--wearer_channel and --wearer_speech_known go with --backbone=cues and --data")
    if not (shard := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", SHARD.value)) or int(shard[1]) >= int(shard[2]):
        raise FloorjaxError(f"--shard={SHARD.value} is not INDEX/COUNT with an index from 0 to COUNT - 1")
    options, share = options_for(BACKBONE.value, command.overrides), (int(shard[1]), int(shard[2]))
    return Extraction(
        backbone=BACKBONE.value,
        options=options,
        streams=STREAMS.value,
        prefix=PREFIX.value,
        shard=share,
        batch_size=BATCH_SIZE.value,
        device=DEVICE.value,
        wearers=Wearers.from_flags(WEARER_CHANNEL.value, WEARER_KNOWN.value),
    )


def _check() -> None:
    from floorjax.extraction.decoding import VIDEO, whole_file
    from floorjax.extraction.leaks import built_in, check_leaks
    from floorjax.ingest.extract import extractors_of

    if DATA.value or bool(BACKBONE.value) == bool(EXTRACTOR.value) or (EXTRACTOR.value and command.overrides):
        raise FloorjaxError("--leak_check takes either --backbone with its settings or --extractor, and no --data")
    if EXTRACTOR.value:
        sys.path.append(os.getcwd())  # as `python -m` would have it
        with error_context(f"--extractor={EXTRACTOR.value}", ImportError, AttributeError, ValueError):
            if not callable(features := pkgutil.resolve_name(EXTRACTOR.value)):
                raise FloorjaxError("not a function; write MODULE:FUNCTION")
    else:
        job = _job()
        filmed = bool(MEDIA.value) and any(file.kind == VIDEO for file in whole_file(MEDIA.value))
        features = built_in(list(dict.fromkeys(extractors_of(job).values())), job.batch_size, detect_faces=filmed)
    print(f"no look-ahead found in {listed(check_leaks(features, MEDIA.value, TOLERANCE.value), 20)}")


if __name__ == "__main__":
    main()
