"""Records to plain values and back. cattrs walks their types; these are the leaves."""

import dataclasses
import datetime
import math
from collections.abc import Callable, Hashable
from typing import Any, get_args, get_origin

import cattrs
import numpy as np
import pandas as pd
from cattrs import cols
from cattrs.gen import make_dict_structure_fn

from diffstat._typing import Array, Indices, Mask

Hook = Callable[[Any, Any], Any]
_CONVERTER = cattrs.Converter(forbid_extra_keys=True)
to_plain, from_plain = _CONVERTER.unstructure, _CONVERTER.structure


def _exactly(saved: Any, cls: type) -> Any:
    if type(saved) is not cls:
        raise ValueError(f"it is not of type {cls.__name__}")
    return saved


def _write_number(value: float) -> float | str:
    """JSON has no infinity or NaN, so those are text."""
    return float(value) if math.isfinite(value) else str(float(value))


def _read_number(saved: Any, _: Any = None) -> float:
    spelt = type(saved) is int or saved in ("inf", "-inf", "nan")
    return float(saved) if spelt else _exactly(saved, float)


def _write_array(array: Any) -> Any:
    return np.asarray(array, "<f4" if array.dtype == np.float32 else "<f8")


def _read_array(saved: Any, _: Any) -> Any:
    if not isinstance(saved, np.ndarray):
        raise ValueError(f"the array {saved} is missing")
    return saved


def _write_label(value: Any) -> Any:
    """The name of a variable, group or level, which keeps its type."""
    if isinstance(value, np.bool_ | np.integer | np.floating):
        value = value.item()
    match value:
        case None | str() | int():
            return value
        case float():
            return {"float": _write_number(value)}
        case tuple():
            return list(map(_write_label, value))
        case pd.Interval():
            return {"interval": _write_label((value.left, value.right, value.closed))}
        case datetime.datetime():
            return {"timestamp": value.isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
    raise ValueError(
        f"the label {value!r} is a {type(value).__name__}, which cannot be saved; "
        "convert such labels to text or numbers"
    )


def _read_label(saved: Any, _: Any = None) -> Any:
    match list(saved.items()) if isinstance(saved, dict) else saved:
        case None | str() | int():
            return saved
        case _ if isinstance(saved, list):
            return tuple(map(_read_label, saved))
        case [("float", number)]:
            return _read_number(number)
        case [("interval", [_, _, str()] as ends)]:
            return pd.Interval(*_read_label(ends))
        case [("timestamp", str(text))]:
            return pd.Timestamp(text)
        case [("date", str(text))]:
            return datetime.date.fromisoformat(text)
    raise ValueError("it is not a label")


def _is_list(cls: Any) -> bool:
    return get_origin(cls) is list


def _list_reader(cls: Any) -> Hook:
    """cattrs alone would take any iterable, and leave labels unread."""
    labels = get_args(cls) == (Any,)
    read = cols.list_structure_factory(list[Hashable] if labels else cls, _CONVERTER)
    return lambda saved, cls: read(_exactly(saved, list), cls)


def _record_reader(cls: Any) -> Hook:
    """cattrs alone would give a lost field its default, and so change the results."""
    read = make_dict_structure_fn(cls, _CONVERTER)
    required = {f.name for f in dataclasses.fields(cls) if "optional" not in f.metadata}

    def read_whole(saved: Any, cls: Any) -> Any:
        if absent := required - _exactly(saved, dict).keys():
            raise ValueError(f"{min(absent)!r} is missing")
        return read(saved, cls)

    return read_whole


def register(cls: Any, write: Callable[[Any], Any], read: Hook) -> None:
    """Say how the fields of this type are written and read."""
    _CONVERTER.register_unstructure_hook_func(lambda given: given == cls, write)
    _CONVERTER.register_structure_hook_func(lambda given: given == cls, read)


def register_kinds(base: Any, kinds: dict[str, type]) -> None:
    """One of several records, named in its field ``kind``."""
    names = {cls: kind for kind, cls in kinds.items()}

    def read(saved: Any, _: Any) -> Any:
        fields = dict(_exactly(saved, dict))
        if (kind := fields.pop("kind", None)) not in list(kinds):
            raise ValueError(f"its kind is {kind!r}, not one of {list(kinds)}")
        return _CONVERTER.structure(fields, kinds[kind])

    register(base, lambda value: {"kind": names[type(value)], **to_plain(value)}, read)


def _read_integer(saved: Any, _: Any) -> int:
    if _exactly(saved, int) < 0:
        raise ValueError("it is negative")
    return saved


_SCALARS: dict[type, tuple[Any, Hook]] = {
    str: (str, _exactly),
    int: (int, _read_integer),
    bool: (bool, _exactly),
    float: (_write_number, _read_number),
}
for _cls, (_write, _read) in _SCALARS.items():
    _CONVERTER.register_unstructure_hook(_cls, _write)
    _CONVERTER.register_structure_hook(_cls, _read)
_CONVERTER.register_structure_hook_factory(dataclasses.is_dataclass, _record_reader)
_CONVERTER.register_structure_hook_factory(_is_list, _list_reader)
_CONVERTER.register_unstructure_hook_factory(
    cols.is_namedtuple,
    lambda cls: cols.namedtuple_dict_unstructure_factory(cls, _CONVERTER),
)
_CONVERTER.register_structure_hook_factory(
    cols.is_namedtuple,
    lambda cls: cols.namedtuple_dict_structure_factory(cls, _CONVERTER, True, True),
)
register(Array, _write_array, _read_array)
register(Indices, lambda places: np.asarray(places, "<i8"), _read_array)
register(Mask, np.asarray, _read_array)
# JSON's keys are text, so a mapping from labels is a list of its items.
register(
    dict[Hashable, str],
    lambda mapping: [[_write_label(key), text] for key, text in mapping.items()],
    lambda saved, _: dict(from_plain(saved, list[tuple[Hashable, str]])),
)
register(
    tuple[Any, ...],
    _write_label,
    lambda saved, _: _read_label(_exactly(saved, list)),
)
register(Any, _write_label, _read_label)
register(Hashable, _write_label, _read_label)
