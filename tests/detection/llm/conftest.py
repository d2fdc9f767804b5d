from tests.model_servers import jev, llm  # noqa: F401
