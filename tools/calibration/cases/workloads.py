"""A library of plain Python that allocates in many ways. Each cost grows in step with SIZE."""

import ast
import dataclasses
import heapq
import json
import re
from fractions import Fraction
from typing import Any

SIZE = 10_000
_LOG_LINE = re.compile(r"(?P<host>[\w.]+) \[(?P<day>\d+)\] (?P<verb>GET|PUT) (?P<path>\S+)")


class Node:
    def __init__(self, weight: int) -> None:
        self.weight = weight
        self.users: set[Node] = set()


@dataclasses.dataclass(frozen=True, order=True)
class Event:
    time: int
    label: str


def dicts() -> int:
    seen: dict[str, int] = {}
    for index in range(SIZE):
        key = "{}-{}".format("row", index * 7919 % 1009).upper().replace("-", "_")
        seen[key] = seen.get(key, 0) + 1
    return len(seen)


def strings() -> int:
    text = ""
    for index in range(SIZE):
        words = f"line {index} of {'the ' * (index % 40)}file".title().split()
        text += " ".join(reversed(words)).ljust(index % 700)
    return len(text)


def object_sets() -> int:
    nodes = [Node(index % 97) for index in range(SIZE)]
    for index, node in enumerate(nodes):
        node.users.update(nodes[index * step % SIZE] for step in (3, 7, 31))
    heavy = {node for node in nodes if node.weight > 40}
    return sum(len(node.users & heavy) for node in nodes)


def regexes() -> int:
    found = 0
    for index in range(SIZE // 2):
        line = f"host{index % 50}.example [{index % 28}] GET /items/{index}?page={index % 9}"
        if match := _LOG_LINE.match(line):
            found += len(re.sub(r"\d+", "N", match["path"]))
    return found


def json_text() -> int:
    rows = [{"id": n, "tags": [f"t{n % 13}", None], "score": n / 7} for n in range(SIZE // 2)]
    return len(json.loads(json.dumps(rows)))


def big_lists() -> int:
    table = [[index * 1.5, (index, -index)] for index in range(5 * SIZE)]
    flat = [cell for row in table for cell in row]
    return len(flat[::2] + flat[1::2])


def tight_loop() -> int:
    return sum(index * index for index in range(10 * SIZE))


def events() -> int:
    queue: list[Event] = []
    for index in range(SIZE // 4):
        heapq.heappush(queue, Event(index * 7919 % 1009, "tick"))
        if len(queue) > 64:
            queue[0] = dataclasses.replace(heapq.heappop(queue), label="seen")
    return len(queue)


def syntax_trees() -> int:
    sources = (f"def f(x):\n    return [x + {n}, g(x.y)]" for n in range(SIZE // 50))
    return sum(len(ast.unparse(ast.parse(source))) for source in sources)


def fractions() -> Any:
    return max(Fraction(n % 89 + 1, 97) * Fraction(3, n % 7 + 1) + n % 5 for n in range(SIZE // 4))
