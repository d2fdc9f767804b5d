from llama_index.core import Document, MockEmbedding, VectorStoreIndex
from llama_index.core.postprocessor import SimilarityPostprocessor
from llama_index.llms.openai import OpenAI
from openinference.instrumentation import suppress_tracing, using_session

with suppress_tracing():
    pages = [Document(text="Order 7 was delivered on Monday."), Document(text="Order 8 is being packed.")]
    index = VectorStoreIndex.from_documents(pages, embed_model=MockEmbedding(embed_dim=2))
engine = index.as_query_engine(OpenAI("gpt-5"), node_postprocessors=[SimilarityPostprocessor(similarity_cutoff=0.1)])
with using_session("chat-1"):
    engine.query("Where is order 7?")
