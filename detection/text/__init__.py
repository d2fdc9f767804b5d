"""The one way in which the analysis reads text: words and stems, sentences, typed values, and arithmetic."""

from detection.text.passage import Text, Texts
from detection.text.words import absent, share

__all__ = ["Text", "Texts", "absent", "share"]
