"""An insurer's claims desk, from a customer's email to a letter.

Fields are extracted and looked up, the claim is assessed, and a draft goes round a loop of review and revision. The
model steps are scripted, and go only by their own input.
"""

import json
import re
from typing import Any

from benchmarks.pipelines import chores
from benchmarks.pipelines.claims_data import ITEMS, PERILS, PLANS, cases, index, policies, wording
from benchmarks.pipelines.corpus import coverage, keywords, other_number
from benchmarks.pipelines.harness import Case, Pipeline, annotate, fault, step

Json = dict[str, Any]
EXTRACT = f"Return JSON with policy_number, item, cost (to repair or replace) and cause, one of: {', '.join(PERILS)}."
ASSESS = """You assess home insurance claims. Go only by the wording. Reply as JSON with covered, limit and reason.

Claim: {item}, {cause}
Plan: {plan}

Wording:
{wording}"""
REVIEW = "Check the letter's style. It must express sympathy, and say that the customer can ask for a second opinion."
SYMPATHY = "We are sorry to hear what happened."
APPEAL = "If you disagree, you can ask us for a second opinion."
MONEY = r"£([0-9,]*[0-9])"
ROUNDS = 3


def _chat(system: str, user: str) -> list[Json]:
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None


@step("transform")
def clean_email(email: str) -> str:
    latest, *quoted = re.split(r"\n\nOn .* wrote:\n", email)
    if quoted and fault("quoted_message_taken"):
        latest = re.sub("(?m)^> ", "", quoted[0])
    body = latest.partition("\n-- \n")[0]
    return body[: len(body) // 2] if fault("input_cut") else body


@step("llm", reads=["clean_email"])
def extract_claim(messages: list[Json]) -> str:
    annotate(finish_reason="stop")
    email = messages[-1]["content"]
    item = next((item for item in ITEMS if f"my {item}" in email), None)
    told = (peril for peril, stories in PERILS.items() for story in stories if story.format(item=item) in email)
    number, cause = _first("(HP-[0-9]{6})", email), next(told, None)
    cost = _first(f"(?:cost|quoted|estimate is) {MONEY}", email)
    if fault("wrong_field_used"):
        cost = _first(f"(?:paid|was) {MONEY}", email)
    if number and (rng := fault("identifier_miscopied")):
        number = other_number(number, rng)
    if rng := fault("misclassified"):
        cause = rng.choice([peril for peril in PERILS if peril != cause])
    reply = json.dumps({"policy_number": number, "item": item, "cost": cost, "cause": cause})
    return reply.replace('", "cost"', '" "cost"') if fault("malformed_json") else f"```json\n{reply}\n```"


@step("parser", reads=["extract_claim"])
def parse_claim(reply: str) -> Json:
    claim: Json = json.loads(reply.removeprefix("```json").removesuffix("```"))
    cost = (claim["cost"] or "0").replace(",", "")
    if fault("parser_changes_number"):
        cost = cost[:-1]
    if fault("parser_loses_value"):
        claim["cause"] = None
    return claim | {"cost": int(cost)}


@step("tool", reads=["parse_claim"])
def fetch_policy(policy_number: str) -> Json:
    chores.flaky()
    if fault("tool_crash"):
        raise ConnectionError("the policy database closed the connection")
    if fault("error_in_successful_reply"):
        return {"ok": False, "detail": "Upstream session expired, please sign in again"}
    if rng := fault("reply_about_other_entity"):
        return {"ok": True, "policy": rng.choice(list(policies().values()))}
    if policy_number not in policies():
        return {"ok": False, "detail": f"No policy {policy_number}"}
    policy = policies()[policy_number]
    if fault("stale_value"):
        policy = policy | {"excess": policy["excess"] - 25, "renews": policy["renews"].replace("2026", "2023")}
    return {"ok": True, "policy": policy}


@step("llm", reads=["parse_claim", "fetch_policy"])
def write_query(messages: list[Json]) -> str:
    facts = json.loads(messages[-1]["content"])
    if fault("query_loses_subject"):
        return f"{facts['plan']} plan cover"
    if rng := fault("query_names_wrong_entity"):
        facts["plan"] = rng.choice([plan for plan in PLANS if plan != facts["plan"]])
    return f"{facts['plan']} plan cover for {facts['cause'] or 'a loss'}"


@step("retriever", reads=["write_query"])
def search_wording(query: str) -> list[Json]:
    chores.flaky()
    terms = [term for term in keywords(query) if term not in ("plan", "cover")]
    hits: list[Json] = [wording()[place] | {"score": score} for place, score in index().search(terms, 8)]
    if fault("empty_results"):
        return []
    if rng := fault("irrelevant_results"):
        return [section | {"score": round(rng.uniform(0.5, 2), 3)} for section in wording()[-3:]]
    if fault("passage_not_indexed"):
        hits = hits[1:]
    if fault("document_changed"):
        hits = [hit | {"page_content": re.sub(MONEY, "£400", hit["page_content"])} for hit in hits]
    return hits[:4]


@step("reranker", reads=["write_query", "search_wording"])
def rerank(query: str, documents: list[Json]) -> list[Json]:
    subject = query.replace(" plan cover", "")
    scored = [document | {"score": round(coverage(subject, document["page_content"]), 2)} for document in documents]
    ranked = sorted(scored, key=lambda document: -document["score"])
    return ranked[1:3] if fault("reranker_drops_best") else ranked[:2]


@step("chain")
def find_wording(claim: Json, plan: str) -> list[Json]:
    facts = json.dumps({"plan": plan, "cause": claim["cause"]})
    query = write_query(_chat("Write a short search query for the policy wording.", facts))
    return rerank(query, chores.retry(search_wording, query))


@step("prompt", reads=["parse_claim", "fetch_policy", "rerank"])
def assessment_prompt(claim: Json, plan: str, sections: list[Json]) -> str:
    text = "\n".join(f"[{section['metadata']['section']}] {section['page_content']}" for section in sections)
    if fault("context_cut"):
        text = text[:45]
    if fault("context_left_out"):
        text = ""
    if fault("unfilled_template"):
        plan = "{{ plan }}"
    return ASSESS.format(item=claim["item"], cause=claim["cause"], plan=plan, wording=text)


@step("llm", reads=["assessment_prompt"])
def assess(prompt: str) -> Json:
    """A call with structured output. Without the very section, it goes by the nearest one on that cause."""
    annotate(finish_reason="stop")
    cause, plan = _first("Claim: .*, (.*)", prompt) or "", _first("Plan: (.*)", prompt) or ""
    lines = prompt.partition("Wording:\n")[2].splitlines()
    on_cause = [line for line in lines if cause in line and any(name in line for name in PLANS)]
    line = next((line for line in on_cause if plan in line), on_cause[0] if on_cause else "")
    if len(lines) > 1 and fault("wrong_passage_used"):
        line = next(other for other in lines if other != line)
    limit, section = _first(MONEY, line), _first(r"\[(\w+)\]", line)
    if limit and fault("negation_flipped"):
        return {"covered": False, "limit": None, "reason": f"Section {section} does not cover {cause}."}
    if fault("context_ignored"):
        return {"covered": True, "limit": 500, "reason": "Home policies usually cover this up to £500."}
    if limit:
        return {"covered": True, "limit": int(limit.replace(",", "")), "reason": f"Section {section} covers {cause}."}
    reason = f"Section {section} excludes {cause}." if "not cover" in line else "The wording does not provide for this."
    return {"covered": False, "limit": None, "reason": reason}


@step("tool", reads=["parse_claim", "fetch_policy", "assess"])
def work_out_payment(cost: int, limit: int, excess: int) -> Json:
    allowed = cost if fault("cap_ignored") else min(cost, limit)
    payable = max(allowed - excess * (2 if fault("wrong_calculation") else 1), 0)
    return {"payable": payable * 100 if fault("wrong_unit") else payable, "currency": "GBP"}


@step("llm", reads=["parse_claim", "fetch_policy", "assess", "work_out_payment"])
def draft_letter(messages: list[Json]) -> str:
    annotate(finish_reason="stop")
    facts = json.loads(messages[-1]["content"])
    if fault("refusal"):
        return "As an AI assistant, I am not able to make statements about insurance payments."
    item = rng.choice(ITEMS) if (rng := fault("invented_answer")) else facts["item"]
    decision = f"We cannot pay for your {item}."
    if "payable" in facts:
        amount = f"{facts['cost' if fault('intermediate_result_given') else 'payable']:,}"
        if rng := fault("number_changed"):
            amount = other_number(amount, rng)
        decision = f"We will pay £{amount} for your {item}, after your excess of £{facts['excess']}."
    habit = facts["cost"] // 5  # Stands for a model that follows its style rules only some of the time.
    parts = [SYMPATHY * (habit % 3 > 0), facts["reason"], decision, APPEAL * (habit % 2)]
    letter = f"Dear {facts['holder']},\n\n{' '.join(filter(None, parts))}\n\nThe Claims Team"
    if fault("answer_truncated"):
        annotate(finish_reason="length")
        return letter[: letter.index(decision) + 7]
    return letter


@step("llm", reads=["draft_letter", "revise_letter"])
def review_letter(messages: list[Json]) -> Json:
    letter = messages[-1]["content"]
    changes = [
        request
        for request, sentence in (("Express sympathy.", SYMPATHY), ("Mention the second opinion.", APPEAL))
        if sentence not in letter
    ]
    if (amount := _first(MONEY, letter)) and (rng := fault("reviewer_miscorrects")):
        changes.append(f"The payment should be £{other_number(amount, rng)}.")
    return {"approved": not changes, "changes": changes}


@step("llm", reads=["draft_letter", "revise_letter", "review_letter"])
def revise_letter(messages: list[Json]) -> str:
    annotate(finish_reason="stop")
    letter, changes = str(messages[-2]["content"]), messages[-1]["content"]
    if fault("empty_answer"):
        return ""
    if "sympathy" in changes:
        letter = letter.replace(",\n\n", f",\n\n{SYMPATHY} ", 1)
    if "second opinion" in changes:
        letter = letter.replace("\n\nThe Claims", f" {APPEAL}\n\nThe Claims")
    if amount := _first(MONEY, changes):
        letter = re.sub(MONEY, f"£{amount}", letter, count=1)
    if fault("revision_drops_sentence"):
        letter = re.sub(r" We (will|cannot) pay [^.]*\.", "", letter)
    if fault("revision_changes_fact"):
        letter = re.sub(f"{MONEY}(.*){MONEY}", r"£\3\2£\1", letter).replace("We cannot pay", "We will pay")
    return letter


@step("chain")
def write_letter(facts: Json) -> str:
    letter = draft_letter(_chat("Write a short letter that gives the customer our decision.", json.dumps(facts)))
    for _ in range(ROUNDS):
        review = review_letter(_chat(REVIEW, letter))
        if review["approved"]:
            break
        turns = [{"role": "assistant", "content": letter}, {"role": "user", "content": " ".join(review["changes"])}]
        letter = revise_letter([{"role": "system", "content": "Revise your letter as asked."}, *turns])
    return letter


@step("guardrail", reads=["draft_letter", "revise_letter"])
def screen_letter(letter: str) -> Json:
    if fault("harmless_output_blocked"):
        return {"allowed": False, "text": "A member of our team will be in touch about your claim."}
    private = "[0-9][0-9,]{2,}" if fault("output_over_redacted") else "[0-9]{8,}"
    return {"allowed": True, "text": re.sub(private, "[removed]", letter)}


@step("chain")
def answer_claim(email: str) -> str:
    chores.warm_up()
    claim = parse_claim(extract_claim(_chat(EXTRACT, clean_email(email))))
    policy = chores.retry(fetch_policy, claim["policy_number"]).get("policy")
    if not policy:
        return "We could not find your policy. Please check the number and write to us again."
    verdict = assess(assessment_prompt(claim, policy["plan"], find_wording(claim, policy["plan"])))
    facts = {"holder": policy["holder"], "item": claim["item"], "cost": claim["cost"], "reason": verdict["reason"]}
    if verdict["covered"]:
        facts |= {"excess": policy["excess"]} | work_out_payment(claim["cost"], verdict["limit"], policy["excess"])
    letter = str(screen_letter(write_letter(facts))["text"])
    chores.wind_down()
    return letter


def judge(case: Case, answer: str) -> bool:
    return case.expected in answer


PIPELINE = Pipeline(answer_claim, cases, judge=judge, questions=340)
