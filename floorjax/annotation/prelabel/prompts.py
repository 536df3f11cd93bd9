"""What a model is asked about an item, and the reading of its answer."""

import functools
import json
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import pydantic

from floorjax.annotation.items import Item
from floorjax.annotation.store import Store
from floorjax.annotation.suggestions import PASSES, Prelabel
from floorjax.annotation.vocabulary import checked_label, subtypes, vocabulary
from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_value
from floorjax.base.reading import read_text
from floorjax.base.settings import validated

MAX_PROMPT_BYTES = 1 << 20
_MAX_EVIDENCE = 400
_MAX_LINE_CHARACTERS = 2000
_FENCE = re.compile(r"\A\s*```(?:json)?|```\s*\Z")


class _Answer(pydantic.BaseModel):
    evidence: str | None = None
    verdict: str
    type: str
    subtype: str
    choice: str | None = None


class Prompts:
    """The prompt texts of a version in data/prompts, or of a folder with the same three files."""

    def __init__(self, version: str) -> None:
        shipped = {each.name: Path(str(each)) for each in (resources.files("floorjax.data") / "prompts").iterdir()}
        if not (folder := shipped.get(version, Path(version).expanduser())).is_dir():
            raise FloorjaxError(f"{version}: neither a version of the prompts ({listed(sorted(shipped))}) nor a folder")
        self.texts = {
            name: "\n".join(read_text(folder / f"{name}.txt", MAX_PROMPT_BYTES).splitlines()).strip()
            for name in ("common", *PASSES)
        }
        if "json" not in self.texts["common"].lower():
            raise FloorjaxError(f"{folder / 'common.txt'}: must ask for json, or JSON mode may emit only white space")
        self.digest = hash_value([self.texts, vocabulary()])[:12]

    def messages(self, store: Store, item: Item) -> dict[str, list[dict[str, str]]]:
        """The chat messages about an item, by pass.

        Neither pass sees the other's answer. The item is JSON, so its words cannot pose as the prompt.
        """
        lines = store.transcript(item.recording).between(*item.context(store.settings))
        payload = {
            **{field: getattr(item, field) for field in ("id", "kind", "wearer", "time_ms", "facts")},
            "transcript": [line._replace(text=line.text[:_MAX_LINE_CHARACTERS]) for line in lines],
        }
        user = {"role": "user", "content": json.dumps(payload, ensure_ascii=False, separators=(",", ":"))}
        systems = {name: "\n\n".join([self.texts["common"], _task(item.kind), self.texts[name]]) for name in PASSES}
        return {name: [{"role": "system", "content": system}, user] for name, system in systems.items()}


@functools.cache
def _task(kind: str) -> str:
    labels = []
    for name, each in subtypes(kind).items():
        line = f"- {each['verdict']}, {each['type']}, {name}: {each['meaning']}"
        labels.append(f"{line} It takes a choice." if each["takes_choice"] else line)
    question = vocabulary()["kinds"][kind]["question"]
    return "\n".join([f"The question: {question}", "The labels, as verdict, type, subtype:", *labels])


def answer_schema(item: Item) -> dict[str, Any]:
    """The valid answers as a JSON schema, for servers that can hold a model to one.

    They are one level down, under "answer", because OpenAI's strict schemas allow no `anyOf` at the root.
    """
    forms = []
    for name, each in subtypes(item.kind).items():
        properties = {
            "evidence": {"type": "string", "maxLength": _MAX_EVIDENCE // 2},
            "verdict": {"type": "string", "enum": [each["verdict"]]},
            "type": {"type": "string", "enum": [each["type"]]},
            "subtype": {"type": "string", "enum": [name]},
            "choice": {"type": "null"},
        }
        if each["takes_choice"] and item.options:
            properties["choice"] = {"anyOf": [{"type": "null"}, {"type": "string", "enum": list(item.options)}]}
        forms.append(_object_schema(properties))
    return _object_schema({"answer": {"anyOf": forms}})


def _object_schema(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def read_answer(item: Item, content: str) -> Prelabel:
    """Parses a model's JSON reply, refusing a label that is inconsistent or not valid for the item."""
    with error_context("the reply is not JSON", ValueError, RecursionError):
        document = json.loads(_FENCE.sub("", content))
    if isinstance(document, dict) and list(document) == ["answer"]:
        document = document["answer"]
    answer = validated(_Answer, document, "the reply")
    label = checked_label(item, answer.subtype, answer.choice)
    if (answer.verdict, answer.type) != (label.verdict, label.type):
        raise FloorjaxError(f"{label.subtype} has the verdict {label.verdict} and the type {label.type}")
    return Prelabel(label, (answer.evidence or "")[:_MAX_EVIDENCE])
