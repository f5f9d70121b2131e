"""Turns a file of format 3 into format 4, which has a plan, keys, and the forecaster as a method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from driftwise.data.parsing.times import TimeSpelling
from driftwise.features.past.event_rule import Moments
from driftwise.plan.findings import NOT_KNOWN
from driftwise.store.migration import Record, record

_KINDS = {
    **dict.fromkeys(["an identifier", "an identifier or free text"], "identifier"),
    **dict.fromkeys(["constant", "empty"], "constant"),
    **dict.fromkeys(["when the label was known", "names the row"], "dropped"),
}
_ROLES = {
    "number-column": "number",
    "category-column": "category",
    "date-column": "date",
    "text-column": "text",
}


@dataclass(frozen=True)
class EventRuleOfFormat3:
    """An event counts from `lag` seconds after its time on, by the rows' zone or else by the wall clock."""

    inclusive: ClassVar[bool] = True
    lead: ClassVar[int] = 0
    lag: float

    def compared(
        self, events: Moments, rows: Moments, spelling: TimeSpelling
    ) -> tuple[np.ndarray, np.ndarray]:
        if spelling.zoned and spelling.zone:
            return events.instant + self.lag, rows.instant
        return events.wall + self.lag, rows.wall


def from_format_3(content: Record) -> Record:
    method, series = content["method"], content.get("series")
    if series is not None:
        own = method["name"] in ("ets", "seasonal-naive")
        series = record(
            "method", {}, name=method["name"] if own else "auto/forecaster", settings={}, state=series
        )
        method = method | {"name": "linear"} if own else method
    return content | {"schema": _schema(content["schema"]), "method": method, "series": series}


def _schema(old: Record) -> Record:
    """Files that were written before a part existed lack its field."""
    derived, events = old.get("derived", []), old.get("events", {"encoders": [], "names": ()})
    histories = [one | {"key": _key([one["name"]])} for one in derived if one["record"] == "history-column"]
    expanders = [one for one in derived if one["record"] != "history-column"]
    sizes, series = (
        (one := old.get(part)) and one | {"key": _key(one["names"])} for part in ("sizes", "series")
    )
    logs = [
        one | {"rule": record("event-rule-3", {}, lag=one["lag"]), "exact": False, "order": None}
        for one in events["encoders"]
    ]
    # A code for a missing value was one in the keys of events too.
    missing = old.get("missing", ())
    missing = (
        *missing,
        *(
            f"{name}={code}"
            for one in logs
            for name in (*one["key"], *one["row_key"])
            for code in missing
            if code.isdigit()
        ),
    )
    timing = record("label-timing", {}, delay=None, known_at=None, maturity=0, now=None, unlabelled=0)
    lacking: Record = dict.fromkeys(["target_name", "id_name", "weight_name"]) | {
        "timing": timing,
        "constants": {},
        "directions": {},
    }
    plan = record(
        "plan",
        lacking | old,
        missing=missing,
        roles={one["name"]: _ROLES[one["record"]] for one in (*old["rules"], *expanders)},
        keys=(),
        entities=[one["key"] for one in histories],
        sized_by=sizes and sizes["key"],
        series=series,
        findings=[_finding(*one) for one in old["left_out"].items()],
    )
    events = record("event-columns", events, encoders=logs)
    parts = {"plan": plan, "expanders": expanders, "histories": histories, "sizes": sizes, "events": events}
    return {"sentences": None, "special_days": ()} | old | parts


def _key(names: list[str]) -> Record:
    return record("key", {}, names=tuple(names), exact=False)


def _finding(column: str, reason: str) -> Record:
    kind = "leak" if reason.startswith(NOT_KNOWN) else _KINDS.get(reason, "unusable")
    fields = {"column": column, "evidence": reason.removeprefix(NOT_KNOWN), "certainty": "sure", "option": ""}
    return record("finding", fields | {"kind": kind})
