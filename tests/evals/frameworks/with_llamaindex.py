from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor
from shop import policy, provider

LlamaIndexInstrumentor().instrument(tracer_provider=provider())


class Handbook(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text=policy(query_bundle.query_str.split()[-1].rstrip("?"))), score=0.9)]


class Reader(CustomLLM):
    @property
    def metadata(self):
        return LLMMetadata()

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **_):
        return CompletionResponse(text=next(line for line in prompt.splitlines() if "can be returned" in line))

    def stream_complete(self, prompt, formatted=False, **_):
        yield self.complete(prompt)


engine = RetrieverQueryEngine.from_args(Handbook(), llm=Reader())


def answer(question):
    return engine.query(question)
