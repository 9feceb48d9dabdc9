"""Calling a tool's code, and turning what it returns into data: tables, rows, arrays and lazy queries."""

import dataclasses
import enum
import inspect
import io
import itertools
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sgr_core._concurrency import in_thread
from sgr_core.messages import File, Image
from sgr_core.tools.outcomes import Outcome

MAX_ITEMS = 1_000_000  # of one iterator, which may have no end
_SCALARS = (str, int, float, bool, type(None))
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_TO_DATA_METHODS = (
    "to_dicts",  # a polars table
    "to_pylist",  # an Arrow table
    "to_list",
    "tolist",  # an array
    "_asdict",  # a SQLAlchemy row
    "to_dict",
    "as_dict",
)


class NoDataForm(TypeError):
    """A tool returned something that cannot be given to a model. Only the tool's author can mend that."""


async def call_for_data(function: Callable[[], Any]) -> Any:
    """Call a tool's code and return its result as data, without blocking the event loop.

    A sync function's result is read on the function's own thread, to which a database cursor may be tied.
    """
    if inspect.iscoroutinefunction(function):
        value = await function()
    else:
        value = await in_thread(lambda: _unless_async(function()))
        if inspect.isawaitable(value):
            value = await value
    if _is_async_iterable(value):
        value = [item async for item in value]
    return value if _is_small_data(value) else await in_thread(plain_data, value)


def _unless_async(value: Any) -> Any:
    is_async_only = _is_async_iterable(value) and not isinstance(value, Iterable)
    return value if inspect.isawaitable(value) or is_async_only else plain_data(value)


def _is_async_iterable(value: Any) -> bool:
    return hasattr(type(value), "__aiter__")


def _is_small_data(value: Any, depth: int = 3) -> bool:
    """Tell cheaply that a value needs no conversion, which spares most calls a thread."""
    if type(value) in (dict, list) and depth and len(value) <= 32:
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return all(_is_small_data(item, depth - 1) for item in items)
    return type(value) in _SCALARS


def plain_data(value: Any) -> Any:
    """Replace all in a value that JSON cannot hold with its data. Raises `NoDataForm` where there is none."""
    try:
        return _convert(value)
    except RecursionError:
        raise NoDataForm("a value that contains itself, or is nested too deeply") from None


def _convert(value: Any) -> Any:
    if type(value) in _SCALARS or isinstance(value, Outcome | Image | File | enum.Enum):
        return value
    if isinstance(value, Mapping):
        return {_key(key): _convert(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_convert(item) for item in value]
    if isinstance(value, bytes | bytearray | memoryview):
        return _text_or_note(bytes(value))
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(type(value)):
        return _fields(value)
    if (data := _from_library(value)) is not value:
        return _convert(data)
    if isinstance(value, str) or (not isinstance(value, Iterable) and _is_known_to_pydantic(value)):
        return value
    return _convert(_from_object(value))


def _key(key: Any) -> Any:
    if isinstance(key, tuple):  # as after grouping by several columns
        return ", ".join(filter(None, (str(_key(part)) for part in key)))
    return key if isinstance(key, str | int | float) or _is_known_to_pydantic(key) else str(key)


def _is_known_to_pydantic(value: Any) -> bool:
    try:
        to_jsonable_python(value)
    except (ValueError, TypeError):
        return False
    return True


def _text_or_note(data: bytes) -> str:
    try:
        if "\0" not in (text := data.decode()):
            return text
    except UnicodeDecodeError:
        pass
    return f"[{len(data):,} bytes of binary data]"


def _fields(value: Any) -> Any:
    """Return the fields of a pydantic model or a dataclass, through its own serializers where they can do it."""
    is_model = isinstance(value, BaseModel)
    fields = dict(value) if is_model else {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    if any(isinstance(item, Image | File) for item in fields.values()):
        shown = value.model_dump().keys() if is_model else fields.keys()
        return _convert({name: fields[name] for name in fields if name in shown})
    try:
        return to_jsonable_python(value, inf_nan_mode="strings", fallback=_convert)
    except ValueError:  # it holds binary data, or a value with no data form
        return _convert(value.model_dump(by_alias=True, warnings=False) if is_model else fields)


def _from_library(value: Any) -> Any:
    """Return the data of a well-known library's object, or else the object. This imports no library."""
    if _is_a(value, "pandas", "DataFrame") or _is_a(value, "pandas", "Series"):
        return _from_pandas(value)
    if type(value).__name__ in ("NaTType", "NAType"):  # the missing values of pandas
        return None
    if _is_a(value, "numpy", "ndarray") or _is_a(value, "numpy", "generic"):
        if value.dtype.names:  # a record, or an array of them
            return list(value) if value.ndim else {name: value[name] for name in value.dtype.names}
        is_time = value.dtype.kind in "mM"  # `tolist` would give nanoseconds
        return (value.astype(str) if is_time else value).tolist()
    if _is_a(value, "polars", "LazyFrame"):
        return value.collect()
    if _is_a(value, "django.db.models", "Model"):
        return {field.attname: getattr(value, field.attname) for field in value._meta.concrete_fields}
    if _is_a(value, "peewee", "Model"):
        return value.__data__
    if hasattr(type(value), "__mapper__"):  # a SQLAlchemy model
        return {column.key: getattr(value, column.key) for column in value.__mapper__.column_attrs}
    if _has(value, "fetchone") and getattr(value, "description", None):  # a database cursor
        names = [column[0] for column in value.description]
        return [_record(names, row) if isinstance(row, tuple) else row for row in _items(value)]
    return value


def _from_pandas(table: Any) -> Any:
    is_series, index = _is_a(table, "pandas", "Series"), getattr(table, "index", None)
    if is_series and table.index.is_unique and table.index.nlevels == 1:
        return table.to_dict()
    if index is not None and (is_series or any(index.names) or index.dtype.kind not in "iu"):
        table = table.reset_index(allow_duplicates=True)  # an index that is no row number is data
    if len(set(table.columns)) < len(table.columns):
        return [_record(list(table.columns), row) for row in table.itertuples(index=False)]
    return table.to_dict("records")


def _record(names: list[Any], row: Iterable[Any]) -> dict[Any, Any]:
    """Name a row's values. A name that comes twice, as after a join, gets its column's number."""
    record: dict[Any, Any] = {}
    for number, (name, item) in enumerate(zip(names, row, strict=True), 1):
        record[f"{name}_{number}" if name in record else name] = item
    return record


def _from_object(value: Any) -> Any:
    """Return the data of any other object, by the methods that its class has."""
    if isinstance(value, io.BytesIO | io.StringIO):
        return value.getvalue()
    if isinstance(value, io.IOBase):
        return value.read()
    for name in _TO_DATA_METHODS:
        if _has(value, name):
            return getattr(value, name)()
    if _has(value, "_repr_png_") and (picture := value._repr_png_()):  # as Pillow's images have
        return Image.from_bytes(picture, "image/png")
    if isinstance(value, types.SimpleNamespace):
        return vars(value)
    if hasattr(type(value), "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in value.__attrs_attrs__ if field.repr}
    is_query = _has(value, "all") or _has(value, "execute")  # its text is SQL, and not its rows
    if _has(value, "keys") and _has(value, "__getitem__") and not is_query:  # a database row
        names = list(value.keys())
        is_unique = len(set(names)) == len(names)
        return {name: value[name] for name in names} if is_unique else _record(names, value)
    has_own_text = any("__str__" in vars(cls) for cls in type(value).__mro__[:-1])
    if isinstance(value, Iterable) and (is_query or not has_own_text):
        return _items(value)
    if _MEMORY_ADDRESS.search(text := str(value)):
        raise NoDataForm(f"an object of the class {type(value).__qualname__}")
    return text


def _items(iterable: Iterable[Any]) -> list[Any]:
    items = list(itertools.islice(iterable, MAX_ITEMS + 1))
    if len(items) > MAX_ITEMS:
        raise NoDataForm(f"more than {MAX_ITEMS:,} items")
    return items


def _is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _has(value: Any, method: str) -> bool:
    return callable(getattr(type(value), method, None))
