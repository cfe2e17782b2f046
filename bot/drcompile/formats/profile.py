"""Instructions per Python function, from one profiled sample."""

from drcompile.formats.value import Value


class Profile(Value):
    total: int
