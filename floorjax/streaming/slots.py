"""Assigns people, as they come and go, to a fixed number of track slots."""

from collections.abc import Collection, Mapping

from floorjax.base.errors import FloorjaxError

Seating = Mapping[str, int]  # each person's slot; whoever was seen longest ago comes first


def seat(seating: Seating, in_view: Collection[str], slots: int) -> tuple[Seating, list[int]]:
    """Gives everyone in view a slot. Returns the new assignment, and the slots that passed to another person.

    Someone out of view keeps a slot until no other is free.
    """
    if len(in_view) > slots:
        raise FloorjaxError(f"{len(in_view)} people are in view at once, but the limit is {slots}; raise --people")
    absent = {person: slot for person, slot in seating.items() if person not in in_view}
    present, reused = {person: slot for person, slot in seating.items() if person in in_view}, []
    for person in in_view:
        if person not in present:
            if (slot := len(absent) + len(present)) == slots:
                reused.append(slot := absent.pop(next(iter(absent))))
            present[person] = slot
    return absent | present, reused
