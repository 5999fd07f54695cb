"""The job file's `[data.csv]`: settings for CSV files that are ambiguous."""

import codecs
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Character = Annotated[str, Field(min_length=1, max_length=1)]


class CsvOptions(BaseModel):
    """An option left at None is found from the file, or asked for if the file is ambiguous."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    separator: Character | None = None
    quote: Character = '"'
    escape: Character | None = None
    encoding: str = "utf-8"
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    missing: tuple[str, ...] = ()  # besides the usual spellings
    text: tuple[str, ...] = ()  # columns to keep as they are written
    date_format: str | None = None

    def for_scoring(self) -> dict[str, Any]:
        """The options that are saved with a model, because they say what cells mean in any file."""
        return self.model_dump(
            mode="json", include={"missing", "decimal", "date_format"}, exclude_defaults=True
        )

    def over(self, defaults: dict[str, Any]) -> "CsvOptions":
        """These options, with `defaults` for those that are not set."""
        return CsvOptions(**defaults | self.model_dump(exclude_defaults=True))

    @field_validator("separator", mode="before")
    @classmethod
    def _spelt_tab(cls, value: object) -> object:
        return "\t" if value in ("tab", "\\t") else value

    @field_validator("missing", "text", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            return codecs.lookup(value).name
        except LookupError:
            raise ValueError("expected an encoding such as utf-8, cp1252 or utf-16") from None

    @field_validator("date_format")
    @classmethod
    def _usable_format(cls, value: str | None) -> str | None:
        if value is not None:
            if "%" not in value:
                raise ValueError("expected a format such as %d/%m/%Y")
            datetime.strptime(datetime.now(UTC).strftime(value), value)
        return value
