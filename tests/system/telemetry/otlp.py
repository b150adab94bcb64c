"""Reads what was exported, with OpenTelemetry's own protobuf definitions."""

import base64
import json
import re
from dataclasses import dataclass

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1 import trace_pb2


def parse_otlp_json(text, message):
    """OTLP writes ids in hex, where protobuf expects URL-safe Base64. An unknown field is an error."""

    def encode_id(match):
        return match[1] + base64.urlsafe_b64encode(bytes.fromhex(match[2])).decode()

    return json_format.Parse(re.sub(r'("(?:traceId|spanId|parentSpanId)":")([0-9a-f]+)', encode_id, text), message)


def decode_request(request):
    if request.headers["Content-Type"] == "application/json":
        return parse_otlp_json(request.body.decode(), ExportTraceServiceRequest())
    assert request.headers["Content-Type"] == "application/x-protobuf"
    message = ExportTraceServiceRequest.FromString(request.body)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size == len(request.body)
    return message


def unwrap_value(value):
    inner = getattr(value, value.WhichOneof("value"))
    return [unwrap_value(item) for item in inner.values] if value.HasField("array_value") else inner


def get_attributes(message):
    found = {each.key: unwrap_value(each.value) for each in message.attributes}
    assert len(found) == len(message.attributes)
    return found


@dataclass
class Span:
    raw: trace_pb2.Span

    def __post_init__(self):
        raw = self.raw
        self.name, self.attributes = raw.name, get_attributes(raw)
        self.trace, self.id, self.parent = raw.trace_id.hex(), raw.span_id.hex(), raw.parent_span_id.hex()
        self.path = self.attributes.get("stepwell.path", "")
        self.events = [(event.name, get_attributes(event)["stepwell.reason"]) for event in raw.events]
        self.failed = raw.status.code == trace_pb2.Status.STATUS_CODE_ERROR
        assert len(self.trace) == 32 and len(self.id) == 16
        assert 0 < raw.start_time_unix_nano <= raw.end_time_unix_nano

    def parse_attribute(self, key):
        return json.loads(self.attributes[key])

    def format_traceparent(self):
        return f"00-{self.trace}-{self.id}-01"


def get_exported_spans(collector):
    return [
        Span(span)
        for request in collector.requests
        for resource in decode_request(request).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def parse_console_spans(console):
    return [
        Span(parse_otlp_json(line, trace_pb2.Span())) for line in console.splitlines() if line.startswith('{"name"')
    ]


def find_span(spans, name):
    (span,) = (span for span in spans if span.name == name)
    return span


def format_span_tree(spans, root_parent_id=""):
    """Returns each span's path of names from the root, sorted. Every parent must exist and enclose its children."""
    by_id = {span.id: span for span in spans}
    assert len(by_id) == len(spans)

    def format_ancestry(span):
        if span.parent == root_parent_id:
            return span.name
        parent = by_id[span.parent]
        assert parent.raw.start_time_unix_nano <= span.raw.start_time_unix_nano
        assert span.raw.end_time_unix_nano <= parent.raw.end_time_unix_nano
        return f"{format_ancestry(parent)} > {span.name}"

    return sorted(map(format_ancestry, spans))
