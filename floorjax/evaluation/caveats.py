"""The sentences that qualify a result wherever it appears."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from floorjax.base.errors import listed
from floorjax.evaluation.operating import HEADLINE, RECALLS
from floorjax.evaluation.truth import Truth
from floorjax.store.prepared import PreparedDataset

SIMULATED = "Simulated data: these numbers say nothing about real conversations."
UNDECLARED = (
    "Outside looks undeclared: any looks made without floorjax are not in the count. Declare them, or that there were "
    "none, with `floorjax ledger --declare`."
)
PROTOCOL = "Protocol "  # starts the last sentence, which is no caveat
_RECALL_TOLERANCE = 0.1
_SHORT = {"simulated data": "simulated", "oracle inputs": "oracle", "smoke size": "smoke"}


def status_words(caveats: Sequence[str]) -> list[str]:
    """Each caveat's first clause. These stay with a table or figure when it leaves its report."""
    clauses = (re.split(r"[;,(]|:(?! \d+\.$)|\.(?: |$)", x)[0].strip() for x in caveats if not x.startswith(PROTOCOL))
    # A name with an inner capital, such as EgoSpeak, keeps its first one.
    lowered = (x[0].lower() + x[1:] if x.partition(" ")[0][1:].islower() else x for x in clauses)
    return list(dict.fromkeys(_SHORT.get(clause, clause) for clause in lowered))


def status_of(caveats: Sequence[str]) -> str:
    """Those clauses as one line."""
    return ", ".join(status_words(caveats))


def recall_remarks(models: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[str]:
    """A caveat for the models, each with one set of metrics a seed, whose frozen thresholds missed their recall."""
    target, missed = float(RECALLS[HEADLINE]), []
    for name, seeds in models.items():
        recalls = [x["response"]["frozen"][HEADLINE]["recall"] for x in seeds if x["response"]["frozen"]]
        if recalls and abs(np.mean(recalls) - target) > _RECALL_TOLERANCE:
            missed.append(f"{np.mean(recalls):.0%} for {name}")
    text = f"Frozen thresholds missed their recall: it is {listed(missed)}, where {target:.0%} was meant."
    return [text] if missed else []


def data_caveats(data: PreparedDataset) -> list[str]:
    """The caveats that come from the dataset itself, such as its being simulated."""
    caveats = list(data.manifest.caveats)
    return [SIMULATED, *caveats] if data.simulated else caveats


class Origin(NamedTuple):
    """What is known of how a set of forecasts was made."""

    privileged: Sequence[str] = ()  # streams made from annotations that the model reads
    trained_on: Sequence[str] = ()  # of the recordings that it forecasts
    tuned_on: Sequence[str] = ()  # likewise, where epochs were selected or thresholds fitted
    remarks: Sequence[str] = ()


def merged(origins: Sequence[Origin]) -> Origin:
    """These origins as one, without repeats."""
    return Origin(*(list(dict.fromkeys(itertools.chain(*field))) for field in zip(*origins, strict=True)))


@dataclasses.dataclass(frozen=True)
class Caveats:
    """What limits a result: oracle inputs, overlap with training or tuning data, and earlier looks at test."""

    truth: Truth
    origins: Sequence[Origin]
    calibrated: bool
    remarks: Sequence[str] = ()

    @functools.cached_property
    def origin(self) -> Origin:
        """What is known of all the forecasts together."""
        return merged(self.origins)

    @property
    def exploratory(self) -> bool:
        """Whether the result was scored on test without a lock or, off test, has no frozen thresholds."""
        return not self.truth.access.lock if self.truth.access else not self.calibrated

    @property
    def scope(self) -> str:
        """What was scored, in words: the corpus, the number of recordings and their splits."""
        data, names = self.truth.data, self.truth.names
        splits = dict.fromkeys(data.entries[name].split for name in names)
        return f"{data.manifest.corpus}, {len(names)} {' and '.join(splits)} recordings"

    def sentences(self) -> list[str]:
        """Every caveat that applies, as sentences for a report. The last names the protocol."""
        truth, access, origin = self.truth, self.truth.access, self.origin
        caveats = [*data_caveats(truth.data), *origin.remarks, *self.remarks]
        if origin.privileged:
            caveats.append(f"Oracle inputs ({listed(origin.privileged)}): made from annotations, and not deployable.")
        if access:
            locked = f"Locked test (lock {access.lock or '':.12})."
            caveats.append(locked if access.lock else "Exploratory: scored on test with no lock.")
            caveats.append(f"Earlier looks at the test split: {access.earlier_looks}.")
            caveats += [] if access.declared else [UNDECLARED]
        if not self.calibrated:
            heading = "Exploratory" if self.exploratory else "Matched figures only"
            caveats.append(f"{heading}: there is no calibration split, so there are no frozen figures.")
        if seen := origin.trained_on:
            caveats.append(f"Trained on {len(seen)} of the scored recordings: this is not a held-out result.")
        if seen := origin.tuned_on:
            caveats.append(
                f"Selected on dev: epochs or thresholds were chosen on {len(seen)} of the scored recordings."
            )
        if truth.timing == "post":
            caveats.append("Post-boundary timing: a diagnostic task, not to be ranked against pre-boundary scores.")
        if not truth.has_addressees:
            caveats.append("No addressee labels: recall is over all responses, and third-party metrics are undefined.")
        stamp = truth.data.protocol.stamp(truth.timing)
        return [*caveats, f"{PROTOCOL}{stamp['id']}, settings {stamp['settings_hash']}."]

    def header(self) -> dict[str, Any]:
        """The fields that every summary.json starts with: protocol, data, lock and caveats."""
        truth, access = self.truth, self.truth.access
        return {
            "protocol": truth.data.protocol.stamp(truth.timing),
            "corpus": truth.data.manifest.corpus,
            "data_fingerprint": truth.data.fingerprint,
            "recordings": truth.names,
            "simulated": truth.data.simulated,
            "oracle": bool(self.origin.privileged),
            "exploratory": self.exploratory,
            "lock": access.lock if access else None,
            "earlier_looks": access.earlier_looks if access else None,
            "outside_looks_declared": access.declared if access else None,
            "labels": self.sentences(),
        }
