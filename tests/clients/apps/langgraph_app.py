"""A RAG graph, run soundly, with two faults, and with a pause. Prints the trace ids."""

import json
import re
import uuid
from typing import TypedDict

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tracers.langchain import wait_for_all_tracers
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

PAGES = {
    "refunds": "The refund window for laptops is 30 days from delivery.",
    "parking": "Visitors may park behind the north warehouse on weekdays.",
}
PROMPT = ChatPromptTemplate([("system", "Answer from this context.\n{context}"), ("user", "{question}")])


class Handbook(BaseRetriever):
    page: str

    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(PAGES[self.page], id=self.page)]


class Reader(BaseChatModel):
    invents: bool

    @property
    def _llm_type(self):
        return "reader"

    def _generate(self, messages, stop=None, run_manager=None, **_):
        found = re.search(r"The refund .*", messages[0].content)
        text = found[0] if found else "I could not find that in the handbook."
        usage = {"input_tokens": 40, "output_tokens": 9, "total_tokens": 49}
        message = AIMessage(text.replace("30", "90") if self.invents else text, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


class State(TypedDict, total=False):
    question: str
    documents: list[Document]
    answer: str


def run(page="refunds", invents=False, pause=False):
    def retrieve(state):
        return {"documents": Handbook(page=page).invoke(state["question"])}

    def generate(state):
        if pause:
            interrupt("May I answer?")
        context = "\n".join(document.page_content for document in state["documents"])
        reply = (PROMPT | Reader(invents=invents)).invoke({"context": context, "question": state["question"]})
        return {"answer": reply.content}

    graph = StateGraph(State).add_sequence([retrieve, generate]).add_edge(START, "retrieve")
    config = {"run_id": (run_id := uuid.uuid4()), "configurable": {"thread_id": "chat-2"}}
    graph.compile(InMemorySaver()).invoke({"question": "What is the refund window for laptops?"}, config)
    return str(run_id)


ids = {"sound": run(), "wrong_page": run(page="parking"), "invented": run(invents=True), "paused": run(pause=True)}
wait_for_all_tracers()
print(json.dumps(ids))
