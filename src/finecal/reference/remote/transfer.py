"""Bytes from a server: all that were asked for, or one clear message."""

import os
import re
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from finecal import defaults
from finecal.errors import InputError

if TYPE_CHECKING:  # It takes a tenth of a second to import, and most runs download nothing.
    from requests import Response

PAUSES = (0.5, 1.0, 2.0, 4.0)
"""Seconds before each new attempt. The count starts again whenever bytes arrive."""
_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE = 10, 60
_CHUNK = 2**18
_HEADERS = {"User-Agent": f"finecal/{defaults.VERSION}", "Accept-Encoding": "identity"}
_PASSING = {408, 429, 500, 502, 503, 504}


class Missing(InputError):
    """The server has no such file."""


def located(url: str) -> str:
    """Where a public address is really fetched from."""
    mirror = os.environ.get("FINECAL_MIRROR", "").strip()
    if mirror and not re.match(r"https?://[^/]", mirror, re.IGNORECASE):
        raise InputError("FINECAL_MIRROR must be an address that begins with http:// or https://.")
    return f"{mirror.rstrip('/')}/{url.removeprefix('https://')}" if mirror else url


def shown(url: str) -> str:
    """That address for a message, without a mirror's password."""
    return re.sub(r"(?<=://)[^/]*@", "", located(url))


def host(url: str) -> str:
    return urlsplit(shown(url)).netloc


def cut_short(url: str) -> InputError:
    return InputError(
        f"{shown(url)}: the server's copy is cut short or damaged. Nothing of it was kept. "
        "Try again later, or set FINECAL_MIRROR to a sound copy."
    )


def size_of(url: str) -> int:
    """A file's length in bytes, or 0 if the server does not say."""
    attempts = _Attempts(url)
    while True:
        try:
            with _request("HEAD", url, {}) as response:
                length = response.headers.get("Content-Length", "")
                return int(length) if length.isdecimal() else 0
        except _failures() as error:
            attempts.failed(error)


def stream(url: str, span: tuple[int, int] | None = None) -> Iterator[bytes]:
    """A whole file, or its bytes from `span[0]` up to `span[1]` or the end of the file.

    A connection that drops is taken up where it stopped.
    """
    at, stop = span or (0, None)
    attempts = _Attempts(url)
    while True:
        wanted = {"Range": f"bytes={at}-{stop - 1 if stop else ''}"} if span or at else {}
        try:
            with _request("GET", url, wanted) as response:
                place = _first_byte(url, response, at, span is not None)
                while chunk := response.raw.read(_CHUNK, decode_content=False):
                    place += len(chunk)
                    if place > at:  # A server without ranges sends the start again.
                        yield chunk[at - place :]
                        at, attempts = place, _Attempts(url)
            return
        except _failures() as error:
            attempts.failed(error)


def _failures() -> tuple[type[Exception], ...]:
    import requests
    import urllib3

    return requests.RequestException, urllib3.exceptions.HTTPError


def _first_byte(url: str, response: "Response", wanted: int, needs_range: bool) -> int:
    """The place in the file at which an answer begins."""
    ranged = response.status_code == HTTPStatus.PARTIAL_CONTENT
    if ranged and response.headers.get("Content-Range", "").startswith(f"bytes {wanted}-"):
        return wanted
    if ranged or needs_range:
        raise InputError(
            f"{shown(url)}: the server ignores requests for part of a file, so regions cannot be "
            "fetched from it. Use a mirror or proxy that passes on HTTP ranges."
        )
    return 0


def _request(method: str, url: str, headers: dict[str, str]) -> "Response":
    import requests

    patience = (_SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE)
    response = requests.request(
        method, located(url), headers=_HEADERS | headers, stream=True, timeout=patience
    )
    if response.ok:
        return response
    response.close()
    status = response.status_code
    if status in _PASSING:
        raise requests.HTTPError(response=response)
    if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        raise cut_short(url)
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        raise Missing(
            f"{shown(url)}: the server has no such file (HTTP {status}). If it has moved, set "
            "FINECAL_MIRROR to a copy, or give a file of your own in place of the name."
        )
    raise InputError(
        f"{shown(url)}: the server refused the request (HTTP {status}). Check your proxy's "
        "settings, or set FINECAL_MIRROR to a copy."
    )


class _Attempts:
    def __init__(self, url: str) -> None:
        self._url, self._pauses = url, iter(PAUSES)

    def failed(self, error: Exception) -> None:
        """Wait for the next attempt, or give up."""
        import requests

        url = self._url
        if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE" in str(error):
            raise InputError(
                f"{shown(url)}: the server's certificate is not trusted. If your network has an "
                "authority of its own, set REQUESTS_CA_BUNDLE to its file."
            ) from None
        if (pause := next(self._pauses, None)) is not None:
            time.sleep(pause)
            return
        if isinstance(error, requests.HTTPError) and error.response is not None:
            cause = f"the server is failing (HTTP {error.response.status_code}). Try again later"
        elif not isinstance(error, requests.RequestException):
            cause = "the connection keeps breaking off before the end. Try again later"
        else:
            cause = (
                f"it is not in the cache, and {host(url)} cannot be reached. On a machine with no "
                "network, first run `finecal fetch` on one that has, with the same FINECAL_CACHE"
            )
        raise InputError(f"{shown(url)}: {cause}.") from None
