"""Methods by name. A method's module, and torch with it, is imported only when it is asked for."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, TypeVar

from sklearn.base import clone

from driftwise.errors import DriftwiseError, suggest
from driftwise.methods.base import Method

M = TypeVar("M", bound=type[Method])

FAMILIES = {
    "auto": {
        "auto": "auto:Auto",
    },
    "evolving": {
        "transport": "transport:Transport",
        "lssae": "papers.lssae:LSSAE",
        "dpnets": "papers.prototypes:DPNets",
        "mmd-lsae": "papers.mmd_lsae:MMDLSAE",
        "sync": "papers.sync:SYNC",
        "sde-edg": "papers.sde_edg:SDEEDG",
        "evos": "papers.evos:EvoS",
        "gi": "papers.gi:GI",
        "drain": "papers.drain:DRAIN",
        "koodos": "papers.koodos:Koodos",
        "seasonal": "tabular.seasonal:Seasonal",
    },
    "tabular": {
        "trees": "tabular.trees:Trees",
        "recent-trees": "tabular.trees:RecentTrees",
        "dated-trees": "tabular.trees:DatedTrees",
        "recent-dated-trees": "tabular.trees:RecentDatedTrees",
        "network": "tabular.network:NetworkEnsemble",
        "tabm": "tabular.tabm:TabM",
        "linear": "tabular.linear:Linear",
    },
    "invariant": {
        "erm": "papers.erm:ERM",
        "erm-scalar": "papers.erm:ERMScalar",
        "erm-onehot": "papers.erm:ERMOneHot",
        "erm-outer": "papers.erm:ERMOuter",
        "mixup": "papers.perturbing:Mixup",
        "mmd": "papers.feature_matching:MMD",
        "coral": "papers.feature_matching:CORAL",
        "mldg": "papers.gradient_matching:MLDG",
        "irm": "papers.risk_penalties:IRM",
        "vrex": "papers.risk_penalties:VREx",
        "groupdro": "papers.risk_penalties:GroupDRO",
        "rsc": "papers.perturbing:RSC",
        "mtl": "papers.mtl:MTL",
        "fish": "papers.gradient_matching:Fish",
        "andmask": "papers.gradient_matching:ANDMask",
        "sagnet": "papers.perturbing:SagNet",
        "sd": "papers.risk_penalties:SD",
        "diva": "papers.diva:DIVA",
        "dirl": "papers.dirl:DIRL",
        "protonet": "papers.prototypes:ProtoNet",
    },
}
BUILT_IN = {name: home for family in FAMILIES.values() for name, home in family.items()}
FOR_SERIES = {"ets": "series:ETS", "seasonal-naive": "series:SeasonalNaive"}
"""They need series, so the benchmarks of domains pass them over."""
SHIPPED = BUILT_IN | FOR_SERIES
# Learners that stand only inside another method.
_INNER = {
    "transport/mixture": "transport.learners:Mixture",
    "auto/trees": "tabular.random_trees:RandomTrees",
    "auto/careful-trees": "tabular.careful_trees:CarefulTrees",
    "auto/particles": "transport.particles:Particles",
    "auto/groups": "auto.by_group:ByGroup",
    "auto/words": "tabular.word_model:WordModel",
    "sklearn": "tabular.own_learner:OwnLearner",
    "auto/forecaster": "series.forecaster:Forecaster",
    "auto/stack": "auto.stack:Stack",
}

_registered: dict[str, type[Method]] = {}


class UnknownMethodError(DriftwiseError):
    """A sound model file names a method that has not been registered."""


def register(method: M) -> M:
    """Class decorator: make a user's method known by its `name`, to `fit` and to `load`."""
    name = name_of(method)
    if name in SHIPPED:
        raise DriftwiseError(f"{name!r} is a built-in method. Give {method.__name__} another `name`.")
    method.name = name
    _registered[name] = method
    return method


def name_of(method: type[Method]) -> str:
    """A class's own `name`, or else its class name; a parent's name would load as the parent."""
    return vars(method).get("name") or method.__name__.lower()


def method_names() -> list[str]:
    return [*SHIPPED, *_registered]


def method_class(name: str) -> type[Method]:
    """A built-in or registered method. It imports nothing that `name` chooses, so files may supply it."""
    if name in _registered:
        return _registered[name]
    if name not in SHIPPED:
        raise DriftwiseError(f"There is no method {name!r}. {suggest(name, method_names())}")
    return resolve_name(f"driftwise.methods.{SHIPPED[name]}")


def stored_class(name: str) -> type[Method]:
    """The method that a model file names."""
    if name in _INNER:
        return resolve_name(f"driftwise.methods.{_INNER[name]}")
    if name not in method_names():
        raise UnknownMethodError(
            f"uses the method {name!r:.60}, which is not built in. If you trust its code, give its file with "
            "--plugin, or in Python `register` its class first."
        )
    return method_class(name)


def make_method(method: str | Method, **settings: Any) -> Method:
    """An unfitted method from a name, `file.py:Class`, `package.module:Class` or a configured object."""
    if isinstance(method, Method):
        made = clone(method)
    elif not isinstance(method, str):
        raise DriftwiseError(f"method must be a name or a driftwise method object, not {method!r}.")
    elif ":" in method or method.endswith(".py"):
        made = import_method(method)()
    else:
        made = method_class(method)()
    if name_of(type(made)) not in SHIPPED:
        register(type(made))
    known = made.get_params()
    for key in settings:
        if key not in known:
            raise DriftwiseError(f"{made.name} has no setting {key!r}. {suggest(key, known)}")
    return made.set_params(**settings)


def import_method(reference: str) -> type[Method]:
    """Import and register a user's method: `file.py`, `file.py:Class` or `package.module:Class`."""
    source, class_name = (
        (reference, "") if reference.endswith(".py") or ":" not in reference else reference.rsplit(":", 1)
    )
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    except (ImportError, OSError, SyntaxError) as error:
        raise DriftwiseError(f"Cannot import {source}: {error}. Name it as file.py:Class.") from error
    found = {
        name: value
        for name, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, Method)
        if name == class_name or value.__module__ == module.__name__
    }
    if not class_name and len(found) == 1:
        [class_name] = found
    if class_name not in found:
        advice = suggest(class_name, found) if found else "Define a subclass of driftwise.methods.Method."
        raise DriftwiseError(f"{reference} does not name one method. {advice}")
    chosen = found[class_name]
    return chosen if chosen.__module__.startswith("driftwise.methods.") else register(chosen)


def _import_file(path: Path) -> ModuleType:
    name = f"_driftwise_plugin_{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)  # dataclasses look their module up
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
