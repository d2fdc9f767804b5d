"""The tools that are served, in the order in which an agent needs them."""

from detection.llm import untrusted
from forensics.investigation.submission import HOW_TO_CLAIM
from tracelens.mcp import actions, eval_runs, investigation, traces
from tracelens.mcp.tools import Tool

INSTRUCTIONS = f"""TraceLens holds the traces of an LLM app, and names the step that made a run answer badly.
To debug: list_failures, get_trace on an example, then outline_trace, open_step and follow_value to check the \
diagnosis. A step's name and component usually match a function in the app's code. With a full key, record what you \
found with submit_diagnosis, and keep the trace as a regression test with make_case.
{untrusted.WARNING}"""

TOOLS = {
    tool.name: tool
    for tool in (
        Tool(traces.list_failures),
        Tool(traces.search_traces),
        Tool(traces.get_trace),
        Tool(investigation.outline_trace),
        Tool(investigation.open_step),
        Tool(investigation.search_steps),
        Tool(investigation.follow_value),
        Tool(traces.compare_traces),
        Tool(actions.flag_trace, writes=True),
        Tool(actions.submit_diagnosis, writes=True, advice=HOW_TO_CLAIM),
        Tool(actions.make_case, writes=True),
        Tool(eval_runs.list_eval_runs),
        Tool(eval_runs.get_eval_run),
    )
}
