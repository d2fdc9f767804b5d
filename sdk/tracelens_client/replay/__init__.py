"""Runs a recorded trace again, with unaffected steps served from the recording and a suspect step changed."""

from tracelens_client.replay.running import Replayed, call_with, replay
from tracelens_client.replay.session import RECORDED, RERUN, ReplayedStep, ReplayRefused
from tracelens_client.replay.verification import Attempt, Verification, verify

__all__ = [
    "RECORDED", "RERUN", "Attempt", "ReplayRefused", "Replayed", "ReplayedStep", "Verification", "call_with", "replay",
    "verify",
]  # fmt: skip
