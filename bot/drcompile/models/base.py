"""What every typed value has in common."""

from pydantic import BaseModel, ConfigDict, ValidationError


class FrozenModel(BaseModel):
    """Immutable, with no unknown fields and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def first_problem(error: ValidationError) -> str:
    """Where and why validation failed, without echoing the data, which may be hostile."""
    problem = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(str(part)[:60] for part in problem["loc"])
    return f"{place}: {problem['msg']}" if place else problem["msg"]
