"""`driftwise methods`."""

from driftwise.text_tables import aligned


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
    from driftwise.methods.registry import BUILT_IN

    if name is None:
        rows = [
            [name, home.split(".")[0], " ".join((getdoc(method_class(name)) or "").split("\n\n")[0].split())]
            for name, home in BUILT_IN.items()
        ]
        print(*aligned([["method", "family", "what it does"], *rows]), sep="\n")
        return
    method = make_method(name)
    ranges = search_space(method)
    print(getdoc(method), end="\n\n")
    settings = [[key, str(value), str(ranges.get(key, ""))] for key, value in method.get_params().items()]
    print(*aligned([["setting", "default", "search range"], *settings]), sep="\n")
