"""Runs GraphQL on GitHub's own schema, which checks each query and each answer."""

from functools import cache

import graphql

from tests.support.act.tools import ROOT, lacking
from tests.support.fake_github.graph import Graph
from tests.support.fake_github.rest import Refusal

_SCHEMA = ROOT / ".tools/schema.graphql"


@cache
def schema():
    if not _SCHEMA.exists():
        lacking("GitHub's GraphQL schema is missing. `make test` downloads it.")
    return graphql.build_schema(_SCHEMA.read_text("utf-8"), assume_valid=True, no_location=True)


@cache
def _checked(query):
    document = graphql.parse(query)
    assert not (problems := graphql.validate(schema(), document)), problems
    return document


def answer(call, rights, page_size):
    query, variables = call.body["query"], call.body["variables"]
    assert all(f"${name}:" in query for name in variables)
    root = Graph(call.hub, call.by, rights, page_size).root()
    result = graphql.execute_sync(schema(), _checked(query), root, variable_values=variables)
    errors = []
    for error in result.errors or ():
        if not isinstance(refusal := error.original_error, Refusal):
            raise error
        errors.append({"type": refusal.status, "message": refusal.message})
    return {"data": result.data} | ({"errors": errors} if errors else {})
