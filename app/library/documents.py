"""All that versions, visibility and reviews know of what a template holds."""

import hashlib
import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints

from app.spec.values import Line, Text, Value

Name = Annotated[Line, StringConstraints(max_length=100)]
Description = Annotated[
    Text,
    StringConstraints(max_length=20_000),
    AfterValidator(lambda text: text.replace("\r\n", "\n").strip()),
]


class Document(Value):
    name: Name
    description: Description = ""  # Markdown.

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that bears on what runs."""
        running = self.stored() | {"name": None, "description": None}
        return hashlib.sha256(json.dumps(running).encode()).hexdigest()

    def texts(self) -> Iterator[tuple[str, str]]:
        """Every text in it, with the path of its field."""
        return _texts(self.stored(), ())


def _texts(value: object, path: tuple[object, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield ".".join(map(str, path)), value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, key))
