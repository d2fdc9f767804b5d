"""Traces and readers that the console's tests share."""

from html.parser import HTMLParser

HTMX = {"HX-Request": "true"}


def span(span_id, trace_id="t", **fields):
    return {"trace_id": trace_id, "span_id": span_id, **fields}


def chain(length, trace_id="deep"):
    """Each span is the parent and the source of the next."""
    links = ({"parent_span_id": f"s{i - 1}", "inputs_from": [f"s{i - 1}"]} if i else {} for i in range(length))
    return [span(f"s{i}", trace_id, name=f"step {i}", input=i, output=i + 1, **link) for i, link in enumerate(links)]


class Html(HTMLParser):
    """What a browser would make of a page: its elements, and the text inside each."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.text, self._open = [], "", []
        if not isinstance(source, str):
            assert source.status_code == 200, source.content[:2000]
            source = source.content.decode()
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append({**dict(attributes), "tag": tag, "text": ""})
        if tag not in ("input", "img", "meta", "link", "br"):
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        if self._open and self._open[-1]["tag"] == tag:
            self._open.pop()

    def handle_data(self, data):
        self.text += data
        for element in self._open:
            element["text"] += data

    def all(self, tag, css_class=None):
        found = (element for element in self.elements if element["tag"] == tag)
        return [e for e in found if css_class is None or css_class in (e.get("class") or "").split()]

    def texts(self, tag, css_class=None):
        return [" ".join(element["text"].split()) for element in self.all(tag, css_class)]
