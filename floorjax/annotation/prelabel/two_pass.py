"""Two-pass pre-labelling by a model. Every reply is on disk before the next call, and is never asked for again."""

import asyncio
import collections
import contextlib
import dataclasses
import random
import signal
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from floorjax.annotation import frozen, suggestions
from floorjax.annotation.items import Item
from floorjax.annotation.prelabel.chat import Chat, Endpoint, Reply, Result
from floorjax.annotation.prelabel.prompts import Prompts, answer_schema, read_answer
from floorjax.annotation.store import Store, timestamp
from floorjax.annotation.suggestions import PASSES, Prelabel
from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_value
from floorjax.base.progress import note, progress

MAX_INVALID_REPLIES = 3
MAX_FAILURES_IN_A_ROW = 20
TOKENS_PER_CHARACTER = 0.3
TOKENS_PER_ANSWER = 80
_MAX_WAIT_S = 120


class Request(NamedTuple):
    """One pass's call about one item, with what the store holds from earlier attempts."""

    key: str  # equal for calls whose answers can stand for each other
    model: str
    messages: list[dict[str, str]]
    answer: str | None  # a valid one that is already stored
    invalid_replies: int


@dataclasses.dataclass
class RunStats:
    """Counts of a run's labelled items, calls, tokens and failures, and why it stopped early, if it did."""

    labelled: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    failures: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)  # items, by cause
    stopped: str | None = None

    @property
    def error_message(self) -> str | None:
        """Why the run left items without a label, or None if it left none."""
        if self.stopped:
            return f"{self.stopped}. Every reply so far is stored, so run the command again to go on"
        causes = listed((f"{count}: {cause}" for cause, count in self.failures.most_common()), 3)
        return f"{self.failures.total():,} items got no label ({causes})" if self.failures else None


class Prelabeller:
    """Labels items by a primary and a sceptical pass of a chat model, reusing stored replies.

    Under a frozen protocol it stops at a reply from another served model, unless `accept_changed_model` is set.
    """

    def __init__(
        self, store: Store, endpoint: Endpoint, retry_failed: bool = False, accept_changed_model: bool = False
    ) -> None:
        self.store, self.endpoint, self.retry_failed = store, endpoint, retry_failed
        self.prompts = Prompts(endpoint.prompts)
        self.models = dict(zip(PASSES, (endpoint.model, endpoint.sceptical_model or endpoint.model), strict=True))
        names = " and ".join(dict.fromkeys(self.models.values()))
        self.source = f"{names} at {endpoint.host}, prompts {self.prompts.digest}"
        decoding = endpoint.model_dump(include={"thinking_off", "json_schema", "max_tokens"})
        prompts = {"digest": self.prompts.digest, **self.prompts.texts}
        self.description = {"host": endpoint.host, "models": self.models, "prompts": prompts, **decoding}
        frozen.require(store, "model", self.description)
        self._required_models = [] if accept_changed_model else frozen.served_models(store)
        self.stats = RunStats()
        self._stop = asyncio.Event()
        self._failures_in_a_row = 0

    def estimate(self, ids: Sequence[str]) -> RunStats:
        """Estimates the calls and tokens still to send, if every reply is valid. It needs no key and makes no call."""
        stats = RunStats()
        for item in progress(self.store.selected(ids), "estimating", len(ids)):
            unanswered = [request for request in self._requests(item) if request.answer is None]
            stats.labelled += not unanswered
            if all(request.invalid_replies < MAX_INVALID_REPLIES for request in unanswered):
                characters = sum(len(message["content"]) for request in unanswered for message in request.messages)
                stats.calls += len(unanswered)
                stats.prompt_tokens += round(characters * TOKENS_PER_CHARACTER)
                stats.completion_tokens += len(unanswered) * TOKENS_PER_ANSWER
        return stats

    def run(self, ids: Sequence[str]) -> RunStats:
        """Labels the items with concurrent calls, and stores each reply and suggestion as it arrives."""
        chat = Chat(self.endpoint)
        if not self._required_models:  # answers that were held back are paid for, and may be used now
            self.store.query("UPDATE calls SET outcome = ? WHERE outcome = ?", Result.LABEL, Result.OTHER_MODEL)
        asyncio.run(self._run(chat, iter(progress(self.store.selected(ids), "pre-labelling", len(ids)))))
        return self.stats

    def _requests(self, item: Item) -> list[Request]:
        requests = []
        for name, messages in self.prompts.messages(self.store, item).items():
            key = hash_value([self.endpoint.host, name, self.models[name], messages])
            stored = self.store.query("SELECT outcome, content FROM calls WHERE request = ?", key)
            invalid = 0 if self.retry_failed else sum(outcome == Result.INVALID for outcome, _ in stored)
            answer = dict(stored).get(Result.LABEL)
            requests.append(
                Request(key=key, model=self.models[name], messages=messages, answer=answer, invalid_replies=invalid)
            )
        return requests

    async def _run(self, chat: Chat, items: Iterator[Item]) -> None:
        async def work() -> None:
            while not self._stop.is_set() and (item := next(items, None)):
                await self._label(chat, item)
                await asyncio.sleep(0)  # lets a signal through while stored answers are read

        async with chat.client:
            with self._graceful_shutdown():
                await asyncio.gather(*(work() for _ in range(self.endpoint.concurrency)))

    @contextlib.contextmanager
    def _graceful_shutdown(self) -> Iterator[None]:
        """Calls in flight are already paid for, so the first signal waits for their replies. A second does not."""
        loop = asyncio.get_running_loop()

        def stop(*_: Any) -> None:
            for number in before:
                signal.signal(number, signal.SIG_DFL)
            loop.call_soon_threadsafe(self._halt, "interrupted")
            loop.call_soon_threadsafe(note, "Stopping once the calls in flight are stored.")

        before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            for number in before:
                signal.signal(number, stop)
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _halt(self, why: str) -> None:
        self.stats.stopped = self.stats.stopped or why
        self._stop.set()

    async def _label(self, chat: Chat, item: Item) -> None:
        prelabels = []
        for request in self._requests(item):
            prelabel = read_answer(item, request.answer) if request.answer else await self._ask(chat, item, request)
            if not prelabel:
                return
            prelabels.append(prelabel)
        if not self.stats.labelled:
            self.store.put("model", self.description)
        if suggestions.suggestion_for(self.store, item) != suggestions.Suggestion(self.source, tuple(prelabels)):
            suggestions.save(self.store, self.source, [(item.id, prelabels)])
        self.stats.labelled += 1

    async def _ask(self, chat: Chat, item: Item, request: Request) -> Prelabel | None:
        if (invalid := request.invalid_replies) >= MAX_INVALID_REPLIES:
            self.stats.failures["invalid replies in an earlier run, which --retry_failed asks for again"] += 1
            return None
        messages, busy = request.messages, 0
        schema = answer_schema(item) if self.endpoint.json_schema else None
        while not self._stop.is_set():
            reply, prelabel = _parse_reply(item, await chat.ask(self.endpoint.body(request.model, messages, schema)))
            if prelabel and self._required_models and (reply.model, reply.fingerprint) not in self._required_models:
                self._hold_back(item, request, reply)
                break
            self._record(item, request, reply)
            if prelabel:
                self._failures_in_a_row = 0
                return prelabel
            if reply.result == Result.BUSY and (busy := busy + 1) < self.endpoint.attempts:
                backoff = self.endpoint.backoff_s * 2 ** (busy - 1) * random.uniform(1, 1.5)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._stop.wait(), min(_MAX_WAIT_S, max(backoff, reply.retry_after_s)))
            elif reply.result == Result.INVALID and (invalid := invalid + 1) < MAX_INVALID_REPLIES:
                # At temperature 0, the same words would mostly get the same answer.
                system, user = request.messages
                messages = [system, {**user, "content": f"{user['content']}\n\nA reply was unusable: {reply.content}"}]
            else:
                self._give_up(reply)
                break
        return None

    def _record(self, item: Item, request: Request, reply: Reply) -> None:
        self.store.query(
            "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", request.key, item.id, timestamp(), *reply[:-1]
        )
        self.stats.calls += 1
        self.stats.prompt_tokens += reply.prompt_tokens
        self.stats.completion_tokens += reply.completion_tokens

    def _hold_back(self, item: Item, request: Request, reply: Reply) -> None:
        self._record(item, request, reply._replace(result=Result.OTHER_MODEL))
        now, then = frozen.ServedModel(reply.model, reply.fingerprint), listed(self._required_models, 3)
        self._halt(
            f"{self.endpoint.host}: the served model has changed to {now}, but the protocol was frozen with {then}; "
            "--accept_changed_model takes its labels, and the report then says so"
        )

    def _give_up(self, reply: Reply) -> None:
        self.stats.failures[reply.content] += 1
        self._failures_in_a_row += 1
        if reply.result == Result.FATAL:
            self._halt(f"{self.endpoint.host}: {reply.content}")
        elif self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            self._halt(f"{self.endpoint.host}: {MAX_FAILURES_IN_A_ROW} items failed in a row ({reply.content})")


def _parse_reply(item: Item, reply: Reply) -> tuple[Reply, Prelabel | None]:
    if reply.result != Result.LABEL:
        return reply, None
    try:
        return reply, read_answer(item, reply.content)
    except FloorjaxError as error:
        return reply._replace(result=Result.INVALID, content=str(error)), None
