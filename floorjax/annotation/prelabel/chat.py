"""One call to an OpenAI-compatible chat endpoint, and what to do about each way in which it can fail."""

import asyncio
import contextlib
import enum
import os
from typing import Any, Literal, NamedTuple

import httpx
import pydantic
from pydantic import Field

from floorjax.base.errors import FloorjaxError
from floorjax.base.settings import Settings

DEEPSEEK_HOST = "api.deepseek.com"
LOCAL = "localhost"
MAX_REPLY_BYTES = 1 << 20
_THINKING_OFF: dict[str, dict[str, Any]] = {
    "deepseek": {"thinking": {"type": "disabled"}},
    "template": {"chat_template_kwargs": {"enable_thinking": False}},
    "none": {},
}
_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"
_STATUS_BY_ERROR_NAME = {
    "insufficient_quota": 402,  # it comes as a 429, but no wait mends it
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
}


class Endpoint(Settings):
    """Settings of an OpenAI-compatible chat service: its address, models, decoding and retries."""

    url: pydantic.HttpUrl = pydantic.HttpUrl(f"https://{DEEPSEEK_HOST}")
    model: str = "deepseek-flash"
    sceptical_model: str | None = None  # by default, the same model
    key_variable: str | None = None  # by default DEEPSEEK_API_KEY for DeepSeek, else FLOORJAX_API_KEY
    prompts: str = "v1"
    thinking_off: Literal["deepseek", "template", "none"] = "deepseek"  # how the server is told
    json_schema: bool = False
    max_tokens: int = Field(400, ge=16, le=8192)
    concurrency: int = Field(16, ge=1, le=500)
    attempts: int = Field(6, ge=1, le=20)
    backoff_s: float = Field(1.0, ge=0, le=60)
    deadline_s: float = Field(660, gt=0)  # DeepSeek itself hangs up after ten minutes in its queue

    @property
    def host(self) -> str:
        """The URL's host name, with loopback addresses given as "localhost"."""
        return LOCAL if self.url.host in ("127.0.0.1", "[::1]") else str(self.url.host)

    def key(self) -> str:
        """Reads the API key from the environment, or "" if none is set or needed.

        DeepSeek's key goes to DeepSeek alone, unless it is named, and no key crosses a network unencrypted.
        """
        variable = self.key_variable or ("DEEPSEEK_API_KEY" if self.host == DEEPSEEK_HOST else "FLOORJAX_API_KEY")
        key = os.environ.get(variable, "").strip()
        if not key and (self.key_variable or self.host == DEEPSEEK_HOST):
            raise FloorjaxError(f"set {variable} to your key for {self.host}, or pre-label offline with --rules")
        if not key.isascii() or not key.isprintable():
            raise FloorjaxError(f"{variable} holds characters that no key has")
        if key and self.url.scheme != "https" and self.host != LOCAL:
            raise FloorjaxError(f"{self.host}: the key in {variable} would travel unencrypted; use https or a tunnel")
        return key

    def body(self, model: str, messages: list[dict[str, str]], schema: dict[str, Any] | None) -> dict[str, Any]:
        """The JSON body of a request at temperature 0, held to `schema` if there is one and else to any JSON."""
        form = {"type": "json_schema", "json_schema": {"name": "label", "strict": True, "schema": schema}}
        return {
            "model": model,
            "messages": messages,
            "temperature": 0,
            _OLD_LIMIT: self.max_tokens,
            "response_format": form if schema else {"type": "json_object"},
            **_THINKING_OFF[self.thinking_off],
        }


class Result(enum.StrEnum):
    """How a call ended, which decides whether it is retried."""

    LABEL = "label"
    INVALID = "invalid"  # an answer that was paid for and cannot be used: ask again, a few times
    BUSY = "busy"  # the service's trouble: wait, and ask again
    REFUSED = "refused"  # this request would fail again
    FATAL = "fatal"  # so would every request
    OTHER_MODEL = "other_model"  # a valid answer, from a served model that the frozen protocol does not have


class Reply(NamedTuple):
    """A call's result and content, with the served model and the tokens used."""

    result: Result
    content: str  # the answer, or what went wrong
    model: str | None = None
    fingerprint: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    retry_after_s: float = 0


class _Message(pydantic.BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None  # vLLM's name for it


class _Choice(pydantic.BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(pydantic.BaseModel):
    prompt_tokens: int = Field(0, ge=0, lt=1 << 31)
    completion_tokens: int = Field(0, ge=0, lt=1 << 31)


class _Completion(pydantic.BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    system_fingerprint: str | None = None
    usage: _Usage | None = None


class _Error(pydantic.BaseModel):
    code: int | str | None = None
    type: str | None = None


class _Failure(pydantic.BaseModel):
    error: _Error | str


class Chat:
    """An asynchronous HTTP client for one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self._key = endpoint, endpoint.key()
        self._url = str(endpoint.url).rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._limit_field = _OLD_LIMIT
        self.client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(None, connect=30),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=endpoint.concurrency),
            trust_env=endpoint.host != LOCAL,  # what is meant for this machine must not go to a proxy
        )

    async def ask(self, body: dict[str, Any]) -> Reply:
        """Sends one request and classifies the reply. The content of a LABEL reply has still to be validated."""
        field = self._limit_field
        reply = await self._post({field if key == _OLD_LIMIT else key: value for key, value in body.items()})
        if field == _OLD_LIMIT and reply.result == Result.REFUSED and _NEW_LIMIT in reply.content:
            self._limit_field = _NEW_LIMIT  # OpenAI's reasoning models take only this name, and say so
            return await self.ask(body)
        return reply

    async def _post(self, body: dict[str, Any]) -> Reply:
        content = b""
        try:
            # A queued request gets blank lines, so only a deadline on the whole call can end it.
            async with (
                asyncio.timeout(self.endpoint.deadline_s),
                self.client.stream("POST", self._url, json=body) as got,
            ):
                async for chunk in got.aiter_bytes():
                    if len(content := (content + chunk).lstrip()) > MAX_REPLY_BYTES:
                        return Reply(Result.REFUSED, f"the reply is over {MAX_REPLY_BYTES >> 20} MiB")
        except TimeoutError:
            return Reply(Result.BUSY, f"no reply within {self.endpoint.deadline_s:g} s")
        except httpx.HTTPError as error:
            return Reply(Result.BUSY, f"{type(error).__name__}: {error}")
        reported = _error_in(content)
        if got.is_success and not reported:
            return _completion(content)
        text = content.decode(errors="replace")  # it is stored, and some services quote a bad key in it
        return _failure(got, reported or _Error(), text.replace(self._key, "[key]") if self._key else text)


def _error_in(content: bytes) -> _Error | None:
    try:
        error = _Failure.model_validate_json(content).error
    except pydantic.ValidationError:
        return None
    return error if isinstance(error, _Error) else _Error()


def _status(response: httpx.Response, error: _Error) -> int:
    """The HTTP status that an error stands for. Some services send every error with a 200."""
    for name in (str(error.code), str(error.type)):
        if name in _STATUS_BY_ERROR_NAME:
            return _STATUS_BY_ERROR_NAME[name]
    if not response.is_success:
        return response.status_code
    if str(error.code) in map(str, range(400, 600)):
        return int(str(error.code))
    return 400 if error.type == "invalid_request_error" else 500


def _failure(response: httpx.Response, error: _Error, text: str) -> Reply:
    status = _status(response, error)
    cause = f"HTTP {response.status_code}: {' '.join(text.split()):.200}"
    if status in (408, 429) or status >= 500:
        wait = 0.0
        with contextlib.suppress(ValueError):
            wait = float(int(response.headers.get("Retry-After", "")))
        return Reply(Result.BUSY, cause, retry_after_s=wait)
    return Reply(Result.REFUSED if status in (400, 413, 422) else Result.FATAL, cause)


def _completion(content: bytes) -> Reply:
    try:
        completion = _Completion.model_validate_json(content)
    except pydantic.ValidationError:
        return Reply(Result.BUSY, "the reply is not a chat completion" if content else "the reply is blank")
    choice, usage = completion.choices[0], completion.usage or _Usage()
    if (choice.message.reasoning_content or choice.message.reasoning or "").strip():
        result, text = Result.FATAL, "the model is thinking, which voids temperature 0; set --thinking_off to suit it"
    elif choice.finish_reason != "stop":
        busy = choice.finish_reason in ("insufficient_system_resource", "aborted")
        result, text = Result.BUSY if busy else Result.INVALID, f"the reply ended with {choice.finish_reason!s:.40}"
    else:
        result, text = Result.LABEL, choice.message.content or ""
    return Reply(
        result=result,
        content=text,
        model=completion.model,
        fingerprint=completion.system_fingerprint,
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
    )
