"""A run's report for a terminal, for a pull request, and for a CI system's test view."""

import re
from collections.abc import Callable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from tracelens_client.evals.wire import Delta, RunCase, RunReport

CASES_SHOWN, TEXT_LENGTH = 30, 300
HEADLINES = {"ship": "Ship", "block": "Block", "not_enough_evidence": "Not enough evidence"}
CHANGES = {"regressed": "Regressed", "still_failing": "Still failing", "new_failure": "Failing", "fixed": "Fixed"}
# XML cannot hold these, and a terminal would obey some.
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def one_line(text: str) -> str:
    text = printable(" ".join(text.split()))
    return text if len(text) <= TEXT_LENGTH else f"{text[:TEXT_LENGTH]}…"


def as_text(report: RunReport, endpoint: str) -> str:
    lines, notable = [], _notable(report)
    for case in notable[:CASES_SHOWN]:
        lines.append(f"{_label(case)}: {one_line(case.question or case.key)}")
        if case.status != "passed" or case.unproven:
            lines.append(f"    Why: {one_line(case.reason)}")
        if case.diagnosis:
            lines.append(f"    {one_line(case.diagnosis)}")
    if notable[CASES_SHOWN:]:
        lines.append(f"And {len(notable) - CASES_SHOWN:,} more.")
    lines += [""] * bool(lines) + [_counts(report)]
    lines += [f"{name}: {old} -> {new} ({chance})" for name, old, new, chance in _deltas(report)]
    return "\n".join([*lines, f"{_headline(report)}: {one_line(report.reason)}", endpoint + report.path])


def as_markdown(report: RunReport, endpoint: str) -> str:
    url, notable = endpoint + report.path, _notable(report)
    # Only the reasons for a block and for an early end quote names from outside.
    reason = _code(report.reason) if report.recommendation in ("block", None) else report.reason
    lines = [f"## TraceLens: {_headline(report)}", "", reason, ""]
    lines += [f"{_counts(report)} [Run {report.id}]({url}) of {_code(report.dataset)}."]
    lines += _table(("", "Baseline", "This run", "Paired test"), list(_deltas(report)))
    components = [
        (
            _code(row.component_key),
            f"{row.passed} of {row.cases}",
            f"{row.pass_rate.baseline:.0%}" if row.pass_rate else "",
        )
        for row in report.deltas.components[:CASES_SHOWN]
        if row.component_key
    ]
    lines += _table(("Component", "Passed", "Baseline"), components)
    cases = [
        (
            f"[{_label(case)}]({url}/results/{case.result_id})",
            _code(case.question or case.key),
            "" if case.status == "passed" and not case.unproven else _code(case.reason),
            _code(case.diagnosis),
        )
        for case in notable[:CASES_SHOWN]
    ]
    lines += _table(("", "Case", "Why", "Cause"), cases)
    if notable[CASES_SHOWN:]:
        lines += ["", f"And {len(notable) - CASES_SHOWN:,} more."]
    return "\n".join(lines) + "\n"


def as_junit(report: RunReport, endpoint: str, *, blocks: bool) -> bytes:
    """Where the gate lets a run through, its failing cases are skipped: CI should agree with the exit status."""
    suites = Element("testsuites")
    suite = SubElement(
        suites, "testsuite", name=one_line(report.dataset), timestamp=f"{report.created_at:%Y-%m-%dT%H:%M:%S}"
    )
    for case in report.cases:
        name, group = one_line(f"{case.question[:100]} [{case.key}]"), one_line(case.component_key or report.dataset)
        test = SubElement(suite, "testcase", name=name, classname=group, time=f"{(case.duration_ms or 0) / 1000:.3f}")
        if case.status != "passed" or case.unproven:
            tag = "skipped" if not blocks else "failure" if case.status == "failed" else "error"
            link = f"{endpoint}{report.path}/results/{case.result_id}"
            text = "\n".join([*filter(None, map(one_line, (_label(case), case.reason, case.diagnosis))), link])
            SubElement(test, tag, message=one_line(case.reason or report.reason)).text = text
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("tests", str(len(report.cases)))
    suite.set("time", f"{sum(case.duration_ms or 0 for case in report.cases) / 1000:.3f}")
    xml: bytes = tostring(suites, encoding="utf-8", xml_declaration=True)
    return xml


def _headline(report: RunReport) -> str:
    return HEADLINES.get(report.recommendation or "", "Not finished")


def _notable(report: RunReport) -> list[RunCase]:
    changed = (case for case in report.cases if case.change in CHANGES or case.unproven)
    return sorted(changed, key=lambda case: (case.status == "passed", not case.confirmed, case.change != "regressed"))


def _label(case: RunCase) -> str:
    notes = ["confirmed"] * case.confirmed + ["error"] * (case.status == "error")
    return ("No right answer" if case.unproven else CHANGES.get(case.change, "")) + (
        f" ({', '.join(notes)})" if notes else ""
    )


def _counts(report: RunReport) -> str:
    deltas = report.deltas
    counts = f"{report.passed:,} of {report.total:,} passed" + (
        f"; errors: {report.errors:,}." if report.errors else "."
    )
    if report.baseline_id is None:
        return f"{counts} No baseline yet."
    changes = f"{deltas.regressed:,} regressed, {deltas.fixed:,} fixed, {deltas.still_failing:,} still failing"
    return f"{counts} Against run {report.baseline_id}: {changes}."


def _deltas(report: RunReport) -> Iterator[tuple[str, str, str, str]]:
    rows: list[tuple[str, Delta | None, Callable[[float], str]]] = [
        ("Pass rate", report.deltas.pass_rate, "{:.1%}".format),
        ("Median latency", report.deltas.latency_ms, "{:,.1f} ms".format),
        ("Cost a case", report.deltas.cost, "${:.5f}".format),
    ]
    for name, delta, shown in rows:
        if delta and (delta.baseline or delta.current):
            p_value = "p < 0.001" if delta.p_value < 0.001 else f"p = {delta.p_value:.3f}"
            chance = f"{'significant' if delta.significant else 'could be chance'}, {p_value}"
            yield name, shown(delta.baseline), shown(delta.current), chance if delta.change else "unchanged"


def _table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> list[str]:
    lines = [header, ("---",) * len(header), *rows]
    return ["", *(f"| {' | '.join(cells)} |" for cells in lines)] if rows else []


def _code(text: str) -> str:
    """Traced text goes in a code span: there it cannot mention anyone, link, or load an image."""
    text = one_line(text).replace("`", "'").replace("|", "¦")
    return f"`{text}`" if text else ""
