from django.urls import register_converter
from django.urls.converters import StringConverter


class SentId(StringConverter):
    """A sender's own id for a trace or a span."""

    regex = "[A-Za-z0-9_.:-]{1,128}"


register_converter(SentId, "sent_id")
