from tests.sdk.fixtures import memory, sink, unconfigured  # noqa: F401
