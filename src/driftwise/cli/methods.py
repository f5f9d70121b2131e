"""`driftwise methods`."""

from driftwise.cli.inspect import print_table


def methods(name: str | None = None, /) -> None:
    """List the methods, or one method's settings.

    Parameters
    ----------
    name
        A method, or file.py:Class, whose settings to show.
    """
    from inspect import getdoc

    from driftwise.methods import make_method, method_class
    from driftwise.methods.registry import BUILT_IN
    from driftwise.methods.search_space import search_space

    if name is None:
        rows = [
            [name, home.split(".")[0], " ".join((getdoc(method_class(name)) or "").split("\n\n")[0].split())]
            for name, home in BUILT_IN.items()
        ]
        print_table(["method", "family", "what it does"], rows)
        return
    method = make_method(name)
    ranges = search_space(method)
    print(getdoc(method), end="\n\n")
    settings = [[key, str(value), ranges.get(key)] for key, value in method.get_params().items()]
    print_table(["setting", "default", "search range"], settings)
