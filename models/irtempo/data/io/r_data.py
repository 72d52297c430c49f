"""R's .rds and .RData files. rdata parses them without R, so no code in them is ever run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType
from rdata.parser._xdr import ParserXDR

from irtempo.data.io.formats import Sheet, require_bytes, require_shape
from irtempo.data.io.variables import Variable, variables_table
from irtempo.errors import DataError

MAX_R_OBJECTS = 4_000_000
"""Each text in a column is an object, which takes some 300 bytes while the file is read."""

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_VECTORS = {RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR}


@contextmanager
def _well_formed() -> Iterator[None]:
    """Refuse objects that are not built as R builds them, or that the parser does not know."""
    try:
        yield
    except (
        NotImplementedError,
        RecursionError,
        LookupError,
        AssertionError,
        TypeError,
        AttributeError,
    ) as error:
        raise DataError(
            "it is damaged, or holds R objects that cannot be read. Save the table alone, with saveRDS()."
        ) from error


@_well_formed()
def r_sheets(content: bytes, name: str, encoding: str | None) -> dict[str, Sheet]:
    """The data frames and matrices in an unpacked file, by name; a lone one in an .rds file is named ""."""
    body = memoryview(content)[5 * content.startswith(b"RD") :]
    if body[:2] != b"X\n":
        raise DataError("it is not in R's usual binary format. Save it again with saveRDS() or save().")
    with warnings.catch_warnings(action="ignore"):
        parsed = _Parser(body[2:]).parse_all()
    objects = _Objects(encoding or parsed.extra.encoding or "utf-8")
    tables = dict(objects.tables(parsed.object))
    if not tables:
        raise DataError("it holds no data frame or matrix.")
    return {
        label: Sheet(
            partial(
                objects.table, found, f"'{name}' was read as R data" + f", from '{label}'" * bool(label) + "."
            )
        )
        for label, found in tables.items()
    }


class _Parser(ParserXDR):
    """Refuses long lists and sequences by their stated length, before they are built."""

    def __init__(self, body: memoryview) -> None:
        sequences = {kind: partial(self._sequence, kind) for kind in (b"compact_intseq", b"compact_realseq")}
        super().__init__(
            body,
            expand_altrep=True,
            altrep_constructor_dict={
                **DEFAULT_ALTREP_MAP,
                **sequences,
                b"deferred_string": self._numbers_as_text,
            },
        )
        self._objects, self._bytes = 0, len(body)

    def _parse_vector_value(self, *references: Any) -> list[RObject]:
        self._count(self.parse_int())
        self.file.seek(-4, 1)
        return super()._parse_vector_value(*references)

    def _sequence(self, kind: bytes, state: RObject) -> Any:
        self._bytes += 8 * int(state.value[0])
        require_bytes(self._bytes)
        return DEFAULT_ALTREP_MAP[kind](state)

    def _numbers_as_text(self, state: RObject) -> Any:
        """R puts off as.character(numbers). The numbers serve as well."""
        return state.value[0].info, state.value[0].value

    def _count(self, objects: int) -> None:
        self._objects += max(objects, 0)
        if self._objects > MAX_R_OBJECTS:
            raise DataError(
                f"it holds over {MAX_R_OBJECTS:,} texts. "
                "Turn its columns of text into factors, or save it as CSV or Parquet."
            )


class _Objects:
    """Reads tables out of parsed objects, and passes over functions, models and the like."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding  # of text that is not marked with its own

    def tables(self, found: RObject, name: str = "") -> Iterator[tuple[str, RObject]]:
        """Each table in a workspace or in plain lists, with its name."""
        about = self._pairs(found.attributes)
        if "data.frame" in self._words(about.get("class")) or _is_matrix(found, about):
            yield name, found
        elif found.info.type is RObjectType.LIST and not name:
            for label, member in self._pairs(found).items():
                yield from self.tables(member, label)
        elif found.info.type is RObjectType.VEC and "class" not in about:
            labels = self._words(about.get("names")) or [""] * len(found.value)
            for number, (label, member) in enumerate(zip(labels, found.value, strict=True), 1):
                yield from self.tables(member, f"{name}{'$' * bool(name)}{label or number}")

    @_well_formed()
    def table(self, found: RObject, opening: str) -> pd.DataFrame:
        """A data frame or a matrix. Row names that are text come first, in a column without a name."""
        about = self._pairs(found.attributes)
        variables = list(self._variables("", found))
        rows = about["dimnames"].value[0] if "dimnames" in about else about.get("row.names")
        if rows is not None and rows.info.type is RObjectType.STR:
            variables.insert(0, Variable("", self._values(rows)))
        require_shape(len(variables[0].values) if variables else 0, len(variables))
        return variables_table(variables, opening)

    def _variables(self, name: str, found: RObject) -> Iterator[Variable]:
        """The columns in an object. Those of a nested table are named as R prints them."""
        about, prefix = self._pairs(found.attributes), name + "." * bool(name)
        if "data.frame" in self._words(about.get("class")):
            for label, column in zip(self._words(about.get("names")), found.value, strict=True):
                yield from self._variables(prefix + label, column)
        elif _is_matrix(found, about):
            (rows, width), values = map(int, about["dim"].value), self._values(found)
            require_shape(rows, width)
            labels = self._words(about["dimnames"].value[1]) if "dimnames" in about else []
            for k, label in enumerate(labels or [f"V{k + 1}" for k in range(width)]):
                yield Variable(
                    name if name and width == 1 else prefix + label, values[k * rows : (k + 1) * rows]
                )
        elif found.info.type in _VECTORS:
            yield self._variable(name, found, about)
        else:
            raise DataError(f"its column '{name}' holds neither real numbers nor text. Remove or unnest it.")

    def _variable(self, name: str, found: RObject, about: dict[str, RObject]) -> Variable:
        classes, values = self._words(about.get("class")), self._values(found)
        if "factor" in classes:
            levels = dict(enumerate(self._words(about.get("levels"))))
            return Variable(name, values - 1, levels, nominal="ordered" not in classes)
        if "difftime" in classes:
            return Variable(name, values * _SECONDS[self._words(about["units"])[0]])
        if "POSIXct" in classes or "Date" in classes:
            return Variable(
                name,
                pd.to_datetime(values, unit="D" if "Date" in classes else "s", errors="coerce").dt.round(
                    "ms"
                ),
            )
        if "integer64" in classes:
            whole = pd.Series(np.asarray(found.value).view(np.int64), dtype="Int64")
            return Variable(name, whole.mask(whole == np.iinfo(np.int64).min))
        # Columns that came from SPSS or Stata through haven keep their labels and missing values.
        labels, missing = {}, []
        if "labels" in about:
            words = self._words(self._pairs(about["labels"].attributes).get("names"))
            labels = dict(zip(self._values(about["labels"]), words, strict=False))
        if "na_values" in about:
            missing += [(code, code) for code in self._values(about["na_values"])]
        if "na_range" in about:
            missing.append((about["na_range"].value[0], about["na_range"].value[1]))
        return Variable(name, values, labels, missing=missing)

    def _values(self, found: RObject) -> pd.Series:
        if found.info.type is RObjectType.STR:
            return pd.Series([self._text(entry) for entry in found.value], dtype="str")
        return pd.Series(np.ma.filled(found.value.astype(float), np.nan))

    def _words(self, found: RObject | None) -> list[str]:
        if found is None or found.info.type not in _VECTORS:
            return []
        values = self._values(found)
        return (
            values.fillna("").tolist() if values.dtype == "str" else [f"{number:.15g}" for number in values]
        )

    def _text(self, entry: RObject) -> str | None:
        marked = (
            "utf-8"
            if entry.info.gp & CharFlags.UTF8
            else "cp1252"
            if entry.info.gp & CharFlags.LATIN1
            else ""
        )
        return None if entry.value is None else entry.value.decode(marked or self._encoding)

    def _pairs(self, found: RObject | None) -> dict[str, RObject]:
        """The members of a pairlist, such as an object's attributes, by name."""
        pairs = {}
        while found is not None and found.info.type is RObjectType.LIST and found.tag is not None:
            symbol = found.tag.referenced_object or found.tag
            pairs[self._text(symbol.value) or ""], found = found.value
        return pairs


def _is_matrix(found: RObject, about: dict[str, RObject]) -> bool:
    return found.info.type in _VECTORS and "dim" in about and len(about["dim"].value) == 2
