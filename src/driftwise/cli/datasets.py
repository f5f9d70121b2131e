"""`driftwise datasets`."""

from json import dumps
from typing import Any


def datasets(*, json: bool = False) -> None:
    """List the benchmark data sets, where each comes from, and whether it is present.

    Parameters
    ----------
    json
        Print a list of objects.
    """
    from driftwise.datasets import CATALOG
    from driftwise.datasets.files import data_path
    from driftwise.text_tables import TextTable, as_text

    listed: list[dict[str, Any]] = [
        {
            "name": name,
            "protocol": entry.protocol,
            "split": entry.split.describe(entry.n_domains),
            "present": entry.present,
            "about": entry.about,
            "reconstruction": entry.reconstruction,
            "makers": entry.makers,
            "source": entry.origin,
            "files": [str(data_path(file)) for file in entry.files],
            "options": list(entry.options),
        }
        for name, entry in CATALOG.items()
    ]
    if json:
        print(dumps(listed, indent=2))
        return
    rows = [
        [
            row["name"],
            row["protocol"],
            row["split"],
            "yes" if row["present"] else "no",
            row["about"] + (" (a reconstruction)" if row["reconstruction"] else ""),
            f"{row['makers']}; {row['source']}",
        ]
        for row in listed
    ]
    header = ["name", "protocol", "split", "present", "what it is", "where it comes from"]
    title = "The split counts source, intermediate and target domains."
    print(as_text(TextTable(title, header, rows, n_labels=len(header))))
    print(f"\nFiles are kept in {data_path('')}. DRIFTWISE_DATA names the folder above that.")
    for name, entry in CATALOG.items():
        if not entry.present:
            print(f"  {name} lacks {', '.join(file for file in entry.files if not data_path(file).exists())}")
