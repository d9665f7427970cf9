"""JSON Schemas as clients send them, each with values that a reply must be able to give."""

import datetime
import enum
import ipaddress
import uuid
from typing import Annotated, Literal

import pydantic
from pydantic import Field


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, Field(ge=0, le=9)] = 9


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    colour: Colour = Field(description="A description beside a $ref")


class Owner(pydantic.BaseModel):
    name: Annotated[str, Field(min_length=2, max_length=40)]
    code: Annotated[str, Field(pattern=r"^[A-Z][a-z0-9]+$", max_length=6)]
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    share: Annotated[float, Field(gt=0, lt=1)] | None
    place: tuple[int, bool]
    scores: dict[Colour, Annotated[int, Field(ge=0, multiple_of=5)]]


class Tree(pydantic.BaseModel):
    label: str
    children: Annotated[list["Tree"], Field(max_length=2)] = []


class Record(pydantic.BaseModel):
    id: uuid.UUID
    day: datetime.date
    moment: datetime.datetime
    address: ipaddress.IPv4Address | ipaddress.IPv6Address


def closed_object(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


SAFE = 2**53 - 1
ZOD_EMAIL = (
    r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@"
    r"([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
)
ZOD = closed_object(
    count={"type": "integer", "minimum": -SAFE, "maximum": SAFE},
    email={"type": "string", "format": "email", "pattern": ZOD_EMAIL},
    note={"anyOf": [{"not": {}}, {"type": ["string", "null"]}]},
    pair={"type": "array", "items": [{"const": 1}, {"enum": ["a"]}], "minItems": 2, "maxItems": 2},
    flags={
        "type": "object",
        "propertyNames": {"type": "string"},
        "additionalProperties": {"type": "boolean"},
    },
    same={"$ref": "#/properties/count"},
) | {"$schema": "http://json-schema.org/draft-07/schema#"}

OWNER = {
    "name": 'A "b"\nc',
    "code": "Ab12",
    "pet": {"kind": "dog", "colour": "grün"},
    "share": 0.25,
    "place": [-3, True],
    "scores": {"red": 1235},
}
RECORD = {
    "id": "123e4567-e89b-12d3-a456-426614174000",
    "day": "2024-02-29",
    "moment": "1999-12-31T23:59:59.5+01:00",
    "address": "fe80::1",
}
ZOD_VALUE = {
    "count": SAFE,
    "email": "a.b+c@mail.example.org",
    "note": None,
    "pair": [1, "a"],
    "flags": {"x y": True, "": False},
    "same": 0,
}
FORMATS = {
    "time": "08:30:00Z",
    "duration": "P1Y2MT3H",
    "hostname": "a-b.example.org",
    "uri": "ftp://example.org:21/a%20b?c#d",
    "a-mere-annotation": "",
}

ENFORCED = {
    "pydantic": (Owner.model_json_schema(), [OWNER]),
    "pydantic formats": (Record.model_json_schema(), [RECORD]),
    "pydantic url": (
        pydantic.TypeAdapter(pydantic.HttpUrl).json_schema(),
        ["https://example.org/a/b?c=d#e"],
    ),
    "more formats": (
        closed_object(**{name: {"format": name} for name in FORMATS}),
        [FORMATS],
    ),
    "email with a length": ({"format": "email", "maxLength": 254}, ["a.b@mail.example.org"]),
    "decimal": ({"pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}, ["-1.50"]),
    "recursion": (
        Tree.model_json_schema(),
        [{"label": "é\t😀", "children": [{"label": "", "children": [{"label": "c"}]}]}],
    ),
    "zod": (ZOD, [ZOD_VALUE]),
    "anything": ({}, [None, 1.5e-7, "a", [[], {}], {"a": {"b": [1]}}]),
    "allOf": (
        {
            "allOf": [
                {"properties": {"a": {"type": "integer", "minimum": 3}}, "required": ["a"]},
                {"properties": {"a": {"maximum": 12}, "b": {"enum": [1, "x"], "type": "string"}}},
            ]
        },
        [{"a": 3}, {"a": 12, "b": "x"}],
    ),
    "anyOf beside properties": (
        {
            "properties": {"a": {"type": "null"}, "b": {"type": "boolean"}, "c": False},
            "anyOf": [{"required": ["a"]}, {"required": ["b", "d"]}],
        },
        [{"a": None}, {"b": True, "d": 1}],
    ),
    "oneOf": (
        {
            "oneOf": [
                closed_object(a={"const": 1}),
                closed_object(b={"const": 1}),
                {"type": "integer"},
            ]
        },
        [{"a": 1}, {"b": 1}, 7],
    ),
    "counts of properties": (
        {"properties": {k: {"const": 0} for k in "abcd"}, "minProperties": 2, "maxProperties": 3},
        [{"a": 0, "d": 0}, {"b": 0, "c": 0, "d": 0}],
    ),
    "patternProperties": (
        {
            "patternProperties": {"^a[a-c]$": {"type": "null"}, "^[a-c]b$": {"type": "boolean"}},
            "additionalProperties": False,
            "maxProperties": 2,
        },
        [{"ac": None, "cb": True}],
    ),
    "tuple": (
        {"prefixItems": [{"const": "a"}, {"const": "b"}], "items": {"const": 0}, "maxItems": 4},
        [[], ["a"], ["a", "b", 0, 0]],
    ),
    "counts of items": ({"items": {"type": "null"}, "minItems": 2, "maxItems": 3}, [[None] * 3]),
    "short string": ({"type": "string", "minLength": 1, "maxLength": 3}, ["\n", "é😀a", 'a"\\']),
    "long string": ({"type": "string", "maxLength": 2000}, ["x" * 2000, "a line\n" * 10]),
    "least length": ({"type": "string", "minLength": 5}, ["abcde\n"]),
    "pattern with escapes": ({"pattern": r'^["\\\n/]{2}\S+\s.{1,3}$'}, ['"\\a"b\té']),
    "pattern without anchors": ({"type": "string", "pattern": "[0-9]x|^y"}, ["a1xb", "ya"]),
    "pattern with a length": (
        {"pattern": "^[a-z]+(-[a-z]+)*$", "minLength": 4, "maxLength": 9},
        ["a-b-c-d-e", "abcdefghi"],
    ),
    "pattern with a great length": ({"pattern": "^[a-c]+-[0-9]+$", "maxLength": 255}, ["abc-12"]),
    "decimals": ({"type": "number", "minimum": -0.3, "exclusiveMaximum": 0.1}, [-0.3, 0, 0.0999]),
    "large numbers": ({"type": "number", "exclusiveMinimum": 1e15}, [10**15 + 1]),
    "integers": ({"type": "integer", "exclusiveMinimum": -12.5, "maximum": 105}, [-12, 0, 99, 105]),
    "quarters": ({"multipleOf": 0.25, "minimum": -1, "maximum": 20}, [-1, 0.5, 19.75]),
    "thousands": ({"type": "integer", "multipleOf": 1000, "minimum": 1}, [1000, 123000]),
}
