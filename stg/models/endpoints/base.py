"""What all endpoints share: bounded concurrency, retries, and keeping keys out of messages."""

import os
import random
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

from stg.data.errors import InputError, SetupError
from stg.models.card import ModelCard
from stg.models.request import Completion, Request
from stg.models.settings import ModelSettings

_IN_FLIGHT = 4
_LONGEST_WAIT_S = 120


class HttpFault(Exception):
    def __init__(
        self, message: str, status: int | None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status  # None if no response came
        try:
            self.retry_after_s: float | None = float((headers or {}).get("retry-after", ""))
        except ValueError:
            self.retry_after_s = None


class Endpoint:
    """The SDKs' own retries are off: Gemini's ignores Retry-After, and one policy serves both."""

    key_variable: str

    def __init__(self, settings: ModelSettings, card: ModelCard) -> None:
        self.settings, self.model = settings, card.entry.id
        self._key = os.environ.get(self.key_variable, "").strip()
        if not self._key and not settings.base_url:
            raise SetupError(
                f"{self.model} needs a key. Set {self.key_variable} in the environment."
            )

    def send(self, request: Request) -> Completion:
        """One attempt. Raises `HttpFault`."""
        raise NotImplementedError

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion | Exception]]:
        stop, fatal = threading.Event(), None
        pool = ThreadPoolExecutor(self.settings.batch_size or _IN_FLIGHT)
        futures = {pool.submit(self._persist, x, stop): index for index, x in enumerate(requests)}
        try:
            for future in as_completed(futures):
                try:
                    if completion := future.result():
                        yield futures[future], completion
                except SetupError as error:
                    fatal = error  # replies that are already paid for are still taken
                except Exception as error:
                    yield futures[future], error
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
        if fatal:
            raise fatal

    def _persist(self, request: Request, stop: threading.Event) -> Completion | None:
        attempt = 0
        while not stop.is_set():
            started_s = time.perf_counter()
            try:
                completion = self.send(request)
            except HttpFault as fault:
                message = str(fault).replace(self._key, "[key]") if self._key else str(fault)
                status, spent = fault.status, attempt == self.settings.retries
                if status in (401, 403) or "API_KEY_INVALID" in message:
                    stop.set()
                    raise SetupError(
                        f"{self.model} refused the key. Check {self.key_variable}."
                    ) from None
                if status == 404:
                    stop.set()
                    raise SetupError(
                        f"{self.model} was not found. Check model and base_url."
                    ) from None
                wait_s = fault.retry_after_s or 2**attempt * random.uniform(0.5, 1)
                passing = status is None or status in (408, 409, 429) or status >= 500
                if spent or not passing or wait_s > _LONGEST_WAIT_S:
                    raise InputError(
                        f"{self.model}, attempt {attempt + 1}: {message[:500]}"
                    ) from None
                stop.wait(wait_s)
                attempt += 1
                continue
            if completion.finish == "stop" and not completion.text.strip() and not request.choices:
                raise InputError(f"{self.model} returned an empty reply.")
            return replace(completion, seconds=time.perf_counter() - started_s)
        return None
