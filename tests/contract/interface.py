"""Lists today's interface: Python names, commands, settings, routes and recipe keys.

The result maps each subject to its words; `comparing.py` explains them. Things are listed by where a user meets them,
so a private class or module may be renamed freely.

`python -m tests.contract.interface` prints the list, from which newly documented names are copied to documented.txt.
"""

import ast
import inspect
import pkgutil
import re
import tempfile
import textwrap
from importlib import import_module
from pathlib import Path
from typing import get_args

import typer

from worldbake import _cli
from worldbake_api.app import create_app
from worldbake_flows.settings import ServiceSettings
from worldbake_pipeline.recipe.model import Recipe

PROTOCOLS = {f"__{name}__" for name in ("call", "contains", "enter", "exit", "getitem", "setitem", "iter", "len")}
PACKAGES = ("worldbake", "worldbake_api", "worldbake_flows", "worldbake_pipeline")


def word(name, required):
    return f"{name}!" if required else name


def parameters(function):
    """As Python writes them, but with no types or defaults. A model's `**keywords` are its fields."""
    given = [parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"]
    required = {parameter.name for parameter in given if parameter.default is parameter.empty}
    bare = {parameter.name: inspect.Parameter(parameter.name, parameter.kind) for parameter in given}
    if hasattr(function, "model_fields") and given and given[-1].kind is inspect.Parameter.VAR_KEYWORD:
        bare.popitem()
        for name, field in function.model_fields.items():
            if name not in bare:
                bare[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
                required |= {name} if field.is_required() else set()
    names = re.findall(r"[^(), ]+", str(inspect.Signature(bare.values())))
    return [re.sub(r"(?<=\*)\w+", "rest", word(name, name in required)) for name in names]


def assigned_attributes(cls):
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls)))):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def public_names(cls, packages):
    own = [base for base in cls.__mro__ if base.__module__.partition(".")[0] in packages]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base), *assigned_attributes(base))}
    return sorted(name for name in names - {"model_config"} if not name.startswith("_") or name in PROTOCOLS)


def returned_members(subject, function, packages):
    """The members of what a function returns, whose class may have no public name."""
    function = getattr(function, "fget", None) or getattr(function, "func", function)
    kinds = [inspect.get_annotations(function).get("return")] if callable(function) else []
    for kind in kinds:
        kinds += kind if isinstance(kind, list) else get_args(kind)
    if names := [name for kind in kinds if isinstance(kind, type) for name in public_names(kind, packages)]:
        yield f"{subject} gives", names


def members(subject, cls, packages):
    names = public_names(cls, packages)
    methods = [name for name in names if callable(getattr(cls, name, None))]
    caught_as = [f"is:{base.__name__}" for base in cls.__mro__[1:] if issubclass(base, Exception)]
    yield subject, [name for name in names if name not in methods] + caught_as
    if not issubclass(cls, Exception):
        yield f"{subject}()", parameters(cls)
    for name in methods:
        yield f"{subject}.{name}()", [] if name in PROTOCOLS else parameters(getattr(cls, name))
    for name in names:
        yield from returned_members(f"{subject}.{name}", getattr(cls, name, None), packages)


def python_names(packages):
    for module in map(import_module, ("worldbake", "worldbake.fluids", "worldbake.flows")):
        yield module.__name__, sorted(module.__all__)
        for name in sorted(module.__all__):
            subject, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value):
                yield from members(subject, value, packages)
            elif callable(value):
                yield f"{subject}()", parameters(value)
                yield from returned_members(subject, value, packages)


def commands(subject, command):
    arguments, flags = [], []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            arguments.append(word(parameter.name, parameter.required))
        else:
            value = "" if parameter.is_flag else "="
            flags += [word(flag + value, parameter.required) for flag in (*parameter.opts, *parameter.secondary_opts)]
    yield f"{subject} ()", [*arguments, "*", *flags]
    for name, inner in sorted(getattr(command, "commands", {}).items()):
        yield from commands(f"{subject} {name}", inner)


def variables(settings, packages):
    """The service's settings, and each other variable whose whole name is a string in the source."""
    prefix = settings.model_config["env_prefix"]
    found = {word(prefix + name.upper(), field.is_required()) for name, field in settings.model_fields.items()}
    for package in packages:
        for path in Path(import_module(package).__file__).parent.rglob("*.py"):
            found.update(re.findall(r'"(WORLDBAKE_[A-Z_]+)"', path.read_text(encoding="utf-8")))
    yield "environment", sorted(found)
    for name, schema in (document := settings.model_json_schema())["properties"].items():
        yield from fields(prefix + name.upper(), [schema], document)


def alternatives(schema, document, inside):
    """Each form that a JSON Schema allows, with the references that led to it. A cycle is followed once."""
    if (reference := schema.get("$ref")) is None:
        yield schema, inside
        for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            yield from alternatives(inner, document, inside)
    elif reference not in inside:
        target = document
        for key in reference.split("/")[1:]:
            target = target[key]
        yield from alternatives(target, document, (*inside, reference))


def listed_values(form):
    return [form["const"]] if "const" in form else form.get("enum", [])


def fields(subject, schemas, document, given=True, inside=()):
    """The keys and choices of some JSON Schemas, by path. Only what a user gives can be required of them."""
    found = [pair for schema in schemas if isinstance(schema, dict) for pair in alternatives(schema, document, inside)]
    forms, inside = [form for form, _ in found], tuple({reference for _, path in found for reference in path})
    choices = [str(value) for form in forms for value in listed_values(form)]
    if choices and not any(form.get("type") == "string" and not listed_values(form) for form in forms):
        yield f"{subject} choices", list(dict.fromkeys(choices))
    if tables := [form for form in forms if "properties" in form]:
        keys = list(dict.fromkeys(key for table in tables for key in table["properties"]))
        yield subject, [word(key, given and all(key in table.get("required", ()) for table in tables)) for key in keys]
        for key in keys:
            inner = [table["properties"].get(key) for table in tables]
            yield from fields(f"{subject}.{key}", inner, document, given, inside)
    tags = {form["discriminator"]["propertyName"] for form in forms if "discriminator" in form}
    for tag in tags or ({"kind"} if any("oneOf" in form for form in forms) else ()):  # `features` name no discriminator
        for table in tables:
            for value in listed_values(table["properties"].get(tag, {})):
                required = table.get("required", ()) if given else ()
                yield f"{subject} with {tag}={value}", [word(key, key in required) for key in table["properties"]]
    items = [inner for form in forms for inner in (form.get("items"), form.get("additionalProperties"))]
    items += [inner for form in forms for inner in form.get("patternProperties", {}).values()]
    if any(items):
        yield from fields(f"{subject}[]", items, document, given, inside)


def routes(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            subject, body = f"{method.upper()} {path}", operation.get("requestBody", {})
            given = operation.get("parameters", ())
            words = [word(f"{one['in']}:{one['name']}", one.get("required")) for one in given if one["in"] != "path"]
            words += [word("body", body.get("required"))] if body else []
            replies = {status: reply for status, reply in operation["responses"].items() if status != "default"}
            yield subject, words + list(replies)
            for one in given:
                yield from fields(f"{subject} {one['name']}", [one["schema"]], document)
            yield from fields(
                f"{subject} body", [form.get("schema") for form in body.get("content", {}).values()], document
            )
            schemas = [form.get("schema") for reply in replies.values() for form in reply.get("content", {}).values()]
            yield from fields(f"{subject} reply", schemas, document, given=False)
    yield from fields("error reply", [document["components"]["schemas"]["Problem"]], document, given=False)


def collect():
    for module in pkgutil.iter_modules(_cli.__path__):
        import_module(f"{_cli.__name__}.{module.name}")  # each adds its commands
    with tempfile.TemporaryDirectory() as data:
        document = create_app(ServiceSettings(data=data)).openapi()
    recipe = Recipe.model_json_schema()
    return {
        **dict(python_names(PACKAGES)),
        **dict(commands("$ worldbake", typer.main.get_command(_cli.app))),
        **dict(variables(ServiceSettings, PACKAGES)),
        **dict(routes(document)),
        **dict(fields("recipe", [recipe], recipe)),
    }


if __name__ == "__main__":
    for subject, words in collect().items():
        print(f"{subject}:", *words)
