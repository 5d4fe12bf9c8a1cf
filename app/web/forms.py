"""Types for what routes take from forms, addresses and headers."""

from typing import Annotated

from fastapi import Form, Header, Path, Query
from pydantic import Field

LARGEST_ID = 2**63 - 1

# Taken as typed and judged later, so that a mistake comes back beside its field.
Typed = Annotated[str, Form()]
Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
AnyId = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Offset = Annotated[int, Query(ge=0, le=2**62)]
IdempotencyKey = Annotated[str | None, Header(max_length=255)]
