"""Settings, read from BATCHDECK_* variables."""

import contextlib
from pathlib import Path
from typing import Annotated, ClassVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    IPvAnyNetwork,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _own_zone() -> ZoneInfo:
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(str(Path("/etc/localtime").readlink()).partition("zoneinfo/")[2])
    return ZoneInfo("UTC")


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BATCHDECK_", env_ignore_empty=True)
    is_demo: ClassVar[bool] = False

    data_dir: Path = Path("~/.local/share/batchdeck")
    secret_file: Path | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    url: str | None = Field(default=None, pattern=r"^https?://[^/]+/?$")
    notebook_url: str | None = Field(default=None, pattern=r"^https?://[^/]+/?$")
    proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_split)] = ()
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    oidc_issuer: str | None = Field(default=None, pattern=r"^(https://|http://127\.0\.0\.1[:/])")
    oidc_client_id: str = "batchdeck"
    oidc_client_secret: SecretStr | None = None
    oidc_name: str = "single sign-on"
    history_days: int = Field(default=365, ge=0, le=36500)
    time_zone: ZoneInfo = Field(default_factory=_own_zone)
    mail_url: SecretStr | None = None
    chat_schemes: Words = ("all",)
    chat_hosts: Words = ()

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @field_validator("notebook_url")
    @classmethod
    def _is_another_host(cls, url: str | None, others: ValidationInfo) -> str | None:
        if url and not others.data.get("url"):
            raise ValueError("set BATCHDECK_URL too, so that notebooks can send people to sign in")
        if url and url.endswith("/"):  # Caddy is given the same text, and would serve "/" alone.
            raise ValueError("leave out the slash at its end")
        if url and urlsplit(url).hostname == urlsplit(others.data["url"]).hostname:
            raise ValueError("give notebooks a host name of their own: ports share cookies")
        return url

    @field_validator("mail_url")
    @classmethod
    def _is_mail(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("mailto://", "mailtos://")):
            raise ValueError("write it as mailtos://USER:PASSWORD@RELAY?from=ADDRESS")
        return url

    @property
    def base_url(self) -> str:
        """The address to put in links that leave the portal."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        scheme = "https" if self.tls_cert else "http"
        return (self.url or f"{scheme}://{host}:{self.port}").rstrip("/")

    def private_data_dir(self) -> Path:
        """The data folder, created if need be and closed to other users."""
        self.data_dir.mkdir(parents=True, exist_ok=True)
        self.data_dir.chmod(0o700)
        return self.data_dir
