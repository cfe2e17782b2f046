"""Holding the fake to GitHub's OpenAPI description, through githubkit's models of it."""

import enum
import json
import types
import typing
from datetime import date, datetime
from functools import cache

from githubkit_schemas.v2022_11_28 import models
from pydantic import BaseModel

_PLACEHOLDERS = {str: "", int: 0, float: 0, bool: False, list: [], dict: {}}
_PLACEHOLDERS |= {datetime: "2020-01-01T00:00:00Z", date: "2020-01-01"}


def shaped(name, values):
    """`values`, with a placeholder for each other field that GitHub always sends."""
    model = getattr(models, name)
    whole = _fill(model, values)
    model.model_validate_json(json.dumps(whole))
    return whole


def check_request(name, body):
    model = getattr(models, name)
    assert not body.keys() - _fields(model).keys(), f"{name} does not take {body}"
    model.model_validate(body)


def _fill(annotation, value):
    options = _options(annotation)
    if isinstance(value, list):
        (item,) = next(typing.get_args(each) for each in options if typing.get_origin(each) is list)
        return [_fill(item, each) for each in value]
    if not isinstance(value, dict):
        return value
    model = next(each for each in options if _is_model(each))
    fields = _fields(model)
    assert not value.keys() - fields.keys(), (
        f"{model.__name__} has no {value.keys() - fields.keys()}"
    )
    return _skeleton(model) | {key: _fill(fields[key].annotation, v) for key, v in value.items()}


@cache
def _fields(model):
    return {field.alias or name: field for name, field in model.model_fields.items()}


@cache
def _skeleton(model):
    fields = _fields(model).items()
    return {key: _placeholder(field.annotation) for key, field in fields if field.is_required()}


def _placeholder(annotation):
    options = _options(annotation)
    if type(None) in options:
        return None
    first = options[0]
    if typing.get_origin(first) is typing.Literal:
        return typing.get_args(first)[0]
    return (
        _skeleton(first) if _is_model(first) else _PLACEHOLDERS[typing.get_origin(first) or first]
    )


@cache
def _options(annotation):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _options(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return [option for each in arguments for option in _options(each)]
    unset = origin is typing.Literal and isinstance(arguments[0], enum.Enum)
    return [] if unset else [annotation]


def _is_model(annotation):
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)
