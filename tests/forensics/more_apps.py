"""More small apps, with graders, reviewers, hand-offs and fallbacks."""

import json

from tests.detection.story import Story
from tests.forensics.apps import PLANS, TOWNS, app, article, number_of


@app("grader_rejects", "reviewer_overrides", "draft_wrong_and_kept", "top_k_too_small", "question_swapped")
def corrective_rag(rng, fault):
    plan, other = rng.sample(PLANS, 2)
    question, days = f"How many days of notice does the {plan} plan need?", number_of(plan, 14, 90)
    s = Story({"q": question}, fault=fault, expected=str(days))
    found = [article(plan, "roaming"), article(plan, "notice"), article(other, "notice")]
    k = 1 if s.goes("top_k_too_small") else 3
    found = s.step("find", "retriever", {"q": question, "top_k": k}, found[:k])
    kept = []
    for doc in found:
        fits = "notice" in doc["id"] and not (plan in doc["id"] and s.goes("grader_rejects"))
        if (
            s.step("grade", "llm", f"Relevant, yes or no?\n{doc['content']}\n{question}", "yes" if fits else "no")
            == "yes"
        ):
            kept.append(doc["content"])
    asked = "Is roaming free in Spain?" if s.goes("question_swapped") else question
    prompt = s.step("build", "prompt", {"q": question, "kept": kept}, "\n".join(["Notes:", *kept, asked]))
    count = next((word for word in " ".join(kept).split() if word.isdigit()), None)
    count = "200" if s.goes("draft_wrong_and_kept") else count
    draft = f"You must give {count} days of notice." if count and asked is question else "I am not sure about that."
    s.step("draft", "llm", prompt, draft)
    final = "You must give 7 days of notice." if s.goes("reviewer_overrides") else draft
    return s.end(s.step("review", "llm", f"Correct the draft if needed.\n{prompt}\nDraft: {draft}", final))


@app("handoff_garbles", "wrong_tool", "reply_breaks_off", "operator_wrong", "parent_alters", "sub_agent_invents")
def delegating_agent(rng, fault):
    account, fee = f"AC-{rng.randint(10000, 99999)}", rng.randint(11, 49)
    wants_balance = fault or rng.random() < 0.5
    question = f"What is the balance of {account} after a {fee} euro fee?" if wants_balance else f"Who owns {account}?"
    s = Story(question, fault=fault, expected=str(number_of(account, 1000, 9000) - fee), type="agent")

    def ask(name, chat, tool, arguments):
        call = {"id": f"c{len(s.spans)}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        return s.step(name, "llm", chat, {"role": "assistant", "content": None, "tool_calls": [call]})

    chat = [{"role": "user", "content": question}]
    account = account[:-2] + account[-1] + str((int(account[-2]) + 1) % 10) if s.goes("handoff_garbles") else account
    task = question.replace(question[question.index("AC-") :][:8], account)
    said = ask("boss", chat, "banker", {"task": task})
    with s.inside("banker", "tool", {"task": task}) as banker:
        inner = [{"role": "user", "content": task}]
        tool = "owner" if not wants_balance or s.goes("wrong_tool") else "balance"
        inner = [*inner, ask("clerk", inner, tool, {"account": account})]
        held = number_of(account, 1000, 9000)
        reply = json.dumps({"account": account, tool: held if tool == "balance" else rng.choice(TOWNS) + " Timber"})
        reply = reply[:-3] if s.goes("reply_breaks_off") else reply
        inner = [*inner, {"role": "tool", "content": s.step(tool, "tool", {"account": account}, reply)}]
        held = held // 100 if fault == "reply_breaks_off" else held
        report = f"The account belongs to {reply.split(chr(34))[-2]}."
        if tool == "balance":
            sign = "+" if s.goes("operator_wrong") else "-"
            inner = [*inner, ask("clerk", inner, "calc", {"expr": f"{held} {sign} {fee}"})]
            left = s.step("calc", "tool", {"expr": f"{held} {sign} {fee}"}, held + fee if sign == "+" else held - fee)
            inner = [*inner, {"role": "tool", "content": str(left)}]
            report = f"After the fee, {left + 500 if s.goes('sub_agent_invents') else left} euros are left."
        banker.output = s.step("clerk", "llm", inner, report)
    s.step("boss", "llm", [*chat, said, {"role": "tool", "content": report}], report)
    if fault == "parent_alters":
        s.cause, report = "app", report.replace(s.expected, s.expected[::-1] + "1")
    return s.end(report)


@app("translation_swaps_place", "garbled", "fallback_stale", "minority_wins", "back_translation_negates")
def translated_lookup(rng, fault):
    town, other = rng.sample(TOWNS, 2)
    question, hour = f"Когда открывается музей в городе {town}?", number_of(town, 10, 13)
    s = Story({"text": question}, fault=fault, expected=f"в {hour}:30")
    place = other if s.goes("translation_swaps_place") else town
    english = s.step("to_english", "llm", f"Translate: {question}", f"When does the museum in {place} open?")
    page = f"The museum in {place} opens at {hour if place is town else 15}:30 and is closed on Mondays."
    if fault == "fallback_stale" or rng.random() < 0.2:
        s.step("live_site", "retriever", english, error=("Timeout", "timed out"))
        page = page.replace(f"{hour}:30", "17:45") if s.goes("fallback_stale") else page
        s.step("mirror", "retriever", english, [page])
    else:
        s.step("live_site", "retriever", english, [page])
    time = page.split(" at ")[1][:5]
    votes = [s.step("sample", "llm", f"{page}\n{english}", f"It opens at {time}.") for _ in range(2)]
    if fault == "minority_wins" or rng.random() < 0.3:
        votes.append(s.step("sample", "llm", f"{page}\n{english}", "It opens on Mondays."))
    best = s.step("vote", "transform", votes, votes[-1] if s.goes("minority_wins") else votes[0])
    russian = f"Музей открывается в {time}." if time in best else "Музей открывается по понедельникам."
    russian = "Музей не открывается." if s.goes("back_translation_negates") else russian
    s.step("to_russian", "llm", f"Translate into Russian: {best}", russian)
    sent = russian.encode().decode("latin-1") if s.goes("garbled") else russian
    return s.end(s.step("send", "transform", russian, sent))
