"""Runs a recorded trace again, with unaffected steps served from the recording and a suspect step changed."""

from tracelens_client.replay.running import Replayed, call_with, replay
from tracelens_client.replay.session import RECORDED, RERUN, ReplayedStep, ReplayRefused

__all__ = ["RECORDED", "RERUN", "ReplayRefused", "Replayed", "ReplayedStep", "call_with", "replay"]
