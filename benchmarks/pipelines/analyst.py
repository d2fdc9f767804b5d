"""Text-to-SQL on SQLite: date range, schema lookup, generation, validation with repair, execution, table, narration.

The scripted models work from their input alone. The first draft is sometimes invalid, and is then repaired.
"""

import re
import sqlite3
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.pipelines import chores
from benchmarks.pipelines.corpus import holds, other_number
from benchmarks.pipelines.harness import Case, Pipeline, Split, decoy, fault, step
from benchmarks.pipelines.voice import Json, figure, figures, money, polite, states, stressed

COUNTRIES = {"Germany": "DE", "France": "FR", "Spain": "ES", "Poland": "PL", "Sweden": "SE", "Italy": "IT"}
COMPANIES = ["Alder", "Brightwell", "Corvus", "Dunmore", "Elmstead", "Fenwick", "Granby", "Harlow"]
TRADES = ["Foods", "Labs", "Freight", "Textiles", "Optics", "Marine"]
MONTHS = [f"{date(2025, month, 1):%B}" for month in range(1, 13)]
TABLES = {
    "orders": "CREATE TABLE orders (\n  id INTEGER,\n  customer_id INTEGER,\n  placed_on TEXT, -- ISO date\n"
    "  status TEXT, -- 'paid' or 'refunded'; only paid orders are revenue\n  total INTEGER -- in euro cents\n)",
    "customers": "CREATE TABLE customers (\n  id INTEGER,\n  name TEXT,\n  country TEXT -- ISO code, such as 'NL'\n)",
    "tickets": "CREATE TABLE tickets (\n  id INTEGER,\n  customer_id INTEGER,\n  subject TEXT\n)",
}
INSTRUCTIONS = """You are a SQLite expert. Write one read-only query that answers the question.

Q: How many tickets are there?
SQL: SELECT COUNT(*) FROM tickets
Q: Which customers are in the Netherlands?
SQL: SELECT name FROM customers WHERE country = 'NL' LIMIT 20"""
MEASURES = {
    "revenue": "ROUND(SUM(o.total) / 100.0, 2) AS revenue",
    "average": "ROUND(AVG(o.total) / 100.0, 2) AS avg_order_value",
    "refund": "COUNT(*) AS refunded_orders",
    "customer": "c.name, ROUND(SUM(o.total) / 100.0, 2) AS spend",
}
QUESTIONS = {
    "revenue": ["What was our revenue in {} in {}?", "revenue for {}, {} pls"],
    "average": ["What was the average paid order in {} during {}?"],
    "refund": ["How many orders from {} were refunded in {}?"],
    "customer": ["Who was our biggest customer in {} in {}?", "Top customer by spend, {}, {}?"],
}


@cache
def warehouse() -> sqlite3.Connection:
    rng, database = Random(0), sqlite3.connect(":memory:")
    database.executescript(";".join(TABLES.values()))
    names = rng.sample([" ".join(parts) for parts in product(COMPANIES, TRADES)], 48)
    customers = [(i, name, list(COUNTRIES.values())[i % 6]) for i, name in enumerate(names)]
    database.executemany("insert into customers values (?, ?, ?)", customers)
    for i in range(1500):
        day, status = date(2025, 1, 1) + timedelta(rng.randrange(365)), "refunded" if rng.random() < 0.1 else "paid"
        row = (i, rng.randrange(48), day.isoformat(), status, rng.randint(1500, 190_000))
        database.execute("insert into orders values (?, ?, ?, ?, ?)", row)
    return database


def _topic(question: str) -> tuple[str, str]:
    return next(m for m in MEASURES if m in question), next(c for c in COUNTRIES if c in question)


def _period(question: str, shift: int = 0) -> Json:
    quarter = re.search(r"Q(\d)", question)
    first = 3 * int(quarter[1]) - 3 if quarter else next(i for i, month in enumerate(MONTHS) if month in question)
    start, end = (date(2025 + i // 12, i % 12 + 1, 1) for i in (first + shift, first + shift + (3 if quarter else 1)))
    return {"start": start.isoformat(), "end": (end - timedelta(1)).isoformat()}


def _query(measure: str, code: str, period: Json) -> str:
    return (
        f"SELECT {MEASURES[measure]}\nFROM orders o\nJOIN customers c ON c.id = o.customer_id\n"
        f"WHERE c.country = '{code}'\n  AND o.status = '{'refunded' if measure == 'refund' else 'paid'}'\n"
        f"  AND o.placed_on BETWEEN '{period['start']}' AND '{period['end']}'"
        + ("\nGROUP BY c.name\nORDER BY spend DESC\nLIMIT 3" if measure == "customer" else "")
    )


@step("chain")
def resolve_dates(nl_query: str) -> Json:
    return _period(nl_query, -12 if fault("wrong_year") else -1 if fault("period_off_by_one") else 0)


@step("retriever")
def get_table_info(nl_query: str) -> list[Json]:
    chores.flaky()
    names = ["orders", "customers", *(["tickets"] if len(nl_query) % 3 == 0 else [])]
    if fault("needed_table_missing"):
        names = ["tickets", "customers"]
    tables = [{"table": name, "ddl": TABLES[name]} for name in names]
    if fault("column_notes_lost"):
        return [table | {"ddl": re.sub(" --.*", "", table["ddl"])} for table in tables]
    return tables


def _fenced(sql: str, rng: Random) -> str:
    before = rng.choice(["", "", "Here is the query:\n\n", "This joins orders to their customers.\n"])
    after = rng.choice(
        ["", "", "\n\nBoth ends of the date range are included.", "\nI assumed the order date is meant."]
    )
    return f"{before}```sql\n{sql};\n```{after}"


@step("llm", reads=["resolve_dates", "get_table_info"])
def generate_sql(system: str, nl_query: str, table_info: str, date_range: Json) -> str:
    (measure, country), rng = _topic(nl_query), Random(nl_query)
    if "TABLE orders" not in table_info:
        return "I don't see a table with sales data in this schema, so I can't write that query."
    code = COUNTRIES[country] if "ISO code" in table_info else country
    if wrong := fault("wrong_filter_value"):
        code = wrong.choice([other for other in COUNTRIES.values() if other != code])
    sql = _query(measure, country if fault("literal_in_wrong_form") else code, date_range)
    if fault("filter_left_out"):
        sql = re.sub(r"c.country = '\w+'\n  AND ", "", sql)
    if fault("wrong_join_key"):
        sql = sql.replace("o.customer_id", "o.id")
    if "100.0" in sql and fault("cents_taken_for_euros"):
        sql = sql.replace(" / 100.0", "")
    if "DESC" in sql and fault("sorted_the_wrong_way"):
        sql = sql.replace("DESC", "ASC")
    return _fenced(sql.replace("placed_on", "order_date") if rng.random() < 0.22 else sql, rng)


def strip_markdown(completion: str) -> str | None:
    found = re.search(r"```sql\n(.*?);\n```", completion, re.DOTALL)
    return "\n".join(found[1].splitlines()[:4]) if found and fault("query_cut_short") else found and found[1]


parse_draft = step("parser", reads=["generate_sql"])(strip_markdown)
parse_repair = step("parser", reads=["fix_sql"])(strip_markdown)


@step("validator", reads=["strip_markdown"])
def check_sql(statement: str) -> Json:
    try:
        warehouse().execute(f"EXPLAIN {statement}")
    except sqlite3.Error as error:
        return {"valid": False, "repairable": True, "message": str(error)}
    if fault("harmless_query_rejected"):
        return {"valid": False, "repairable": False, "message": "statement is not read-only"}
    return {"valid": True}


@step("llm", reads=["strip_markdown", "check_sql", "get_table_info"])
def fix_sql(statement: str, db_error: str, table_info: str) -> str:
    fixed = statement.replace("order_date", "placed_on")
    if fault("repair_drops_condition"):
        fixed = re.sub(r"\n  AND o.placed_on.*", "", fixed)
    apology = Random(statement).choice(["Apologies, that column doesn't exist. ", "You're right. ", ""])
    return apology + _fenced(fixed, Random(fixed))


@step("tool", reads=["strip_markdown", "check_sql"])
def execute_query(statement: str) -> Json:
    chores.flaky()
    lagging = fault("replica_behind")
    cursor = warehouse().execute(statement.replace("WHERE", "WHERE o.id < 800 AND") if lagging else statement)
    columns, rows = [column[0] for column in cursor.description], [list(row) for row in cursor]
    if fault("timeout_swallowed"):
        return {"columns": [], "rows": [], "notice": "canceling statement due to statement timeout"}
    if decoy("slow_query_warning"):
        return {"columns": columns, "rows": rows, "notice": "WARNING: full scan of orders, no index could be used"}
    return {"columns": columns, "rows": rows, **({"notice": "replica is 19 hours behind"} if lagging else {})}


@step("chain", reads=["execute_query"])
def to_markdown(columns: list[str], rows: list[list[Any]]) -> str:
    if rows and fault("first_row_taken_for_header"):
        rows = rows[1:]
    rows = [columns, ["---"] * len(columns), *rows]
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join(lines).replace(".", "") if fault("decimal_point_lost") else "\n".join(lines)


@step("llm", reads=["to_markdown", "strip_markdown"])
def narrate(nl_query: str, statement: str, result_table: str) -> str:
    (measure, country), rng = _topic(nl_query), Random(nl_query)
    rows = [line.strip("| ").split(" | ") for line in result_table.splitlines()[2:]]
    if not rows or "None" in rows[0]:
        return rng.choice(["The query returned no data for that period.", "I found nothing matching those filters."])
    row = rows[1] if len(rows) > 1 and fault("wrong_row_reported") else rows[0]
    value, when = float(row[-1]), re.findall(r"\w+ 2025", nl_query)[0]
    if measure != "customer" and (wrong := fault("number_changed")):
        value = float(other_number(str(int(value)), wrong)) + value % 1
    amount, count = stressed(money(value, "EUR", rng), rng), figure(value, rng) if value else "no"
    forms = {
        "revenue": [f"{country} brought in {amount} in {when}.", f"Paid orders add up to {amount}, refunds excluded."],
        "average": [f"The typical paid order in {country} came to {amount}.", f"AOV for {when}: {amount}."],
        "refund": [f"There were {count} refunds in {country} in {when}.", f"I count {count} refunded orders."],
        "customer": [f"{stressed(row[0], rng)} leads, with {amount}.", f"That was {row[0]} ({amount} in {when})."],
    }
    return polite(rng.choice(forms[measure]), rng)


@step("chain")
def ask_data(nl_query: str) -> str:
    date_range = resolve_dates(nl_query)
    table_info = "\n\n".join(table["ddl"] for table in chores.retry(get_table_info, nl_query))
    statement = parse_draft(generate_sql(INSTRUCTIONS, nl_query, table_info, date_range))
    for _ in range(3):
        verdict = check_sql(statement) if statement else {}
        if statement and verdict["valid"]:
            result = chores.retry(execute_query, statement)
            answer = narrate(nl_query, statement, to_markdown(result["columns"], result["rows"]))
            chores.wind_down()
            return answer
        if not statement or not verdict["repairable"]:
            break
        statement = parse_repair(fix_sql(statement, verdict["message"], table_info))
    return "Sorry, I couldn't build a working query for that question."


def cases(data: Path, split: Split) -> Iterator[Case]:
    rng = split.rng()
    for measure, country, when in split.half(list(product(MEASURES, COUNTRIES, [*MONTHS, "Q1", "Q2", "Q3", "Q4"]))):
        question = rng.choice(QUESTIONS[measure]).format(country, f"{when} 2025")
        value = warehouse().execute(_query(measure, COUNTRIES[country], _period(question))).fetchone()[0]
        yield Case({"nl_query": question}, str(value or "no refunds"))


def judge(case: Case, answer: str) -> bool | None:
    if case.expected == "no refunds":
        return True if "no refund" in answer else None if re.search("no data|nothing", answer) else False
    if not case.expected[0].isdigit():
        return holds(answer, case.expected)
    return states(answer, figures(case.expected)[0])


PIPELINE = Pipeline(ask_data, cases, judge, questions=155)
