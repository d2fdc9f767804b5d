"""How each sender is pointed at TraceLens."""

from pathlib import Path

import msgspec
from msgspec import Struct

EXAMPLE_ADDRESS = "http://127.0.0.1:8000"


class Recipe(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str
    about: str = ""
    over: str | None = None  # The recipe that this one adds to.
    install: str = ""
    settings: str = ""
    language: str = "python"
    code: str = ""

    @property
    def shell(self) -> str:
        return f"{self.install}\n{self.settings}".strip()


RECIPES = msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, Recipe])


def whole(key: str, address: str = EXAMPLE_ADDRESS) -> Recipe:
    """A recipe for the server at `address`, together with the one that it adds to."""
    recipe = RECIPES[key]
    parts = [RECIPES[recipe.over], recipe] if recipe.over else [recipe]

    def joined(field: str, between: str = "\n") -> str:
        texts = (getattr(part, field).strip() for part in parts)
        return between.join(filter(None, texts)).replace(EXAMPLE_ADDRESS, address)

    return msgspec.structs.replace(
        recipe, install=joined("install"), settings=joined("settings"), code=joined("code", "\n\n")
    )
