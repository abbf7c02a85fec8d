"""Instance files: JSON, format 1."""

import json
from pathlib import Path
from typing import Any

import orjson

from kdrra_opt.core.actions import Box
from kdrra_opt.core.errors import InputError, unknown_name
from kdrra_opt.core.files import replacing
from kdrra_opt.core.validation import as_count, as_matrix, as_vector, check_limit
from kdrra_opt.instances.instance import Instance
from kdrra_opt.kernels.ball import Shift
from kdrra_opt.kernels.kernel import Kernel

INSTANCE_FORMAT = 1
MAX_FILE_BYTES = 2_000_000_000
_REQUIRED = ("format", "nominal", "shifts", "delta", "lower", "upper", "points")
_OPTIONAL = ("kernel", "cost", "weights", "integer", "names", "rivals")


def read_instance(path: str | Path) -> Instance:
    """Read an instance file. Anything wrong with it raises an InputError that names the field."""
    try:
        check_limit("file size in bytes", Path(path).stat().st_size, MAX_FILE_BYTES)
        return _parse(json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_instance(instance: Instance, path: str | Path) -> None:
    """Write an instance whose actions are a :class:`Box`."""
    box, kernel = instance.actions, instance.balls[0].kernel
    if not isinstance(box, Box):
        raise InputError("an instance file holds bounds, weights and integer columns, but not other rules")
    transform = {} if kernel.transform is None else {"transform": kernel.transform}
    content = {
        "format": INSTANCE_FORMAT,
        "nominal": instance.nominal,
        "shifts": [
            {"samples": ball.samples, "synthetic": ball.synthetic, "radius": ball.radius}
            for ball in instance.balls
        ],
        "kernel": {"name": kernel.name, "gamma": kernel.gamma, **transform},
        "delta": instance.delta,
        "cost": box.cost,
        "lower": box.lower,
        "upper": box.upper,
        "weights": box.weights,
        "integer": box.integer,
        "names": instance.names,
        "rivals": instance.rivals,
        "points": instance.points,
    }
    with replacing(path) as scratch:
        scratch.write_bytes(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY))


def _parse(content: Any) -> Instance:
    # The format comes first: another format may have other fields.
    version = content.get("format", INSTANCE_FORMAT) if isinstance(content, dict) else INSTANCE_FORMAT
    if version != INSTANCE_FORMAT or version is True:
        raise InputError(f"format is {version!r}, but this release reads format {INSTANCE_FORMAT}")
    fields = _fields(content, "the instance", _REQUIRED, _OPTIONAL)
    shifts = [
        Shift(**_fields(shift, f"shifts[{index}]", ("samples", "radius"), ("synthetic",)))
        for index, shift in enumerate(_list(fields, "shifts"))
    ]
    kernel = _fields(fields.get("kernel", {}), "kernel", (), ("name", "gamma", "transform"))
    if kernel.get("gamma") == "median":
        del kernel["gamma"]
    nominal, rivals = (
        as_vector(fields["nominal"], "nominal"),
        as_count(_whole(fields.get("rivals", 1)), "rivals"),
    )
    size = len(nominal) // rivals - 1
    lower = as_vector(fields["lower"], "lower (one bound for each weight of nominal)", size)
    integer = [_whole(column) for column in _list(fields, "integer")]
    box = Box(lower, fields["upper"], fields.get("cost", "l1"), fields.get("weights"), integer)
    points = as_matrix(fields["points"], "points", size)
    names = [str(name) for name in _list(fields, "names")]
    return Instance.from_shifts(
        nominal, shifts, box, points, fields["delta"], Kernel(**kernel), names, rivals
    )


def _fields(value: Any, where: str, required: tuple[str, ...], optional: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{where} must be a JSON object")
    for name in value:
        if name not in required + optional:
            raise unknown_name(f"field of {where}", name, required + optional)
    for name in required:
        if name not in value:
            raise InputError(f"{where} lacks the field {name!r}")
    return value


def _list(fields: dict[str, Any], name: str) -> list[Any]:
    value = fields.get(name, [])
    if not isinstance(value, list):
        raise InputError(f"{name} must be a list")
    return value


def _whole(value: Any) -> Any:
    """JSON has one kind of number, and many programs write 1 as 1.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"the field {name!r} is given twice")
        fields[name] = value
    return fields
