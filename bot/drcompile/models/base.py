"""The base class of the models, and how a model is read from a versioned JSON file."""

import json
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from drcompile.errors import UserError

Amount = Annotated[int, Field(strict=True, ge=0, lt=2**56)]


class FrozenModel(BaseModel):
    """An immutable model that rejects unknown fields, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NewerFormatError(UserError):
    """A later release wrote the file, so this release must not overwrite it."""


Model = TypeVar("Model", bound=FrozenModel)


def read_versioned(
    kind: type[Model], data: bytes, *, name: str, version: int, max_bytes: int, advice: str
) -> Model:
    """Validate untrusted JSON whose `format` field holds its version, or raise a `UserError`.

    The error starts with the file's `name`. If the file is damaged, it ends with `advice`.
    """
    if len(data) > max_bytes:
        raise UserError(
            f"{name} is over the limit of {max_bytes // 2**20} MiB. Measure fewer benchmarks."
        )
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        problem = _first_problem(error)
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        fields, problem = None, "it is cut short or not JSON"
    file_version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(file_version, int) and file_version > version:
        raise NewerFormatError(
            f"{name} is in format {str(file_version)[:20]}, and this version reads format "
            f"{version}. Upgrade Dr. Compile in every job."
        )
    raise UserError(f"{name} is not valid ({problem}). {advice}")


def _first_problem(error: ValidationError) -> str:
    """Say where and why validation failed, without echoing the data, which may be hostile."""
    problem = error.errors(include_input=False, include_url=False)[0]
    field = ".".join(str(key)[:60] for key in problem["loc"])
    return f"{field}: {problem['msg']}" if field else problem["msg"]
