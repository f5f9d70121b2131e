"""Turns the content of a model file into that of the next format. Only `store/` knows the older ones.

Format 1 did not say what each dictionary stood for, so parts are known by their keys. That also finds the
state of a built-in method inside a user's own, which may subclass or wrap one and add keys to it.
"""

import json
from typing import Any

import numpy as np

Record = dict[str, Any]

_IMAGE_PREPARATION = {
    "deep_whites": {"I;16": 65_535.0, "I": 65_535.0, "F": 1.0},
    "turns_objects": False,
    "crop": None,
    "interpolation": "bilinear",
}


def from_format_2(value: Any) -> Any:
    """Pretrained encoders are now built by `transformers`, and `auto`'s trees have lost a setting."""
    if isinstance(value, list | tuple):
        return type(value)(map(from_format_2, value))
    if not isinstance(value, dict):
        return value
    if value.get("record") in ("resnet-18", "sentence-bert"):
        return (_image_encoder if value["record"] == "resnet-18" else _text_encoder)(value)
    if value.get("name") == "auto/trees" and "settings" in value:
        value = value | {
            "settings": {key: one for key, one in value["settings"].items() if key != "cut_share"}
        }
    return {key: from_format_2(item) for key, item in value.items()}


def _image_encoder(old: Record) -> Record:
    from driftwise.nn.resnet_names import as_transformers

    config, weights = as_transformers(old["weights"])
    network = record("network", {}, config=config, weights=weights)
    scaling = {"mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)}
    return record("image-encoder", scaling, network=network, name="ResNet-18", side=224, width=512, blocks=())


def _text_encoder(old: Record) -> Record:
    weights = old["weights"]
    n_words, width = weights["embeddings.word_embeddings.weight"].shape
    config = {
        "model_type": "bert",
        "vocab_size": n_words,
        "hidden_size": width,
        "num_attention_heads": old["heads"],
        "num_hidden_layers": sum(name.endswith("attention.self.query.weight") for name in weights),
        "intermediate_size": len(weights["encoder.layer.0.intermediate.dense.weight"]),
        "max_position_embeddings": len(weights["embeddings.position_embeddings.weight"]),
        "type_vocab_size": len(weights["embeddings.token_type_embeddings.weight"]),
    }
    network = record("network", {}, config=json.dumps(config), weights=weights)
    return record("text-encoder", {"pooling": "mean"} | old, network=network, width=width)


def from_format_1(content: Record) -> Record:
    old = content["schema"]
    schema = record(
        "schema",
        old,
        clock=record(
            "clock",
            old["clock"],
            spelling=record("time-spelling", old["clock"]["spelling"]),
            utc_offset=None,
        ),
        rules=[
            record("category-column", one)
            if "categories" in one
            else record("number-column", one, duration=False, mixed=True)
            for one in old["rules"]
        ],
        target=record("class-labels", {}, labels=old["classes"], dtype=old["class_type"]),
        image=record("image-column", old["image"], **_IMAGE_PREPARATION),
        encoder=content["encoder"] and record("resnet-18", {}, weights=content["encoder"]),
    )
    task = record("classification", {}, n_outputs=len(old["classes"]))
    method = record("method", _migrated(content["method"], task))
    training = record("training", content["training"])
    return content | {
        "schema": schema,
        "task": task,
        "training": training,
        "method": method,
        "uncertainty": None,
    }


def record(kind: str, old: Record | None, **fields: Any) -> Any:
    return None if old is None else old | fields | {"record": kind}


def _migrated(value: Any, task: Record) -> Any:
    """The value with every state in it rewritten, the innermost first."""
    if isinstance(value, list | tuple):
        return type(value)(_migrated(item, task) for item in value)
    if not isinstance(value, dict):
        return value
    old = {key: _migrated(item, task) for key, item in value.items()}
    match old:
        case {"scaling": _, "numeric": _, "flagged": _, "indicator_code": _}:
            return record("dense-encoder", {"knee": None} | old)
        case {"forest": {"tree_sizes": _, "nodes": _} as forest, "chosen": _}:
            return old | {"task": task, "trees": _trees(forest)}
        case {"encoder": {"record": _}, "coefficients": _, "chosen": _}:
            return old | {"task": task}
        case {"encoder": {"record": _}, "ramps": ramps, "layers": _}:
            return old | {"task": task, "ramps": record("piecewise-linear", ramps)}
        case {"inputs": dict(inputs), "weights": _, "planned_steps": _, "checkpoints": _}:
            dense = inputs.get("dense")
            parts = ("numeric", "flagged", "indicator_code")
            shape = [sum(len(dense[part]) for part in parts) or 1] if dense else inputs["image_shape"]
            return old | {"task": task, "inputs": record("network-inputs", {}, shape=shape, dense=dense)}
        case {"cycles": cycles, "dated": _, "classifier": {"name": name, "state": _} as learner}:
            return old | {"pipeline": _pipeline(name, learner, task, _phases(cycles))}
        case {"images": bool(images), "model": model, "chosen": _, "findings": _}:
            return old | (_image_transport if images else _table_transport)(model, task)
        case {"members": list(members), "weights": weights, "temperature": temperature, "notes": _}:
            calibration = record("temperature", {}, value=temperature)
            return old | {
                "ensemble": _ensemble([_member(one, task) for one in members], weights, calibration)
            }
    return old


def _trees(forest: Record) -> Record:
    nodes = forest["nodes"]
    return record(
        "boosted-trees",
        forest | {name: nodes[name] for name in ("left", "right", "value")},
        outputs=forest["boosted"],
        column=np.where(nodes["is_leaf"], -1, nodes["feature_idx"]),
        threshold=nodes["num_threshold"],
        category_set=np.where(nodes["is_categorical"], nodes["bitset_idx"], -1),
        missing_left=nodes["missing_go_to_left"] != 0,
        **{
            name: forest[name].astype("<u4").view(np.uint8)
            for name in ("left_categories", "known_categories")
        },
    )


def _pipeline(label: str, learner: Record, task: Record, transforms: list[Record]) -> Record:
    learner = record("method", {"settings": {}} | learner)
    return record("pipeline", {}, label=label, learner=learner, transforms=transforms, task=task)


def _ensemble(members: list[Record], weights: np.ndarray, calibration: Record | None = None) -> Record:
    return record("ensemble", {}, members=members, weights=weights, calibration=calibration, out_of_time=None)


def _phases(cycles: list[float]) -> list[Record]:
    return [record("cycle-phases", {}, lengths=cycles)]


def _member(old: Record, task: Record) -> Record:
    transforms = [record("components", old["components"])] if old["components"] else []
    transforms += _phases(old["cycles"]) if old["cycles"] else []
    transforms += [record("time-as-column", {})] if old["with_time"] else []
    return _pipeline(old["label"], old["method"], task, transforms)


def _image_transport(model: Record, task: Record) -> Record:
    network = _pipeline("erm", {"name": "erm", "state": model["network"]}, task, [])
    return {"drift": record("warp", model["warp"]), "ensemble": _ensemble([network], np.ones(1))}


def _table_transport(model: Record, task: Record) -> Record:
    frame, terms, shares = (model["route"][part] for part in ("frame", "terms", "shares"))
    path = shares and record("curve" if "rates" in shares["path"] else "level", shares["path"])
    drift = record(
        "drift-pipeline",
        {},
        alignment=record("alignment", frame, map=frame["motion"] and _map(**frame["motion"])),
        terms=record("rule-terms", terms),
        label_shift=record("label-shift", shares, path=path),
    )
    members = [
        _pipeline(one["name"], _mixture(one["state"]) if one["name"] == "mixture" else one, task, [])
        for one in model["classifiers"]
    ]
    return {"drift": drift, "ensemble": _ensemble(members, model["weights"])}


def _map(kind: str, arrays: dict[str, np.ndarray]) -> Record:
    single = {"span": float, "end": float, "glides": bool, "compounding": bool}
    fields = arrays | {name: single[name](arrays[name].item()) for name in single.keys() & arrays.keys()}
    return record(kind, {"level": record("level", fields)} if kind == "wander" else fields)


def _mixture(old: Record) -> Record:
    classes = [record("class-density", one, path=record("curve", one["path"])) for one in old["classes"]]
    counts = [record("value-counts", one) for one in old["counts"]]
    moving = any(len(one["path"]["rates"]) or one["path"]["coefficients"][1:].any() for one in classes)
    densities = record("class-densities", old, moving=moving, classes=classes, counts=counts)
    return {"name": "transport/mixture", "state": {"densities": densities}}
