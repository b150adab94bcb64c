"""Times Pydantic's model_validate_json, then bench/validate.cpp on the same answers and schemas.

Usage: python validate_pydantic.py PATH_TO_THE_BUILT_VALIDATE_PROGRAM
"""

import datetime
import json
import subprocess
import sys
import time
import timeit
from typing import Annotated, Literal

import pydantic
from pydantic import BaseModel, ConfigDict, Field

ROUND_COUNT = 200
CALL_COUNT = 200


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Address(StrictModel):
    street: str
    city: str
    postcode: Annotated[str, Field(min_length=3, max_length=10)]
    country: Literal["DE", "FR", "GB", "NO", "US"]


class Customer(StrictModel):
    name: Annotated[str, Field(min_length=1)]
    tier: Literal["free", "plus", "business"]
    phone: str | None = None
    address: Address


class Line(StrictModel):
    sku: Annotated[str, Field(pattern=r"^[A-Z]{3}-[0-9]{4}$")]
    title: Annotated[str, Field(max_length=80)]
    quantity: Annotated[int, Field(ge=1, le=99)]
    price: Annotated[float, Field(gt=0)]
    state: Literal["shipped", "returned", "lost"]


class Order(StrictModel):
    summary: Annotated[str, Field(min_length=5, max_length=200)]
    category: Literal["billing", "access", "bug", "other"]
    severity: Annotated[int, Field(ge=1, le=5)]
    placed: datetime.date
    refund: bool
    customer: Customer
    lines: Annotated[list[Line], Field(min_length=1)]
    tags: list[str]


class Reply(StrictModel):
    subject: Annotated[str, Field(max_length=120)]
    body: Annotated[str, Field(min_length=20)]
    tone: Literal["formal", "friendly"]
    confidence: Annotated[float, Field(ge=0, le=1)]


LINES = [
    ("KTL-1042", "Steel kettle, 1.7 litres", 1, 49.9, "shipped"),
    ("MUG-0007", "Stoneware mug, slate grey", 4, 12.5, "returned"),
    ("TEA-3310", "Loose Assam tea, 500 g", 2, 18.75, "shipped"),
    ("FLT-0221", "Paper filters, pack of 100", 3, 4.2, "lost"),
    ("TRY-9001", "Oak serving tray", 1, 34.0, "shipped"),
]

ORDER = {
    "summary": "Charged twice for an order that arrived with one parcel missing and four chipped mugs",
    "category": "billing",
    "severity": 3,
    "placed": "2025-03-14",
    "refund": True,
    "customer": {
        "name": "Example Kitchen Supplies",
        "tier": "business",
        "phone": None,
        "address": {"street": "1 Example Street", "city": "Tromsø", "postcode": "9008", "country": "NO"},
    },
    "lines": [dict(zip(Line.model_fields, line, strict=True)) for line in LINES],
    "tags": ["double-charge", "damaged", "missing-parcel"],
}

REPLY = {
    "subject": "Your refund for order A7 is on its way",
    "body": (
        "Hello,\n\nThank you for writing to us, and we are sorry about the trouble with your order. We looked at the "
        "payment and can confirm that your card was charged twice on 14 March. The second charge of €184.00 has been "
        "refunded in full, and it should show on your statement within five working days.\n\nThe four mugs that "
        "arrived chipped will be replaced at no cost. There is no need to send them back. The parcel with the paper "
        'filters is marked "lost" by the carrier, so we have sent a new one today; you will get a tracking link as '
        "soon as it leaves the warehouse.\n\nWe have also asked our payments team to find out why the charge was "
        "repeated, so that it doesn’t happen again. If anything else about the order is not as it should be, just "
        "answer this message and we will put it right.\n\nWith best wishes,\nThe support team"
    ),
    "tone": "friendly",
    "confidence": 0.92,
}


def measure_best_microseconds(model: type[BaseModel], answer: str) -> float:
    """Returns the CPU time of one call in the fastest round, which excludes interference from other processes."""
    names = {"validate": model.model_validate_json, "answer": answer.encode()}
    timer = timeit.Timer("validate(answer)", timer=time.process_time, globals=names)
    return min(timer.repeat(ROUND_COUNT, CALL_COUNT)) / CALL_COUNT * 1e6


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    answers: list[tuple[type[BaseModel], str]] = [
        (Order, json.dumps(ORDER, ensure_ascii=False)),
        (Reply, json.dumps(REPLY, ensure_ascii=False)),
    ]
    for model, answer in answers:
        size, microseconds = len(answer.encode()), measure_best_microseconds(model, answer)
        print(f"{model.__name__}, {size} bytes: Pydantic {pydantic.VERSION} {microseconds:.2f} us", flush=True)
        case = {"name": model.__name__, "schema": model.model_json_schema(), "answer": answer}
        subprocess.run([sys.argv[1]], input=json.dumps(case), text=True, check=True)


if __name__ == "__main__":
    main()
