"""Posting JSON to a victim: paced, timed out, retried, limited in size, and silent about secrets."""

import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import httpx
import tenacity
import urllib3.exceptions
import urllib3.util

from llmattack.errors import InputError, ModelError, OutageError, describe
from llmattack.records.files import public_url
from llmattack.records.settings import RunSettings

ResultT = TypeVar("ResultT")

MAX_REPLY_BYTES = 32 * 2**20
_LONGEST_WAIT = 600
_ABOUT_THE_TEXTS = {400, 413, 422, 424}
_BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=30)


class RefusedError(ModelError):
    """The service is up, and won't take these texts."""


class _TransientError(ModelError):
    def __init__(self, message: str, *, down: bool) -> None:
        super().__init__(message)
        self.down = down


def _header_values(variables: Mapping[str, str]) -> dict[str, str]:
    values = {name: os.environ.get(variable, "").strip() for name, variable in variables.items()}
    for name, value in values.items():
        # The variable's name isn't shown: it may be the secret itself, given by mistake.
        if not value:
            raise InputError(
                f"The environment variable for the header {name[:40]} is not set. "
                "Name a variable, and put the header's whole value in it."
            )
        if not (value.isascii() and value.isprintable()):
            raise InputError(f"The value for the header {name[:40]} has characters that a header can't.")
    return values


def _retry_after(response: httpx.Response) -> float:
    try:
        return urllib3.util.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except urllib3.exceptions.InvalidHeader:
        return 0


class Transport:
    """Safe to use from several threads. A reply's body is never quoted: services echo headers in errors."""

    def __init__(self, url: str, header_variables: Mapping[str, str], settings: RunSettings) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InputError("The victim's URL is not valid. Give one like http://localhost:8080/predict.")
        self._shown = public_url(url)
        headers = _header_values(header_variables)
        given = [*headers.values(), self._url.password, *self._url.params.values()]
        self._secrets = [part for value in given for part in value.split() if len(part) > 7]
        self._client = httpx.Client(
            headers={"Content-Type": "application/json", **headers},
            timeout=settings.timeout,
            limits=httpx.Limits(max_connections=settings.concurrency),
        )
        self._timeout = settings.timeout
        self._tries = settings.retries + 1
        self._interval = 1 / settings.rate_limit if settings.rate_limit else 0
        self._next_turn = self._paused_until = 0.0
        self._lock = threading.Lock()

    def close(self) -> None:
        self._client.close()

    def hide(self, message: str) -> str:
        for secret in self._secrets:
            message = message.replace(secret, "[hidden]")
        return message

    def _wait_for_turn(self) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                wait = max(self._next_turn, self._paused_until) - now
                if wait <= 0:
                    self._next_turn = now + self._interval
                    return
            time.sleep(wait)

    def _check_status(self, response: httpx.Response) -> None:
        status = response.status_code
        said = f"The victim at {self._shown} answered HTTP {status} {httpx.codes.get_reason_phrase(status)}."
        if status in _ABOUT_THE_TEXTS:
            raise RefusedError(f"{said} Check that it takes this request's shape, and texts of this length.")
        if status in (408, 429) or status >= 500:
            if (wait := _retry_after(response)) > _LONGEST_WAIT:
                raise OutageError(f"{said} It asks for a pause of {wait:,.0f} s.")
            with self._lock:  # the pause is for every thread
                self._paused_until = max(self._paused_until, time.monotonic() + wait)
            raise _TransientError(said, down=status != 500)
        if status in (401, 403):
            raise OutageError(f"{said} Check the value that --header names.")
        if not response.is_success:  # a redirect is not followed, since the headers would go with it
            raise OutageError(f"{said} Check the URL and its path.")

    def _exchange(self, content: bytes) -> Any:
        self._wait_for_turn()
        deadline, body = time.monotonic() + self._timeout, bytearray()
        try:
            with self._client.stream("POST", self._url, content=content) as response:
                self._check_status(response)
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise OutageError(f"The victim's reply is above {MAX_REPLY_BYTES >> 20} MB.")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("the reply took too long")
        except httpx.HTTPError as error:
            # A protocol error quotes the bytes that it stumbled on.
            cause = type(error).__name__ if isinstance(error, httpx.ProtocolError) else describe(error, 80)
            raise _TransientError(
                f"The victim at {self._shown} doesn't answer ({cause}).", down=True
            ) from None
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            kind = "HTML" if body.lstrip().startswith(b"<") else "something else"
            raise _TransientError(f"The victim at {self._shown} gave {kind}, not JSON.", down=True) from None

    def post(self, body: Any, read: Callable[[Any], ResultT], tries: int | None = None) -> ResultT:
        """What `read` makes of the reply. One that it can't read is asked for again, like a failure."""
        retrying = tenacity.Retrying(
            stop=tenacity.stop_after_attempt(tries or self._tries),
            wait=_BACK_OFF,
            retry=tenacity.retry_if_exception(lambda error: type(error) in (ModelError, _TransientError)),
            reraise=True,
        )
        try:
            return retrying(lambda: read(self._exchange(json.dumps(body).encode())))
        except _TransientError as error:
            raise (OutageError if error.down else ModelError)(str(error)) from None
