"""The sentences that qualify a result wherever it appears."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from floorjax.base.errors import listed
from floorjax.evaluation.truth import Truth
from floorjax.store.prepared import PreparedDataset

SIMULATED = "Simulated data: these numbers say nothing about real conversations."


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


@dataclasses.dataclass(frozen=True)
class Caveats:
    """What limits a result: oracle inputs, overlap with training or tuning data, and earlier looks at test."""

    truth: Truth
    origins: Sequence[Origin]
    calibrated: bool
    remarks: Sequence[str] = ()

    @functools.cached_property
    def origin(self) -> Origin:
        """All the origins merged into one, without repeats."""
        return Origin(*(list(dict.fromkeys(itertools.chain(*field))) for field in zip(*self.origins, strict=True)))

    @property
    def exploratory(self) -> bool:
        """Whether the result has no frozen thresholds, or was scored on test without a lock."""
        return not self.calibrated or bool(self.truth.access and not self.truth.access.lock)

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
            kind = (
                f"Locked test (lock {access.lock:.12})" if access.lock else "Exploratory: scored on test with no lock"
            )
            caveats.append(f"{kind}. Earlier looks at the test split: {access.earlier_looks}.")
        if not self.calibrated:
            caveats.append("Exploratory: there is no calibration split, so there are no frozen figures.")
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
        return [*caveats, f"Protocol {stamp['id']}, settings {stamp['settings_hash']}."]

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
            "labels": self.sentences(),
        }
