"""A chat service on loopback that plays a script, after DeepSeek's documentation."""

import collections
import contextlib
import http.server
import json
import threading
from typing import NamedTuple

from floorjax.annotation.vocabulary import Label

USUAL = {
    "wearer_entry": "response",
    "int_yield": "turn_completed",
    "false_entry_pause": "speaker_continues",
    "false_entry_handover": "other_to_other",
    "false_yield_backchannel": "listener_backchannel",
    "false_yield_overlap": "failed_takeover",
}


class Call(NamedTuple):
    item: str
    sceptical: bool
    payload: dict
    body: dict
    headers: dict


def answer(subtype, choice=None, **changes):
    return json.dumps({"evidence": "scripted", **Label(subtype, choice).plain(), **changes})


def completion(content, finish_reason="stop", served=("served-0917", "fp_1"), **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 900, "completion_tokens": 50, "prompt_cache_hit_tokens": 640}
    body = {"model": served[0], "system_fingerprint": served[1], "choices": [choice], "usage": usage}
    return 200, "\n\n" + json.dumps(body)  # the service sends blank lines while a request waits


def error(status, **fields):
    return status, json.dumps({"error": {"message": "scripted trouble", **fields}})


def usual(call, **fields):
    return completion(answer(USUAL[call.payload["kind"]]), **fields)


class Service(http.server.ThreadingHTTPServer):
    """`play` takes a call, and gives (status, text[, headers]) or a function that writes to the handler itself."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.play = [], usual
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def counts(self):
        return collections.Counter((call.item, call.sceptical) for call in self.calls)

    def first(self, *replies):
        waiting = collections.deque(replies)
        self.play = lambda call: waiting.popleft() if waiting else usual(call)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # clients get killed
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            system, user = (message["content"] for message in body["messages"])
            payload = json.JSONDecoder().raw_decode(user)[0]
            call = Call(
                item=payload["id"],
                sceptical="Be sceptical" in system,
                payload=payload,
                body=body,
                headers=dict(self.headers),
            )
            self.server.calls.append(call)
            reply = self.server.play(call) if self.path == "/v1/chat/completions" else (404, "no such path")
            reply(self) if callable(reply) else self.reply(*reply)

    def reply(self, status, text, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(text.encode()), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def running():
    with Service() as service:
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        yield service
        service.shutdown()
