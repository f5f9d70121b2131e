"""A model's `describe` in a few lines of words."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from driftwise.wording import counted, listed, printable

COLUMN_FACTS = ("Numbers", "Categories", "Dates", "Entities", "Text", "Left out")
_listed = partial(listed, at_most=12, last=", ")


def summary(description: dict[str, Any], more: dict[str, str] | None = None) -> list[str]:
    """The main facts and the findings, a line each."""
    lines = [f"{name:<11} {fact}" for name, fact in (facts_of(description) | (more or {})).items() if fact]
    return [printable(line) for line in (*lines, *description["findings"])]


def facts_of(description: dict[str, Any]) -> dict[str, Any]:
    classes = zip(description["classes"], description["class_rows"], strict=True)
    image, notes, encoder = description["image"], description["column_notes"], description["encoder"]
    facts = {
        "Task": description["task"],
        "Method": description["method"],
        "Rows": f"{description['n_rows']:,}" + " (a sample)" * description["sampled"],
        "Period": f"{description['period']} (time: {description['time'] or 'row order'})",
        "Time zone": description["timezone"],
        "Trained on": "{n_periods:,} periods, {first_period} to {last_period}".format(**description),
        "Horizon": description["horizon"],
        "Labels": description["labels"],
        "Classes": _listed([f"{label} ({rows:,})" for label, rows in classes]),
        "Threshold": description.get("threshold") is not None and _threshold(description),
        "Updated": description["updates"] and update_line(description["updates"]),
        "Range": "range" in description and _range(*description["range"]),
        "Numbers": _with_notes(description["numeric_columns"], notes),
        "Categories": _with_notes(description["categorical_columns"], notes),
        **{
            heading: _with_notes(description[key], description[key])
            for heading, key in (
                ("Dates", "date_columns"),
                ("Entities", "entity_columns"),
                ("Text", "text_columns"),
            )
        },
        "Events": "; ".join(f"{name} ({how})" for name, how in description["events"].items()),
        "Inclusive": ", ".join(description["inclusive_events"]),
        "Monotone": description["monotone"],
        "Series": description["series"],
        "Past only": ", ".join(description["past_only"]),
        "Holidays": description["holidays"],
        "Calendar": ", ".join(description["special_days"]),
        "Images": image and "{name}, as {channels} x {height} x {width}".format(**image),
        "Encoder": ", ".join(encoder) if isinstance(encoder, list) else encoder,
        "Left out": _with_notes(description["left_out"], description["left_out"]),
        "Private": description["private"] and f"holds {'; '.join(description['private'])}",
    }
    return {name: fact for name, fact in facts.items() if fact}


def update_line(updates: dict[str, Any]) -> str:
    kept = [f"{part} {share:.0%}" for part, share in updates["parts"].items() if share]
    earned = f"kept {', '.join(kept)}" if kept else "no correction has earned its place yet"
    return (
        f"{counted(updates['n_rows'], 'row')} up to {updates['last_period']}, "
        f"for use up to {updates['covers']}; {earned}"
    )


def _threshold(description: dict[str, Any]) -> str:
    goal = description["threshold_for"]
    return f"{description['positive']} at {description['threshold']:.3g}" + (f", for {goal}" if goal else "")


def _range(low: float | None, high: float | None) -> str:
    """That within which predictions are kept."""
    if low is None:
        return "any number" if high is None else f"up to {high:,.10g}"
    return f"{low:,.10g} or more" if high is None else f"{low:,.10g} to {high:,.10g}"


def _with_notes(columns: Iterable[str], notes: dict[str, str]) -> str:
    """All of them, however many: a misread column must not hide behind "and 3 more"."""
    return ", ".join(f"{name} ({notes[name]})" if name in notes else name for name in columns)
