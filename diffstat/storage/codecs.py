"""The kinds of value in a saved file: each writes JSON, and checks it on reading."""

import datetime
import math
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import IO, Any, Protocol

import numpy as np
import pandas as pd


@dataclass
class Store:
    """The open archive, and what has been met in it so far."""

    archive: zipfile.ZipFile
    sizes: dict[str, int] = field(default_factory=dict)  # of the named axes
    members: set[str] = field(default_factory=set)

    def create(self, name: str, deflate: bool = True, size: int = 0) -> IO[bytes]:
        """A new member, for about ``size`` bytes."""
        self.archive.compression = (
            zipfile.ZIP_DEFLATED if deflate else zipfile.ZIP_STORED
        )
        self.archive.compresslevel = 1
        # A member opened by name has a fixed date, so equal results give equal files.
        return self.archive.open(name, "w", force_zip64=size > 2**30)

    def open(self, name: str) -> IO[bytes]:
        require(name in self.archive.namelist(), name, "is missing")
        self.members.add(name)
        return self.archive.open(name)


class Codec(Protocol):
    """``where`` is the value's path in the file, such as ``fit.estimate.params``."""

    def write(self, value: Any, store: Store, where: str) -> Any: ...

    def read(self, saved: Any, store: Store, where: str) -> Any: ...


def require(holds: bool, where: str, fault: str) -> None:
    if not holds:
        raise ValueError(f"{where} {fault}")


@dataclass(frozen=True)
class Scalar:
    """Text, a flag, a count or a float. JSON has no infinity, so that is text."""

    kind: type

    def write(self, value: Any, store: Store, where: str) -> Any:
        value = self.kind(value)
        return str(value) if self.kind is float and not math.isfinite(value) else value

    def read(self, saved: Any, store: Store, where: str) -> Any:
        if self.kind is float and (
            type(saved) is int or saved in ("inf", "-inf", "nan")
        ):
            return float(saved)
        require(type(saved) is self.kind, where, f"is not of type {self.kind.__name__}")
        require(self.kind is not int or saved >= 0, where, "is negative")
        return saved


TEXT, FLAG, COUNT, NUMBER = map(Scalar, (str, bool, int, float))


class Label:
    """The name of a variable, group or level, which keeps its type."""

    def write(self, value: Any, store: Store, where: str) -> Any:
        if isinstance(value, np.bool_ | np.integer | np.floating):
            value = value.item()
        match value:
            case None | str() | int():
                return value
            case float():
                return {"float": NUMBER.write(value, store, where)}
            case tuple():
                return [self.write(part, store, where) for part in value]
            case pd.Interval():
                ends = (value.left, value.right, value.closed)
                return {"interval": self.write(ends, store, where)}
            case datetime.datetime():
                return {"timestamp": value.isoformat()}
            case datetime.date():
                return {"date": value.isoformat()}
        raise ValueError(
            f"the label {value!r} is a {type(value).__name__}, which cannot be saved; "
            "convert such labels to text or numbers"
        )

    def read(self, saved: Any, store: Store, where: str) -> Any:
        match list(saved.items()) if isinstance(saved, dict) else saved:
            case None | str() | int():
                return saved
            case _ if isinstance(saved, list):
                return tuple(self.read(part, store, where) for part in saved)
            case [("float", number)]:
                return NUMBER.read(number, store, where)
            case [("interval", [_, _, str()] as ends)]:
                return pd.Interval(*self.read(ends, store, where))
            case [("timestamp", str(text))]:
                return pd.Timestamp(text)
            case [("date", str(text))]:
                return datetime.date.fromisoformat(text)
        raise ValueError(f"{where} is not a label")


def _compresses(array: Any) -> bool:
    """Whether a sample halves. Deflating other floats is slow, and gains little."""
    step = array.size // 4096 + 1
    study = array.flat[::step].tobytes()
    return len(zlib.compress(study, 1)) < len(study) / 2


class Floats:
    """An array in a member of its own. Each axis is a length, a name or None."""

    def __init__(self, *axes: int | str | None) -> None:
        self.axes = axes

    def write(self, value: Any, store: Store, where: str) -> Any:
        array = np.asarray(value, "<f8")
        with store.create(f"{where}.npy", _compresses(array), array.nbytes) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return f"{where}.npy"

    def read(self, saved: Any, store: Store, where: str) -> Any:
        require(saved == f"{where}.npy", where, "does not name its array")
        with store.open(saved) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is compared only at the end
        require(array.dtype == "<f8", saved, "does not hold floats")
        fits = array.ndim == len(self.axes) and all(
            size
            == (store.sizes.setdefault(axis, size) if isinstance(axis, str) else axis)
            for axis, size in zip(self.axes, array.shape, strict=True)
            if axis is not None
        )
        require(fits, saved, f"has the wrong shape, {array.shape}")
        return array


@dataclass(frozen=True)
class Maybe:
    """A value or None."""

    codec: Codec

    def write(self, value: Any, store: Store, where: str) -> Any:
        return None if value is None else self.codec.write(value, store, where)

    def read(self, saved: Any, store: Store, where: str) -> Any:
        return None if saved is None else self.codec.read(saved, store, where)


@dataclass(frozen=True)
class Many:
    """A list or, if `pair`, a tuple of two."""

    codec: Codec
    pair: bool = False

    def write(self, value: Any, store: Store, where: str) -> Any:
        return [self.codec.write(v, store, f"{where}.{k}") for k, v in enumerate(value)]

    def read(self, saved: Any, store: Store, where: str) -> Any:
        require(isinstance(saved, list), where, "is not a list")
        require(not self.pair or len(saved) == 2, where, "is not a pair")
        items = [self.codec.read(v, store, f"{where}.{k}") for k, v in enumerate(saved)]
        return tuple(items) if self.pair else items


class Record:
    """An object with exactly these fields, each under its name in the file.

    Where the attribute has another name, the field is ``(attribute, codec)``. The class
    takes each attribute as a keyword, without any leading underscore.
    """

    def __init__(self, cls: type, /, **fields: Codec | tuple[str, Codec]) -> None:
        self.cls = cls
        self.fields = {
            name: given if isinstance(given, tuple) else (name, given)
            for name, given in fields.items()
        }

    def write(self, value: Any, store: Store, where: str) -> Any:
        return {
            name: codec.write(getattr(value, attribute), store, f"{where}.{name}")
            for name, (attribute, codec) in self.fields.items()
        }

    def read(self, saved: Any, store: Store, where: str) -> Any:
        require(isinstance(saved, dict), where, "is not a record")
        for name in sorted(saved.keys() ^ self.fields.keys()):
            fault = "is unknown" if name in saved else "is missing"
            raise ValueError(f"{where}.{name} {fault}")
        values = {
            attribute.lstrip("_"): codec.read(saved[name], store, f"{where}.{name}")
            for name, (attribute, codec) in self.fields.items()
        }
        return self.cls(**values)


class OneOf:
    """One of several records, named in the field ``kind``."""

    def __init__(self, **records: Record) -> None:
        self.records = records

    def write(self, value: Any, store: Store, where: str) -> Any:
        for kind, record in self.records.items():
            if type(value) is record.cls:
                return {"kind": kind, **record.write(value, store, where)}
        raise ValueError(f"a {type(value).__name__} cannot be saved")

    def read(self, saved: Any, store: Store, where: str) -> Any:
        require(isinstance(saved, dict), where, "is not a record")
        fields, kinds = dict(saved), list(self.records)
        kind = fields.pop("kind", None)
        require(kind in kinds, f"{where}.kind", f"is {kind!r}, not one of {kinds}")
        return self.records[kind].read(fields, store, where)
