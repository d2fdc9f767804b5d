"""Serves one wrong answer as production would, has it confirmed, and gates the app before and after its fix."""

import asyncio
import importlib
import inspect
import os
import sys

import msgspec
from langchain_core.tracers.langchain import wait_for_all_tracers
from shop import provider

from tracelens_client.evals import evaluate

name = sys.argv[1]
answer = importlib.import_module(name).answer
os.environ["STALE"] = "1"
served = answer("How long do I have to return a kettle?")
if inspect.isawaitable(served):
    asyncio.run(served)
provider().force_flush()
wait_for_all_tracers()
input("served\n")

for stale in ("1", ""):
    os.environ["STALE"] = stale
    print(msgspec.json.encode(evaluate(answer, name, concurrency=2)).decode())
