"""`driftwise methods`."""

from driftwise.text_tables import aligned
from driftwise.wording import listed


def methods(name: str | None = None, /) -> None:
    """List the methods, or one method's settings.

    Parameters
    ----------
    name
        A method, or file.py:Class, whose settings to show.
    """
    from inspect import getdoc

    from driftwise.methods import make_method, method_class
    from driftwise.methods.limits import search_space
    from driftwise.methods.registry import FAMILIES, FOR_SERIES
    from driftwise.tasks import TASKS

    if name is None:
        rows = [["method", "family", "predicts", "what it does"]]
        families = FAMILIES | {"series": FOR_SERIES}
        for known, family in ((known, family) for family, names in families.items() for known in names):
            kind = method_class(known)
            summary = " ".join((getdoc(kind) or "").split("\n\n")[0].split())
            predicts = ", ".join(TASKS[task].predicts for task in kind.tasks)
            rows.append([known, family, predicts, summary])
        print(*aligned(rows), sep="\n")
        return
    method = make_method(name)
    ranges = search_space(method)
    print(getdoc(method), end="\n\n")
    print(f"It predicts {listed([TASKS[task].predicts for task in method.tasks])}.", end="\n\n")
    settings = [[key, str(value), str(ranges.get(key, ""))] for key, value in method.get_params().items()]
    print(*aligned([["setting", "default", "search range"], *settings]), sep="\n")
