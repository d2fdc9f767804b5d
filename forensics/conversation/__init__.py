"""Ranks the turns of a conversation between agents, where each sees all earlier ones and no data flow is known."""

from forensics.conversation.ranking import is_conversation, rank
from forensics.conversation.suspects import Suspect

__all__ = ["Suspect", "is_conversation", "rank"]
