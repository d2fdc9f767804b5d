"""Masks secrets and personal data. The SDK does it before sending, and the server again before storing.

`rules` knows secrets by their shape, and `assignments` by a name beside them: `names` judges the name, `links` leads to
the value, `syntax` reads it and `literals` judges it. `nearby` needs no link, and asks more of the value. `documents`
looks inside JSON, and `escapes` behind encodings. `binary` keeps them all out of images.
"""

from tracelens_client.redact.markers import MARKER
from tracelens_client.redact.redactor import Redactor
from tracelens_client.redact.rules import PERSONAL

__all__ = ["MARKER", "PERSONAL", "Redactor"]
