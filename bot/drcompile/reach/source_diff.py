"""What an edit does to a Python file: to its functions, its names and its top-level code."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

Span = tuple[int, int]
"""A function's first line, which may be a decorator's, and its last."""
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

# Decorators that only wrap a function, and register it nowhere.
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "cached_property", "cache"}
_PLAIN_DECORATORS |= {"contextmanager", "overload", "override"}


@dataclass(frozen=True)
class FunctionChange:
    """A function or method that was edited, added or removed. Inner functions are part of it."""

    name: str
    spans: Mapping[str, list[Span]]
    """By side. A name can be defined more than once, or not at all."""
    signature_changed: bool


@dataclass(frozen=True)
class SourceChange:
    """The difference between two versions of a Python file."""

    top_level: bool = False
    """Importing the module now does something else, with effects that cannot be followed."""
    functions: tuple[FunctionChange, ...] = ()
    names: frozenset[str] = frozenset()
    """Names that were added or removed by statements that have no other effect."""
    docstrings: bool = False

    @property
    def changes_code(self) -> bool:
        return bool(self.top_level or self.functions or self.names)


def diff_source(base: bytes | None, head: bytes | None) -> SourceChange:
    """Compare two versions of a file. None means that the side does not have it."""
    try:
        old, new = _Outline(parse(base or b"")), _Outline(parse(head or b""))
    except (SyntaxError, ValueError, RecursionError):
        # The project's Python may be newer than ours, so the file may well be valid.
        return SourceChange(top_level=True)
    functions = []
    for name in dict.fromkeys([*new.functions, *old.functions]):
        before, after = old.functions[name], new.functions[name]
        if before != after:
            spans = {"base": [f.span for f in before], "head": [f.span for f in after]}
            signatures = [f.signature for f in before] != [f.signature for f in after]
            functions.append(FunctionChange(name, spans, signatures))
    top_level, names = base is None or head is None or old.statements != new.statements, set()
    for qualified in old.bindings.keys() | new.bindings.keys():
        was, now = old.bindings[qualified], new.bindings[qualified]
        if was != now:
            names.add(name := qualified.rpartition(".")[2])
            new_value = was and now and [b.value for b in was] != [b.value for b in now]
            # Python itself looks up special names, and it renames private ones.
            top_level |= name != "__version__" and bool(new_value or name.startswith("__"))
    names |= _moved(old.exported, new.exported)
    # A module that is imported in a cycle sees only the names that are bound so far.
    kept = {name for name, bindings in old.bindings.items() if bindings and new.bindings[name]}
    before_imports, after_imports = old.imports_before(kept), new.imports_before(kept)
    names |= {name for name in before_imports if before_imports[name] != after_imports[name]}
    return SourceChange(top_level, tuple(functions), frozenset(names), old.texts != new.texts)


def parse(source: bytes) -> ast.Module:
    """Parse a file, without printing warnings about it."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def outer_functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, FunctionNode]]:
    """Yield the functions that are not inside another function, with their qualified names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FunctionNode):
            yield prefix + child.name, child
        elif not isinstance(child, ast.expr):
            inner = f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            yield from outer_functions(child, inner)


def span_of(function: FunctionNode) -> Span:
    first = min(node.lineno for node in (function, *function.decorator_list))
    return first, function.end_lineno or function.lineno


@dataclass(frozen=True)
class _Function:
    signature: str
    body: str
    span: Span = field(compare=False)


@dataclass(frozen=True)
class _Binding:
    """A statement that only gives a name a value."""

    value: str
    position: int
    """How many of the other statements come before it."""


class _Outline:
    """A module, taken apart so that each kind of edit shows in one part. It empties the tree."""

    def __init__(self, tree: ast.Module) -> None:
        self.texts = sorted(_remove_docstrings(tree))
        self.functions: dict[str, list[_Function]] = defaultdict(list)
        for name, node in list(outer_functions(tree)):
            yields = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node))
            body, node.body = "".join(map(ast.dump, node.body)), []
            signature = f"{ast.dump(node)} {yields}"
            self.functions[name].append(_Function(signature, body, span_of(node)))
        self.bindings: dict[str, list[_Binding]] = defaultdict(list)
        self.statements: list[str] = []
        self.exported: list[str] = []
        """The names in `__all__`."""
        self._module_names: list[tuple[str, bool]] = []
        self._add(tree.body, "")

    def imports_before(self, names: Collection[str]) -> dict[str, frozenset[str]]:
        """For each of these names at module level, which of them are imported before it."""
        imported: frozenset[str] = frozenset()
        found = {}
        for name, is_import in self._module_names:
            if name in names:
                found[name] = imported
                imported = imported | {name} if is_import else imported
        return found

    def _add(self, statements: list[ast.stmt], prefix: str) -> None:
        for node in statements:
            if isinstance(node, ast.If) and _last_name(node.test) == "TYPE_CHECKING":
                self._add(node.orelse, prefix)
            elif isinstance(node, ast.ClassDef):
                body, node.body = node.body, []
                self.statements.append(ast.dump(node))
                self._add(body, f"{prefix}{node.name}.")
                methods = sorted(each.name for each in body if isinstance(each, FunctionNode))
                self.statements.append(f"end of the class {_sees_methods(node) and methods}")
            elif not prefix and (exported := _exported_names(node)) is not None:
                self.exported += exported
                self.statements.append("__all__")
            elif values := _bound_values(node, in_class=bool(prefix)):
                if isinstance(node, FunctionNode):
                    self.statements += map(ast.dump, _evaluated(node))
                if not prefix:
                    is_import = isinstance(node, ast.Import | ast.ImportFrom)
                    self._module_names += [(name, is_import) for name in values]
                for name, value in values.items():
                    self.bindings[prefix + name].append(_Binding(value, len(self.statements)))
            elif not isinstance(node, ast.Pass):
                self.statements.append(ast.dump(node))


def _sees_methods(node: ast.ClassDef) -> bool:
    """Whether a decorator or a metaclass is handed the class's methods, and may list them."""
    handlers = [*node.decorator_list, *(keyword.value for keyword in node.keywords)]
    names = {_last_name(each.func if isinstance(each, ast.Call) else each) for each in handlers}
    return bool(names - {"dataclass", "final", "ABCMeta"})


def _moved(old: list[str], new: list[str]) -> set[str]:
    """The names that only one list has, or whose place among the others differs."""
    common = set(old) & set(new)
    pairs = zip_longest(*([name for name in names if name in common] for names in (old, new)))
    return (set(old) ^ set(new)) | {name or other for name, other in pairs if name != other}


def _exported_names(node: ast.stmt) -> list[str] | None:
    """The names in a plain `__all__ = [...]`. None for any other statement."""
    match node:
        case ast.Assign(targets=[ast.Name(id="__all__")], value=ast.List() | ast.Tuple() as value):
            return list(map(str, ast.literal_eval(value))) if _is_literal(value) else None
    return None


def _remove_docstrings(tree: ast.Module) -> list[str]:
    texts = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | FunctionNode):
            text = ast.get_docstring(node, clean=False)
            if text is not None:
                texts.append(f"{getattr(node, 'name', '')} {text}")
                del node.body[0]
    return texts


def _bound_values(node: ast.stmt, *, in_class: bool) -> dict[str, str]:
    """Describe the value that a statement gives each name. Empty if it is not that simple."""
    if isinstance(node, FunctionNode):
        plain = all(_last_name(each) in _PLAIN_DECORATORS for each in node.decorator_list)
        return {node.name: "a function"} if plain else {}
    if in_class:  # A dataclass, an enum or a metaclass gives meaning to any attribute.
        return {}
    match node:
        # The modules that an import loads show in the probe, which compares them between the sides.
        case ast.Import(names=aliases):
            return {alias.asname or alias.name.split(".")[0]: alias.name for alias in aliases}
        case ast.ImportFrom(module=module, names=aliases, level=level):
            if module != "__future__" and aliases[0].name != "*":
                return {a.asname or a.name: f"{level} {module} {a.name}" for a in aliases}
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if _is_literal(value):
            return {name: ast.dump(value)}
    return {}


def _evaluated(function: FunctionNode) -> Iterator[ast.expr]:
    """Yield the defaults and annotations that may do something when the function is defined."""
    arguments = function.args
    defaults = filter(None, (*arguments.defaults, *arguments.kw_defaults))
    yield from (default for default in defaults if not _is_literal(default))
    parts = (node for part in (arguments, function.returns) if part for node in ast.walk(part))
    yield from (node for node in parts if isinstance(node, ast.Call | ast.NamedExpr))


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def _last_name(node: ast.expr) -> str | None:
    """Return `b` for both `b` and `a.b`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)
