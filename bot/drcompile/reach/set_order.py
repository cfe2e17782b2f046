"""Finding code that takes the elements of a set in order. The hash seed chooses that order."""

import ast
from collections.abc import Collection

_SETS = {"set", "frozenset"}
_KEEP_ORDER = {"iter", "list", "tuple", "zip", "enumerate", "map", "filter", "islice", "join"}


def set_names(tree: ast.AST) -> set[str]:
    """The variables and attributes that are assigned a set, anywhere in the tree."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and _is_set(node.value, ()):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names |= {ast.unparse(target).rpartition(".")[2] for target in targets}
    return names


def depends_on_order(statement: ast.stmt, sets: Collection[str]) -> bool:
    """Whether the statement's result can depend on the order of a set, such as one named `sets`."""
    return any(_is_set(each, sets) for node in ast.walk(statement) for each in _in_order(node))


def _in_order(node: ast.AST) -> list[ast.expr]:
    """The collections whose order this node passes on. A loop that visits everything does not."""
    match node:
        case ast.For(iter=source):
            stops = any(isinstance(each, ast.Break | ast.Return) for each in ast.walk(node))
            return [source] if stops else []
        case ast.ListComp(generators=loops) | ast.DictComp(generators=loops):
            return [loop.iter for loop in loops]
        case ast.Call(func=ast.Attribute(value=source, attr="pop"), args=[]):
            return [source]
        case ast.Call(func=ast.Name(id="next"), args=[ast.GeneratorExp(generators=loops), *_]):
            return [loop.iter for loop in loops]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments):
            return arguments if name in _KEEP_ORDER else []
        case ast.Starred(value=source) | ast.Assign(targets=[ast.Tuple()], value=source):
            return [source]
    return []


def _is_set(node: ast.expr, sets: Collection[str]) -> bool:
    # A long sum nests to the left, too deep for recursion.
    while isinstance(node, ast.BinOp):
        if _is_set(node.right, sets):
            return True
        node = node.left
    match node:
        case ast.Set() | ast.SetComp():
            return True
        case ast.Call(func=ast.Name(id=name)):
            return name in _SETS
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in sets
    return False
