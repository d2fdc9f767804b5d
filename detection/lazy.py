"""A property that is computed once. That of `functools` takes a lock in Python 3.11, and is not written in C."""

from propcache.api import cached_property as lazy

__all__ = ["lazy"]
