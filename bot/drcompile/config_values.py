"""The types of the settings' values, which read each value as people write it."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from drcompile.globs import normalize_path
from drcompile.models.costs import Cost
from drcompile.pytest_entry import is_pytest, parse_entry


def _percent(value: object) -> float:
    """Read a percentage such as "1.5%" or "1,5 %". An ambiguous number is an error."""
    text = str(value).strip()
    match = re.fullmatch(r"\+?(\d+(?:[.,]\d*)?|[.,]\d+)\s*([%％]?)", text)
    if not match:
        raise ValueError(f'{text!r} is not a percentage. Write it like "1%" or "1.5%"')
    digits, percent_sign = match.groups()
    number = float(digits.replace(",", "."))
    if number <= 0:
        raise ValueError('it must be above 0%, since counts always have some noise. Try "1%"')
    if not percent_sign:
        raise ValueError(
            f"{text} could be a percentage ({number:g}%) or a fraction ({number * 100:g}%). "
            f'Write "{number:g}%" or "{number * 100:g}%"'
        )
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise ValueError(f'{text} could be "{number:g}%" or "{number * 1000:g}%". Write one')
    return number


def word(value: object) -> object:
    """Normalize one of a fixed set of choices: "Graph Breaks" becomes "graph_breaks"."""
    return re.sub(r"[ -]", "_", value.strip().lower()) if isinstance(value, str) else value


def _strings(value: object) -> object:
    """Accept one string as a list of one, and drop blank entries."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return value
    stripped = [item.strip() if isinstance(item, str) else item for item in items]
    return [item for item in stripped if item != ""]


def _mention(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"[@/!]?\w[\w-]{0,38}", value.strip(), re.ASCII):
        raise ValueError('it must be one word, such as "@bot" or "/perf"')
    return value.strip() if value.strip()[0] in "@/!" else f"@{value.strip()}"


def _seconds(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number of seconds, such as 600")
    return value


def _no_nul(value: str) -> str:
    if "\0" in value:
        raise ValueError("it contains a NUL character, which cannot be passed to a program")
    return value


def _variable_name(name: str) -> str:
    if not name or "=" in name:
        raise ValueError(f"{name!r} cannot name a variable")
    return name


def _merge_method(value: object) -> object:
    return {True: "squash", False: "off"}[value] if isinstance(value, bool) else word(value)


def _variables(value: object) -> object:
    """Read `env`: a table of values, or a list of NAME=VALUE and of names to pass through."""
    if isinstance(value, dict):
        return {
            name: str(item) if type(item) in (int, float) else item for name, item in value.items()
        }
    names = _strings(value)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return value
    entries = (entry.partition("=") for entry in names)
    return {name.strip(): text if equals else None for name, equals, text in entries}


def _valid_entries(suite: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in filter(is_pytest, suite):
        parse_entry(pattern)
    return suite


def project_directory(value: str) -> str:
    """Normalize the path of a project's folder. Raises ValueError with advice."""
    if re.match(r"[/\\~]|[A-Za-z]:", value.strip()) or re.search(r"[*?\[]|::", value):
        raise ValueError('it must be one folder of the repository, such as "packages/core"')
    return normalize_path(value.strip())


Word = BeforeValidator(word)
Percent = Annotated[float, BeforeValidator(_percent)]
Text = Annotated[str, AfterValidator(_no_nul)]
VariableName = Annotated[Text, AfterValidator(_variable_name)]
Strings = Annotated[tuple[Text, ...], BeforeValidator(_strings)]
BlockOn = Annotated[tuple[Annotated[Cost, Word], ...], BeforeValidator(_strings)]
SuiteEntries = Annotated[Strings, AfterValidator(_valid_entries)]
Variables = Annotated[dict[VariableName, Text | None], BeforeValidator(_variables)]
Labels = Annotated[Strings, Field(min_length=1)]


Mention = Annotated[str, BeforeValidator(_mention)]
Seconds = Annotated[float, Field(gt=0, le=86400), BeforeValidator(_seconds)]
MergeMethod = Annotated[Literal["off", "squash", "merge", "rebase"], BeforeValidator(_merge_method)]
Directory = Annotated[Text, AfterValidator(project_directory)]
