"""A classifier behind HTTP."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from llmattack.errors import ModelError, OutageError
from llmattack.records.files import public_url
from llmattack.records.settings import RunSettings, named_values
from llmattack.text import Texts
from llmattack.victims.answers import BlackBox
from llmattack.victims.base import Prediction
from llmattack.victims.service import AmbiguousReplyError, Configured, HuggingFace
from llmattack.victims.transport import RefusedError, Transport

Answers = list[Prediction | Exception]


class HttpVictim(BlackBox):
    remote = True

    def __init__(self, source: Path | str, settings: RunSettings) -> None:
        super().__init__(settings)
        self._service = Configured.read(source) if isinstance(source, Path) else HuggingFace(source)
        self.provenance = {"name": public_url(self._service.url), "revision": None}
        headers = self._service.headers | named_values("header", settings.header)
        self._transport = Transport(self._service.url, headers, settings)
        self._batch_size = settings.batch_size if self._service.batches else 1
        self._threads = ThreadPoolExecutor(settings.concurrency)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._transport.close()

    def predict(self, encoded: Sequence[Texts], exact: bool) -> Answers:
        outages: list[OutageError] = []

        def ask(batch: Sequence[Texts]) -> Answers:
            try:
                if not outages:  # the batches queued behind an outage needn't each wait for the same
                    return self._ask(batch)
            except OutageError as error:
                outages.append(error)
            return [outages[0]] * len(batch)

        size = self._batch_size
        batches = [encoded[start : start + size] for start in range(0, len(encoded), size)]
        return [answer for answers in self._threads.map(ask, batches) for answer in answers]

    def _read(self, reply: Any, count: int) -> Answers:
        # Anything in a reply may end up in a message or, as a label, in the rows.
        text = json.dumps(reply)
        reply = reply if (hidden := self._transport.hide(text)) == text else json.loads(hidden)
        return [self.read(answer) for answer in self._service.answers(reply, count)]

    def _ask(self, batch: Sequence[Texts]) -> Answers:
        """A batch that is refused is halved, so that one bad text costs only its own row."""
        try:
            return self._transport.post(
                self._service.body(batch), lambda reply: self._read(reply, len(batch))
            )
        except OutageError:
            raise
        except (RefusedError, AmbiguousReplyError) as error:
            if len(batch) == 1:
                return [error]
            middle = len(batch) // 2
            return self._ask(batch[:middle]) + self._ask(batch[middle:])
        except ModelError as error:
            return [error] if len(batch) == 1 else [self._alone(texts) for texts in batch]

    def _alone(self, texts: Texts) -> Prediction | Exception:
        """One more try of a text whose batch has used up its retries."""
        try:
            return self._transport.post(self._service.body([texts]), lambda reply: self._read(reply, 1), 1)[0]
        except OutageError:
            raise
        except ModelError as error:
            return error
