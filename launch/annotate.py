"""Builds a layer of floor events that people have confirmed. It changes no dataset, and no model reads it.

    floorjax annotate mine     --data=DATA --store=STORE
    floorjax annotate prelabel --store=STORE [--dry_run | --rules]
    floorjax annotate import   --store=STORE --file=FILE.jsonl --map=MAP.json
    floorjax annotate review   --store=STORE --reviewer=NAME [--mode=second_opinion|disputes|blind|stretches]
    floorjax annotate merge    --store=STORE --others=STORE,...
    floorjax annotate log      --store=STORE --out=FILE.csv
    floorjax annotate freeze   --store=STORE
    floorjax annotate report   --store=STORE --out=DIR
    floorjax annotate export   --store=STORE --out=FILE.jsonl
    floorjax annotate figure   --data=DATA --events=FILE.jsonl --runs=RUN,RUN --out=DIR

floorjax annotate ACTION --help lists an action's flags.
"""

import contextlib
import getpass
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from floorjax.base.errors import FloorjaxError, listed
from floorjax.launch.command import Command, dispatch
from floorjax.launch.shared import ScoringFlags, show
from floorjax.timeline.tiers import TIER_SUFFIXES, tier_format_of

if TYPE_CHECKING:
    from floorjax.annotation.store import Selection

_STORE = "The annotation store, a folder."
_SPLIT = "train, dev, test, all, or names of recordings."
_OVERWRITE = "Replace a file that has other content."
_NEVER_FREEZE = "Label held-out recordings of a store that is not frozen. It can then never be."


def _selection(command: Command) -> Callable[[], "Selection"]:
    split = command.names("split", "all", _SPLIT)
    kinds = command.names("kinds", None, "Only these kinds of item, such as wearer_entry,int_yield.")
    sample = command.number("sample", None, "Only a fixed random sample of this many.", lowest=1)

    def selection() -> "Selection":
        from floorjax.annotation.store import Selection

        return Selection(tuple(split.value), tuple(kinds.value or Selection.kinds), sample.value)

    return selection


def _mine(command: Command) -> Callable[[], None]:
    """Finds candidate events. Run again, it adds what is missing. Settings are flags: --look_back_ms=2000."""
    data, folder = command.path("data", "A prepared dataset."), command.path("store", _STORE)
    split, command.takes_overrides = command.names("split", "all", _SPLIT), True
    protocol = command.path("protocol", "The protocol.json of a frozen store, to work under here too.", required=False)

    def run() -> None:
        from floorjax.annotation.items import Mining
        from floorjax.annotation.mining.mine import mine
        from floorjax.annotation.store import open_store
        from floorjax.base.tables import Table
        from floorjax.report.document import as_text
        from floorjax.store.prepared import PreparedDataset

        prepared = PreparedDataset(data.value)
        names = prepared.select(split.value)
        Mining().changed(command.overrides)  # a misspelt flag leaves no store behind
        with open_store(folder.value, mining=True) as store:
            mine(store, prepared, names, command.overrides, protocol.value)
            counts = store.query("SELECT kind, count(*) FROM items GROUP BY kind ORDER BY kind DESC")
            print(as_text([Table("items", f"Items in {len(store.splits)} recordings", ["kind", "items"], counts)]))

    return run


def _prelabel(command: Command) -> Callable[[], None]:
    """Suggests labels, by two passes of a model or by rules. Run again, it asks only for what is missing.

    The default is DeepSeek, with the key in DEEPSEEK_API_KEY; it is sent the items' transcripts. Another
    OpenAI-compatible server: --url=http://localhost:8080/v1 --model=NAME, with any key in FLOORJAX_API_KEY.
    More: --sceptical_model, --key_variable, --prompts, --thinking_off=deepseek|template|none, --json_schema,
    --max_tokens, --concurrency, --attempts, --backoff_s, --deadline_s.
    """
    folder, selection, command.takes_overrides = command.path("store", _STORE), _selection(command), True
    rules = command.switch("rules", "Use the offline rules, not a model.")
    dry_run = command.switch("dry_run", "Only estimate the calls and tokens.")
    retry_failed = command.switch("retry_failed", "Pay again for items whose replies were invalid three times.")
    never_freeze = command.switch("never_freeze", _NEVER_FREEZE)
    changed_model = command.switch("accept_changed_model", "Go on with a served model that the protocol does not have.")

    def run() -> None:
        from floorjax.annotation.frozen import require_freezable
        from floorjax.annotation.prelabel.chat import Endpoint
        from floorjax.annotation.prelabel.rules import prelabel_by_rules
        from floorjax.annotation.prelabel.two_pass import Prelabeller
        from floorjax.annotation.store import open_store

        endpoint = Endpoint().changed(command.overrides)
        if rules.value and (command.overrides or dry_run.value):
            raise FloorjaxError("--rules calls no model, so it takes neither --dry_run nor a model's settings")
        with open_store(folder.value, exclusive=not dry_run.value) as store:
            ids = list(store.select(selection()))
            if not (never_freeze.value or dry_run.value):
                require_freezable(store, store.recordings(selection().split))
            if rules.value:
                prelabel_by_rules(store, ids)
                print(f"{len(ids):,} items have rule-based suggestions.")
                return
            labeller = Prelabeller(store, endpoint, retry_failed.value, changed_model.value)
            stats = labeller.estimate(ids) if dry_run.value else labeller.run(ids)
        tokens = f"{stats.prompt_tokens:,} prompt and {stats.completion_tokens:,} reply tokens"
        print(f"{stats.labelled:,} of {len(ids):,} items have suggestions from {labeller.source}.")
        print(f"{'Still to send, about' if dry_run.value else 'This run'}: {stats.calls:,} calls, {tokens}.")
        if message := stats.error_message:
            raise FloorjaxError(message)

    return run


def _import(command: Command) -> Callable[[], None]:
    """Adds pre-labels made elsewhere. They are suggestions, whoever made them."""
    folder, source = command.path("store", _STORE), command.path("file", "One JSON object a line.")
    field_map = command.path("map", "A JSON field map, if the rows do not use floorjax's names.", required=False)
    split, never_freeze = command.names("split", "all", _SPLIT), command.switch("never_freeze", _NEVER_FREEZE)

    def run() -> None:
        from floorjax.annotation.prelabel.importing import Unmatched, import_prelabels
        from floorjax.annotation.store import open_store
        from floorjax.base.writing import csv_text, write_text

        with open_store(folder.value, exclusive=True) as store:
            matched, unmatched = import_prelabels(store, source.value, field_map.value, split.value, never_freeze.value)
            listing = folder.value / "unmatched" / f"{source.value.name}.csv"
            write_text(listing, csv_text(Unmatched._fields, unmatched))
        print(f"{matched:,} items got a pre-label; {len(unmatched):,} rows are unmatched.")
        if unmatched:
            print(*(f"line {row.line}: {row.cause}" for row in unmatched[:10]), listing, sep="\n")

    return run


def _review(command: Command) -> Callable[[], None]:
    """Serves the review app at a secret local address. From another machine: ssh -L 8750:127.0.0.1:8750 HOST."""
    folder, selection = command.path("store", _STORE), _selection(command)
    reviewer = command.text("reviewer", None, "The name in the log. By default, your login name.")
    modes = ["review", "second_opinion", "disputes", "blind", "stretches"]
    mode = command.choice(
        "mode", modes[0], modes, "Review, review after another, settle disputes, label blind, or mark random stretches."
    )
    part = command.text(
        "part", "1/1", "Take one fixed part of the queue, such as 2/3, when working in separate copies."
    )
    port = command.number("port", 8750, "The port on 127.0.0.1; 0 takes any free one.")
    media_folder = command.path("media", "The media folder, if it is not where it was at prepare.", required=False)

    def run() -> None:
        from floorjax.annotation.review.media import Media
        from floorjax.annotation.review.queues import Part
        from floorjax.annotation.review.server import serve
        from floorjax.annotation.review.session import ReviewSession
        from floorjax.annotation.store import open_store
        from floorjax.base.progress import note

        name = getpass.getuser() if reviewer.value is None else reviewer.value
        with (
            open_store(folder.value) as store,
            contextlib.closing(ReviewSession(store, name, mode.value, selection(), Part.parse(part.value))) as session,
        ):
            media, queue = Media(store, media_folder.value), session.queue
            if session.held_out:
                note(f"Not training recordings: {listed(session.held_out, 3)}. A label there rules out `freeze`.")
            if missing := media.missing(store.recordings(selection().split)):
                note(missing)
            intro = f"{session.name}: {len(queue.to_do):,} of {len(queue):,} to do. {queue.counted} Ctrl+C stops."
            serve(session, media, port.value, lambda address: print(intro, address, sep="\n", flush=True))

    return run


def _merge(command: Command) -> Callable[[], None]:
    """Adds the decisions that reviewers made in their own stores."""
    folder, others = command.path("store", _STORE), command.names("others", None, "Their stores.", required=True)

    def run() -> None:
        from floorjax.annotation.decisions import merge
        from floorjax.annotation.outcomes import count_disputes
        from floorjax.annotation.store import open_store

        with open_store(folder.value, exclusive=True) as store:
            for path in others.value:
                with open_store(Path(path).expanduser()) as other:
                    print(f"{path}: {merge(store, other):,} new log entries")
            if disputes := count_disputes(store):
                print(f"Disputed items: {disputes:,}. `floorjax annotate review --mode=disputes` settles them.")

    return run


def _log(command: Command) -> Callable[[], None]:
    """Writes every entry of the decision log as CSV."""
    folder, out = command.path("store", _STORE), command.path("out", "The CSV file to write.")
    overwrite = command.switch("overwrite", _OVERWRITE)

    def run() -> None:
        from floorjax.annotation.decisions import Log
        from floorjax.annotation.store import open_store
        from floorjax.base.writing import write_user_file

        with open_store(folder.value) as store:
            write_user_file(out.value, Log(store).csv(), overwrite.value)
        print(out.value)

    return run


def _freeze(command: Command) -> Callable[[], None]:
    """Fixes the mining settings, prompts and model IDs. Only training recordings may have labels so far."""
    folder = command.path("store", _STORE)

    def run() -> None:
        from floorjax.annotation.frozen import LABELLERS, PROTOCOL, freeze
        from floorjax.annotation.store import open_store

        with open_store(folder.value, exclusive=True) as store:
            protocol = freeze(store)
        labellers = listed(name for name in LABELLERS if protocol[name] is not None)
        print(f"Annotation protocol {protocol['digest']} is frozen. Its pre-labellers: {labellers}.")
        print(folder.value / PROTOCOL)

    return run


def _report(command: Command) -> Callable[[], None]:
    """Writes the workload and audit tables as HTML, CSV and LaTeX."""
    folder, selection = command.path("store", _STORE), _selection(command)
    out = command.path("out", "The folder for the report.")
    data = command.path("data", "The dataset, to score suggestions against its backchannel labels.", required=False)

    def run() -> None:
        from floorjax.annotation.review.tables import write_audit
        from floorjax.annotation.store import open_store
        from floorjax.store.prepared import PreparedDataset

        with open_store(folder.value) as store:
            tables, caveats = write_audit(store, selection(), data.value and PreparedDataset(data.value), out.value)
        headline = ("workload", "reviewers", "backchannels")
        show([table for table in tables if table.name in headline and table.rows], caveats, out.value)

    return run


def _export(command: Command) -> Callable[[], None]:
    """Writes one JSON object an item, for `floorjax evaluate --events` and for other tools, or ELAN or Praat tiers."""
    folder, selection = command.path("store", _STORE), _selection(command)
    out = command.path("out", "The JSONL file to write or, for tiers, a folder with a file for each recording.")
    form = command.choice("format", None, ["jsonl", *TIER_SUFFIXES], "By default, by --out's suffix, or else jsonl.")
    overwrite = command.switch("overwrite", _OVERWRITE)
    only_confirmed = command.switch("confirmed", "Only the items that people confirmed.")

    def run() -> None:
        from floorjax.annotation.outcomes import export
        from floorjax.annotation.store import open_store
        from floorjax.annotation.tiers import export_tiers

        options = only_confirmed.value, overwrite.value
        with open_store(folder.value) as store:
            if (tiers := form.value or tier_format_of(out.value)) in TIER_SUFFIXES:
                written, confirmed = export_tiers(store, selection(), out.value, str(tiers), *options)
            else:
                written, confirmed = export(store, selection(), out.value, *options)
        print(f"{written:,} items, {confirmed:,} of them human-confirmed.\n{out.value}")

    return run


def _figure(command: Command) -> Callable[[], None]:
    """Draws two runs' forecasts on cases picked by subtype and seed.

    The defaults: --entry=response --handover=other_to_other --takeover=competitive --overlap=failed_takeover
    --failure=speaker_continues --seed=0.
    """
    scoring, events, command.takes_overrides = ScoringFlags(command), command.path("events", "An export."), True
    runs = command.names("runs", "", "Finished runs.")
    predictions = command.names("predictions", "", "Folders of saved predictions.")
    suggested = command.switch("suggested", "Use unconfirmed suggestions as labels. The figure says so.")

    def run() -> None:
        from floorjax.annotation.scoring.cases import Panels
        from floorjax.annotation.scoring.confirmed import Confirmed
        from floorjax.annotation.scoring.figure import write_figure

        if len(folders := [*runs.value, *predictions.value]) != 2:
            raise FloorjaxError(f"give two folders in --runs and --predictions together (got {listed(folders)})")
        panels, (data, names) = Panels().changed(command.overrides), scoring.recordings()
        confirmed = Confirmed(events.value, data, names, suggested.value)
        prediction_sets = [
            scoring.predictions(Path(each).expanduser(), data, names, each in runs.value) for each in folders
        ]
        timing, out, exploratory = scoring.timing.value, scoring.out.value, scoring.exploratory.value
        table, caveats = write_figure(confirmed, prediction_sets, data, names, timing, panels, out, exploratory)
        show([table], caveats, out)

    return run


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the `floorjax annotate` action that the arguments name."""
    actions = _mine, _prelabel, _import, _review, _merge, _log, _freeze, _report, _export, _figure
    dispatch("annotate", __doc__, actions, arguments)


if __name__ == "__main__":
    main()
