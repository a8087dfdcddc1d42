"""Checking payloads against aiogram's types, which are generated from the Bot API's documentation.

aiogram takes seconds to import, so that is left until the first check.
"""

import json
from functools import cache

from pydantic import TypeAdapter, ValidationError

_EXACT = {"extra": "forbid", "by_alias": True, "by_name": False}


def violations(updates=(), exchanges=()):
    """Return what is wrong with updates, and with calls, each a method, its fields and answer."""
    checks = [(_check_update, each) for each in updates]
    checks += [(_check_exchange, each) for each in exchanges]
    found = []
    for check, text in dict.fromkeys((check, json.dumps(each)) for check, each in checks):
        try:
            check(json.loads(text))
        except (ValidationError, AttributeError) as error:
            found.append(f"{text[:500]}: {str(error)[:1500]}")
    return found


def _check_update(update):
    from aiogram.types import Update

    Update.model_validate(update, **_EXACT)


def _check_exchange(exchange):
    from aiogram import methods

    name, fields, answer = exchange
    method = getattr(methods, name[0].upper() + name[1:])
    method.model_validate(fields, **_EXACT)
    _answer_type(method).validate_python(answer, **_EXACT)


@cache
def _answer_type(method):
    from aiogram.methods import Response

    return TypeAdapter(Response[method.__returning__])
