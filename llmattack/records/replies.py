"""The log of the LLM's replies. A server's replies vary with its batching, so only this repeats a run."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

from llmattack.support.errors import InputError
from llmattack.support.files import append_line, whole_lines


class Reply(TypedDict):
    """One line of replies.jsonl. The line also holds its role's main variables, for a person who reads it."""

    key: str
    role: NotRequired[str]
    reply: str
    finish_reason: str | None
    prompt_tokens: int
    completion_tokens: int
    earlier: NotRequired[str]
    """In a conversation, the key of the reply before this one."""
    without: NotRequired[list[str]]
    """The capabilities that the server lacked or may have ignored. Reading the reply makes up for them."""


class ReplyLog:
    """The file replies.jsonl. Only the offset of each reply is kept in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[str, int] = {}
        end = 0
        for number, (offset, line) in enumerate(whole_lines(path), 1):
            try:
                self._offsets.setdefault(json.loads(line)["key"], offset)
            except (ValueError, TypeError, KeyError):
                raise InputError(f"{path}, line {number}, is damaged. Delete it, and run again.") from None
            end = offset + len(line)
        path.touch()
        os.truncate(path, end)  # A killed run may have left half a line.

    def __iter__(self) -> Iterator[Reply]:
        return filter(None, map(self.get, self._offsets))

    def get(self, key: str) -> Reply | None:
        if key not in self._offsets:
            return None
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            reply: Reply = json.loads(file.readline())
        return reply

    def add(self, reply: Reply) -> None:
        if reply["key"] not in self._offsets:
            self._offsets[reply["key"]] = self._path.stat().st_size
            append_line(self._path, reply)


class ReplyBuffer:
    """Replies in memory. A worker hands its new replies to the one process that writes the run folder."""

    def __init__(self, known: list[Reply]) -> None:
        self._replies = {reply["key"]: reply for reply in known}
        self._new: list[Reply] = []

    def get(self, key: str) -> Reply | None:
        return self._replies.get(key)

    def add(self, reply: Reply) -> None:
        self._replies[reply["key"]] = reply
        self._new.append(reply)

    def drain(self) -> list[Reply]:
        new, self._new = self._new, []
        return new


Replies = ReplyLog | ReplyBuffer
