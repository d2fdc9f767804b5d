"""Loads the modules in which users define validators of their own."""

from collections.abc import Iterable
from importlib import import_module


class ValidatorError(ValueError):
    """A module of validators could not be loaded. The message is for users."""


def load_validators(module_names: Iterable[str]) -> None:
    """Import each module: its `@check` functions register themselves."""
    for name in filter(None, map(str.strip, module_names)):
        try:
            import_module(name)
        except Exception as error:
            raise ValidatorError(f"cannot load the validators in {name}: {type(error).__name__}: {error}") from error
