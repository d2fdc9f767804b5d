from typing import TypedDict

from langchain_core.language_models import ParrotFakeChatModel
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from shop import policy


class State(TypedDict, total=False):
    question: str
    context: str
    answer: str


def retrieve(state):
    return {"context": tool(policy).invoke({"product": state["question"].split()[-1].rstrip("?")})}


def generate(state):
    return {"answer": ParrotFakeChatModel().invoke(state["context"]).content}


graph = StateGraph(State).add_sequence([retrieve, generate]).add_edge(START, "retrieve").compile()


def answer(question):
    return graph.invoke({"question": question})
