"""All that versions, visibility and reviews know of what a template holds."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, StringConstraints

from app.errors import Conflict
from app.library.models import Version
from app.spec.values import Line, Text, Value

if TYPE_CHECKING:
    from app.library.content import Content

Name = Annotated[Line, StringConstraints(max_length=100)]
Description = Annotated[
    Text,
    StringConstraints(max_length=20_000),
    AfterValidator(lambda text: text.replace("\r\n", "\n").strip()),
]


KINDS: dict[str, type[Document]] = {}


class Document(Value):
    """A subclass that names its `kind` can be kept in the library."""

    kind: ClassVar[str]

    name: Name
    description: Description = ""  # Markdown.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def of(cls, version: Version) -> Self:
        document = KINDS[version.kind].model_validate(version.content)
        if not isinstance(document, cls):
            raise Conflict(f"{document.name} is a {version.kind}, and not a {cls.kind}.")
        return document

    @abstractmethod
    def with_jobs(self, change: Callable[[Content], Content]) -> Self:
        """The same, with each job that it holds changed."""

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
