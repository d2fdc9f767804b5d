from llama_index.core import Document, SummaryIndex
from llama_index.core.llms import MockLLM
from openinference.instrumentation import suppress_tracing

with suppress_tracing():
    index = SummaryIndex.from_documents([Document(text="Order 7 was delivered on Monday.")])
index.as_query_engine(MockLLM()).query("Where is order 7?")
