"""Prints the Python SDK's names and calls, as the things of list.ts. The async client has the same calls."""

import inspect
import json
import sys

import berth


def public(value):
    return [name for name in dir(value) if not name.startswith("_")]


def is_own(value):
    return getattr(value, "__module__", "").startswith("berth")


def arguments_of(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    members = []
    for position, each in enumerate(parameters, 1):
        if each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            continue
        members.append((each.name, each.default is each.empty))
        if each.kind is not each.KEYWORD_ONLY:
            members.append((f"{each.name}=#{position}", False))
    return members


def calls_of(name, owner):
    for member in public(owner):
        value = getattr(owner, member)
        if inspect.isroutine(value) and is_own(value):
            yield f"{name}.{member}()", arguments_of(value)


def parts_of(name, owner):
    """Groups of calls, such as `machine.files`, exist only on an instance, and few of their classes are exported."""
    for member, part in vars(owner).items():
        if not member.startswith("_") and is_own(part):
            yield f"{name}.{member}", [(each, False) for each in public(part)]
            yield from calls_of(f"{name}.{member}", part)
            yield from parts_of(f"{name}.{member}", part)


def things():
    names = [name for name in public(berth) if not inspect.ismodule(getattr(berth, name))]
    yield "berth", [(name, False) for name in names]
    for name in names:
        value = getattr(berth, name)
        if inspect.isfunction(value) and is_own(value):
            yield f"{name}()", arguments_of(value)
        elif inspect.isclass(value) and hasattr(value, "__required_keys__"):
            yield name, [(key, key in value.__required_keys__) for key in value.__annotations__]
        elif inspect.isclass(value) and not name.startswith("Async"):
            yield from calls_of(name, value)
    for name in ("Berth", "Retry"):
        yield f"{name}()", arguments_of(getattr(berth, name))
    # It connects at its first call, and makes none.
    with berth.Berth("http://unused.test", api_key="unused") as client:
        yield from parts_of("Berth", client)
        yield from parts_of("MachineRef", client.machines.ref("dev"))
        yield from parts_of("TaskRef", client.tasks.ref("dev"))


json.dump([(f"python {name}", members) for name, members in things()], sys.stdout)
