"""In a question of several hops, finds the hop that went astray from what the expected passage is about.

If another trace retrieved "Celia Yilmaz studied at Tavistock", and Tavistock was expected, then this run had to ask
about Celia Yilmaz. The step that was given her name and did not follow it up is the cause.
"""

from collections.abc import Iterable

from detection.checks.retrieval import query_of
from detection.findings import Finding, family_of, quoted
from detection.steps import Step
from detection.text import Text, capitalised, share
from forensics.lineage.trail import CHECK, Lineage

MOST_NAMES, MOST_STEPS = 12, 24


def lost_bridge(lineage: Lineage, passages: Iterable[Text]) -> Finding | None:
    """`passages` hold the expected answer."""
    view, right = lineage.view, lineage.right
    searches = [step for step in lineage.steps if step.kind == "search" and step in lineage.path]
    if len(searches) < 2 and all(len(view.runs_of(step)) < 2 for step in view.work if step.kind == "model"):
        return None  # It is built to search once.
    stating = (max(passage.sentences, key=right.within) for passage in passages)
    names = dict.fromkeys(view.texts[name] for sentence in stating for name in capitalised(sentence.raw))
    bridges = [name for name in names if name.terms and name.terms.isdisjoint(right.text.terms)][:MOST_NAMES]
    documents = {document.text for search in searches for document in search.documents[:20]}
    # German gives every noun a capital. A word that many documents have names no one thing.
    bridges = [b for b in bridges if len(b.words) > 1 or sum(b.terms <= text.terms for text in documents) < 3]
    asked = [view.question.terms, *(query_of(search, view).terms for search in searches)]
    if any(bridge.terms <= terms for bridge in bridges for terms in asked):
        return None  # The right thing was asked about.
    for search in reversed(searches):
        query = query_of(search, view)
        # Only a name in a passage on what was asked can be that hop's result.
        near = [d.text for d in search.documents[:20] if query.names and query.names <= d.text.terms]
        for bridge in bridges:
            if any(bridge.spaced in t.spaced and bridge.terms <= t.names for t in near) and (
                loser := _loser(lineage, search, bridge)
            ):
                message = (
                    f"was given {quoted(bridge.raw)}, under which the expected answer is found, and did not use it"
                )
                finding = Finding(
                    0.7, message, [(loser.input, bridge.raw), (loser.made, None)], loser, family_of(loser)
                )
                finding.symptom, finding.check = True, CHECK
                return finding
    return None


def _loser(lineage: Lineage, search: Step, bridge: Text) -> Step | None:
    """The first step to drop the name; or, if it went all the way into the answer, the last model."""
    later = [step for step in lineage.view.after(search, MOST_STEPS) if step in lineage.path and not step.fetches]
    takers = [step for step in later if share(bridge.terms, step.input.terms) == 1 and not lineage.view.routes(step)]
    takers = [step for step in takers if not (step.grades or step.picks_a_field or step.kind == "decision")]
    dropped = (step for step in takers if not bridge.terms <= step.content_terms)
    return next(dropped, next((step for step in reversed(takers) if step.kind == "model"), None))
