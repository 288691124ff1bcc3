"""The settings of finding and reading sketch files."""

import os
from typing import Literal
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator

from sketchdist.settings import Section

PUBLIC_QUICKDRAW_URL = "https://storage.googleapis.com/quickdraw_dataset/"


class ReadSettings(Section):
    """Where `quickdraw:` sources come from, the lists that choose and split MGT files, and whether photos count."""

    model_config = ConfigDict(hide_input_in_errors=True)

    quickdraw_url: str = Field(
        default_factory=lambda: os.environ.get("SKETCHDIST_QUICKDRAW_URL") or PUBLIC_QUICKDRAW_URL,
        validate_default=True,
    )
    """Google's address, or a mirror with the same layout and no credentials or query. `SKETCHDIST_QUICKDRAW_URL`
    changes the default."""
    quickdraw_format: Literal["simplified", "raw", "binary", "sketchrnn"] = "simplified"
    """Which of Google's files a `quickdraw:` source downloads."""
    lists: dict[Literal["train", "valid", "test"], str] = Field(default_factory=dict)
    """MGT's list file for each of `train`, `valid` and `test`. Only the listed files are read."""
    pairs: bool = False
    """Takes the sources' photos too, and matches each sketch with its own. A retrieval job sets it."""

    @field_validator("quickdraw_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        if any(sign in url for sign in "@?#"):
            raise ValueError("must hold no user name, password or query, because it is stored with the data")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("must start with http:// or https:// and a host name")
        return url.rstrip("/") + "/"
