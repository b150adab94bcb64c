"""Checks the request bodies that Stepwell writes against the types of the providers' own SDKs.

Usage: validate_requests_with_sdks.py PATH_TO_TEST_MODELS
"""

import collections
import collections.abc
import functools
import json
import os
import subprocess
import sys
import tempfile
import types
import typing
import warnings
from typing import Any

import typing_extensions
from anthropic.types import message_create_params as messages
from anthropic.types.beta import message_create_params as beta_messages
from google.genai import types as genai
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses

Body = dict[str, Any]


@functools.cache
def get_fields(typed_dict: Any) -> dict[str, Any]:
    return typing_extensions.get_type_hints(typed_dict, include_extras=True)


def check_fields(value: Body, typed_dict: Any, path: str) -> None:
    fields = get_fields(typed_dict)
    for name, kind in fields.items():
        if typing.get_origin(kind) is typing.Required and name not in value:
            raise ValueError(f"{path}.{name} is missing")
    for name, member in value.items():
        if name not in fields:
            raise ValueError(f"{path}.{name} is unknown")
        check_type(member, fields[name], f"{path}.{name}")


def check_union(value: Any, choices: tuple[Any, ...], path: str) -> None:
    errors = []
    for choice in choices:
        try:
            return check_type(value, choice, path)
        except ValueError as error:
            errors.append(str(error))
    raise ValueError(max(errors, key=lambda text: text.split()[0].count(".")))


def check_type(value: Any, kind: Any, path: str) -> None:
    """Raises ValueError unless the value is of the type. Pydantic would let unknown keys and lazy iterables pass."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        check_type(value, args[0], path)
    elif origin in (typing.Union, types.UnionType):
        check_union(value, args, path)
    elif typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        check_fields(value, kind, path)
    elif origin in (list, collections.abc.Iterable, collections.abc.Sequence) and isinstance(value, list):
        for index, item in enumerate(value):
            check_type(item, args[0], f"{path}[{index}]")
    elif origin is dict and isinstance(value, dict):
        for name, member in value.items():
            check_type(member, args[1], f"{path}.{name}")
    elif not (kind in (object, type(value)) or (origin is typing.Literal and value in args)):
        raise ValueError(f"{path} is not {str(kind)[:80]}")


def check_gemini(body: Body) -> None:
    """The SDK has a model for each member of the body, which forbids unknown keys, but none for the whole."""
    models: dict[str, Any] = {
        "contents": genai.Content,
        "systemInstruction": genai.Content,
        "tools": genai.Tool,
        "toolConfig": genai.ToolConfig,
        "generationConfig": genai.GenerationConfig,
    }
    for name, member in body.items():
        if name not in models:
            raise ValueError(f"{name} is unknown")
        for item in member if name in ("contents", "tools") else [member]:
            with warnings.catch_warnings(action="error", category=UserWarning):  # an unknown enum value only warns
                models[name].model_validate_json(json.dumps(item))


def check_request(api: str, body: Body) -> None:
    if api == "gemini":
        return check_gemini(body)
    anthropic = beta_messages if "block_binding" in body.get("thinking", {}) else messages
    module, prefix = {
        "openai-chat": (chat, "Completion"),
        "openai-responses": (responses, "Response"),
        "anthropic": (anthropic, "Message"),
    }[api]
    suffix = "Streaming" if body.get("stream") else "NonStreaming"
    check_type(body, getattr(module, f"{prefix}CreateParams{suffix}"), "body")


def find_error(api: str, body: Body) -> str | None:
    try:
        check_request(api, body)
    except (ValueError, UserWarning) as error:
        return str(error)
    return None


def make_invalid_copies(body: Body) -> list[Body]:
    """Copies with an unknown field at the top and in a message, which show that the check can fail."""
    key = next(name for name in ("messages", "input", "contents") if name in body)
    return [body | {"unknown": 1}, body | {key: [body[key][-1] | {"unknown": 1}]}]


def dump_requests(program: str) -> list[Body]:
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as dump:
        subprocess.run([program, "dump requests"], env=os.environ | {"STEPWELL_TEST_DUMP": dump.name}, check=True)
        return [json.loads(line) for line in dict.fromkeys(dump)]


def main() -> int:
    counts: collections.Counter[str] = collections.Counter()
    errors: collections.Counter[str] = collections.Counter()
    for request in dump_requests(sys.argv[1]):
        api, body = request["api"], request["body"]
        counts[api] += 1
        if error := find_error(api, body):
            errors[f"{api}: {error}"] += 1
        if counts[api] == 1 and not all(find_error(api, copy) for copy in make_invalid_copies(body)):
            errors[f"{api}: an unknown field was accepted"] += 1
    for error, count in errors.items():
        print(f"{count} x {error}")
    print(f"checked {counts.total()} requests: {dict(counts)}")
    return 1 if errors or len(counts) != 4 else 0


if __name__ == "__main__":
    sys.exit(main())
