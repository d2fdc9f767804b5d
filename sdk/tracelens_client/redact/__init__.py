"""Masks secrets and personal data. The SDK does it before sending, and the server again before storing.

`rules` knows secrets by their shape, and `assignments` by the name before them, which `names` and `literals` judge.
`documents` looks inside JSON, and `escapes` behind other encodings.
"""

from tracelens_client.redact.markers import MARKER
from tracelens_client.redact.redactor import Redactor
from tracelens_client.redact.rules import PERSONAL

__all__ = ["MARKER", "PERSONAL", "Redactor"]
