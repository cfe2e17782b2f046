"""The `if` of a workflow's job, in as much of GitHub's expression language as ours use."""

import re

_TOKEN = re.compile(r"'[^']*'|&&|\|\||[!=]=|[!(),]|[\w.-]+|\S")
# GitHub ignores the case of strings, and takes null for an empty one.
_FUNCTIONS = {
    "contains": lambda whole, part: part.lower() in (whole or "").lower(),
    "startsWith": lambda whole, part: (whole or "").lower().startswith(part.lower()),
    "always": lambda: True,
    "cancelled": lambda: False,
}


def holds(condition, contexts):
    tokens = _TOKEN.findall(condition)
    value = _either(tokens, contexts)
    assert not tokens, f"Left over: {tokens}"
    return value


def _take(tokens, *wanted):
    return tokens.pop(0) if tokens and tokens[0] in wanted else None


def _either(tokens, contexts):
    values = [_both(tokens, contexts)]
    while _take(tokens, "||"):
        values.append(_both(tokens, contexts))
    return any(values)


def _both(tokens, contexts):
    values = [_comparison(tokens, contexts)]
    while _take(tokens, "&&"):
        values.append(_comparison(tokens, contexts))
    return all(values)


def _comparison(tokens, contexts):
    left = _operand(tokens, contexts)
    if operator := _take(tokens, "==", "!="):
        right = _operand(tokens, contexts)
        return ((left or "").lower() == (right or "").lower()) == (operator == "==")
    return left


def _operand(tokens, contexts):
    token = tokens.pop(0)
    if token == "!":
        return not _operand(tokens, contexts)
    if token == "(":
        value = _either(tokens, contexts)
        assert _take(tokens, ")")
        return value
    if token.startswith("'"):
        return token[1:-1]
    if _take(tokens, "("):
        arguments = []
        while not _take(tokens, ")"):
            arguments.append(_operand(tokens, contexts))
            _take(tokens, ",")
        return _FUNCTIONS[token](*arguments)
    first, *names = token.split(".")
    value = contexts[first]
    for name in names:
        value = (value or {}).get(name)
    return value
