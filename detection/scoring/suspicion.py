"""The chance that a run went wrong: a logistic regression over its findings and the signs of a struggle."""

from math import log, log1p

from detection.checks.supported.answers import grounding_of
from detection.findings import Finding
from detection.grounding.lexicon import FRAMING
from detection.readers import encoder, similarity
from detection.run.context import OWN_ROLES
from detection.run.soft_errors import gives_nothing, went_wrong
from detection.run.speech_cues import asks_back, hands_over, hedges, second_thoughts
from detection.run.view import TraceView
from detection.scoring.weights import Features, chance, shipped
from detection.text import share

WORTH_ENCODING = 0.5  # From this suspicion, a run with claims of its own is read by the encoder too.
GRAVE = ("warning", "error")
MOST_TURNS, USUAL_WORDS = 100, 200
LEAST_OF_FAILED = 0.8


def logit(score: float) -> float:
    bounded = min(max(score, 0.02), 0.98)
    return log(bounded / (1 - bounded))


def suspicion_of(view: TraceView, findings: list[Finding]) -> float:
    features, weights = features_of(view, findings), shipped()
    found = chance(weights.suspicion, features)
    if found >= WORTH_ENCODING and similarity.has_claims(view) and (reader := encoder.load()):
        found = chance(weights.suspicion_with_encoder, features | similarity.of_answer(view, reader))
    return LEAST_OF_FAILED + (1 - LEAST_OF_FAILED) * found if any(f.severity == "error" for f in findings) else found


def features_of(view: TraceView, findings: list[Finding]) -> Features:
    """A dialogue has signs of its own, since there a refusal or a question back is often the right thing to say."""
    worth = sorted(
        {(f.feature or f.check): logit(f.score) for f in findings if f.severity in GRAVE}.values(), reverse=True
    )
    models = [step for step in view.work if step.kind == "model"]
    acting, answer = [step for step in models if step.acts], view.answer
    found: dict[str, float] = {
        "gravest finding": sum(worth[:1]),
        "other findings": sum(worth[1:3]),
        "trouble": log1p(sum(map(went_wrong, view.fetchers))),
        "repeats": log1p(len(view.fetchers) - len({(step.component, step.input.text) for step in view.fetchers})),
        "words while acting": log1p(sum(len(step.made.main.words) for step in acting) / USUAL_WORDS),
    }
    if view.is_dialogue:
        writes = [step for step in acting if step.writes]
        found |= {
            "dialogue": 1,
            "actions": log1p(len(acting)),
            "writes": log1p(sum(len(s.made.fields) for s in writes)),
        }
        found |= {"figures": log1p(len(answer.values)), "goes it alone": not any(map(hands_over, acting))}
    else:
        found |= {
            "agent": bool(acting),
            "hedges": log1p(sum(hedges(step.made.main) for step in models[-MOST_TURNS:])),
            "second thoughts": log1p(sum(second_thoughts(step.made.main) for step in models[-MOST_TURNS:])),
            "denials": min(answer.negations / (len(answer.words) + 20) * 25, 1),
            "asks back": asks_back(answer),
            "gives nothing": gives_nothing(answer),
            "never looked": bool(models) and not view.fetchers and not acting,
        }
        found |= _of_support(view)
    return {name: float(value) for name, value in found.items() if value}


def _of_support(view: TraceView) -> Features:
    """How little of the question the results cover, and how little of the answer's wording is theirs."""
    author = view.author
    if not (author and author.context and (grounding := grounding_of(author))):
        return {}
    given = [entry.text for entry in author.context.entries[-MOST_TURNS:] if entry.role not in OWN_ROLES]
    own = author.made.said.terms - FRAMING
    passages = [
        text for step in view.fetchers[-MOST_TURNS:] for text in [d.text for d in step.documents] or [step.made.text]
    ]
    setting = (
        "from documents" if any(step.kind == "search" for step in view.fetchers) or not view.fetchers else "from tools"
    )
    return {
        "unsupported": grounding.score,
        f"new words {setting}": len(own.difference(*(text.terms for text in given))) / (len(own) + 1),
        "uncovered": 1 - max((share(view.subject, text.terms) for text in passages), default=0),
    }
