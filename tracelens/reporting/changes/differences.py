"""What differs between the set-ups of two samples of runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, get_args

from msgspec import Struct

from tracelens.reporting.changes.prompts import FIXED_SHARE, Template, templates
from tracelens.reporting.changes.setups import Component, Kind, Run, Setting, Setup
from tracelens.reporting.changes.significance import Share, only_in

KINDS = get_args(Kind)  # The likeliest to matter first.
Subject = tuple[str, str, Kind, str]
USUAL_SHARE = 0.15
# What is in the prompts of only one or two people may be their own details.
FEWEST_PEOPLE, MOST_FROM_A_PERSON = 3, 1 / 4


class Change(Struct):
    app: str
    component: str
    kind: Kind
    name: str  # Of the tool, parameter or step.
    before: str  # Empty where there was none.
    after: str

    @property
    def sentence(self) -> str:
        if self.kind == "version":
            return f"The version went from {self.before or 'unset'} to {self.after or 'unset'}"
        if self.kind == "step":
            return f"{self.component} {'now runs' if self.after else 'no longer runs'} {self.name}"
        what = {"tool": f"the tool {self.name}", "parameter": self.name}.get(self.kind, f"the {self.kind}")
        if self.is_short:
            return f"{self.component}: {what} went from {self.before or 'unset'} to {self.after or 'unset'}"
        return (
            f"{self.component}: {what} {'was added' if not self.before else 'changed' if self.after else 'was removed'}"
        )

    @property
    def is_short(self) -> bool:
        """Its sentence says it all."""
        values = self.before + self.after
        return self.kind in ("step", "version") or (self.kind in ("model", "parameter") and "\n" not in values)


class Difference(NamedTuple):
    change: Change
    mark: Setting | str  # A setting or a phrase that only one side has.
    is_new: bool  # That side is the later one.

    @property
    def subject(self) -> Subject:
        return self.change.app, self.change.component, self.change.kind, self.change.name

    def marks(self, run: Run) -> bool | None:
        """None if the run does not use the component."""
        setup = run.setups.get(Component(self.change.app, self.change.component))
        if setup is None:
            return None
        if isinstance(self.mark, str):
            return any(self.mark in prompt.text for prompt in setup.prompts)
        return self.mark in setup.settings


class Usage:
    """How one component was used in a sample."""

    def __init__(self, uses: list[tuple[str, Setup]]) -> None:
        self.runs = len(uses)
        self.settings = Counter(setting for _, setup in uses for setting in setup.settings)
        self.failures = Share(sum(setup.failed for _, setup in uses), len(uses))
        self.people = {person for person, _ in uses}
        most = math.ceil(len(uses) * MOST_FROM_A_PERSON) if len(self.people) >= FEWEST_PEOPLE else len(uses)
        taken = Counter[str]()
        self.prompts = []
        for person, setup in uses:
            taken[person] += 1
            self.prompts += setup.prompts if taken[person] <= most else []
        self.texts = [prompt.text for prompt in self.prompts]

    @cached_property
    def templates(self) -> list[Template]:
        return templates(self.prompts)

    def having(self, mark: Setting | str) -> Share:
        if isinstance(mark, str):
            return Share(sum(mark in text for text in self.texts), len(self.texts))
        return Share(self.settings[mark], self.runs)

    def usual(self, kind: Kind, name: str, also: Setting | None = None) -> str:
        found = [
            (setting.value, runs / self.runs)
            for setting, runs in self.settings.most_common()
            if setting[:2] == (kind, name) and (runs >= USUAL_SHARE * self.runs or setting == also)
        ]
        return found[0][0] if len(found) == 1 else ", ".join(f"{value} ({share:.0%})" for value, share in found)


Sample = dict[Component, Usage]


def sample_of(runs: Sequence[Run]) -> Sample:
    uses: defaultdict[Component, list[tuple[str, Setup]]] = defaultdict(list)
    for run in runs:
        for component, setup in run.setups.items():
            uses[component].append((run.person, setup))
    return {component: Usage(found) for component, found in uses.items()}


def differences(before: Sample, after: Sample) -> list[Difference]:
    found: list[Difference] = []
    for component in sorted(before.keys() & after.keys()):
        old, new = before[component], after[component]
        found += _of_settings(component, old, new)
        if min(len(old.people), len(new.people)) >= FEWEST_PEOPLE or old.people == new.people:
            found += _of_prompts(component, old, new)
    return sorted(found, key=lambda difference: KINDS.index(difference.change.kind))


def _of_settings(component: Component, old: Usage, new: Usage) -> Iterator[Difference]:
    said = set()
    for this, other in ((new, old), (old, new)):
        for setting in sorted(this.settings):
            kind, name, _ = setting
            if kind == "step" and this.having(setting).rate < FIXED_SHARE:
                continue  # Which steps an agent picks depends on what it is asked.
            if (kind, name) not in said and only_in(this.having(setting), other.having(setting)):
                said.add((kind, name))
                change = Change(*component, kind, name, old.usual(kind, name), new.usual(kind, name, setting))
                if change.before != change.after:
                    yield Difference(change, setting, this is new)


def _of_prompts(component: Component, old: Usage, new: Usage) -> Iterator[Difference]:
    said = set[tuple[str, str]]()
    for this, other in ((new, old), (old, new)):
        shared = frozenset[str]().union(*(template.phrases for template in other.templates))
        still_used = {template.text for template in this.templates}
        replaced = [template for template in other.templates if template.text not in still_used]
        for template in this.templates:
            own = sorted(template.phrases - shared, key=lambda phrase: (-len(phrase), phrase))
            mark = next((phrase for phrase in own if only_in(this.having(phrase), other.having(phrase))), None)
            twin = max(replaced, key=lambda twin: len(twin.phrases & template.phrases), default=None)
            pair = (twin.text if twin else "", template.text)
            pair = pair if this is new else (pair[1], pair[0])
            if mark and pair[0] != pair[1] and pair not in said:
                said.add(pair)
                yield Difference(Change(*component, "prompt", "", *pair), mark, this is new)
