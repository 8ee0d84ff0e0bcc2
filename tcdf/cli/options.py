"""Command-line options made from the fields of a Settings class."""

import re
from collections.abc import Collection, Mapping
from pkgutil import resolve_name
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

_MAPPING = re.compile(r"\{(?!\w+\}).*", re.DOTALL)
"""A brace opens a mapping, unless it is a placeholder's, as in {service}/load -> {service}/cpu."""
_LIST = re.compile(r"\[.*\]", re.DOTALL)


class SettingsCommand(click.Command):
    """A command with an option for each field of some Settings classes, which load only when it is used.

        @click.command(cls=SettingsCommand, settings={"tuning": "tcdf.tcti.settings:TuningSettings"})
        def command(tuning: dict[str, Any]) -> None: ...

    Each named argument receives the options that the user gave, ready for `Settings.of`.
    Fields named in `skip`, or like one of the command's own parameters, get no option.
    """

    def __init__(self, *args: Any, settings: Mapping[str, str], skip: Collection[str] = (), **kwargs: Any):
        super().__init__(*args, **kwargs)
        self._settings = settings
        self._skip = skip
        self._fields: dict[str, list[str]] = {}

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        for argument in [argument for argument in self._settings if argument not in self._fields]:
            taken = {*self._skip, *(parameter.name for parameter in self.params)}
            fields = resolve_name(self._settings[argument]).model_fields
            self._fields[argument] = [name for name in fields if name not in taken]
            self.params += [_option(name, fields[name]) for name in self._fields[argument]]
        return super().get_params(ctx)

    def invoke(self, ctx: click.Context) -> Any:
        groups = {}
        for argument, names in self._fields.items():
            values = {name: ctx.params.pop(name) for name in names}
            given = [name for name in names if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT]
            groups[argument] = {name: _value(values[name]) for name in given}
        ctx.params.update(groups)
        return super().invoke(ctx)


def _option(name: str, field: "FieldInfo") -> click.Option:
    flag = f"--{name.replace('_', '-')}"
    shown = isinstance(field.default, str | int | float) and field.default != ""
    text = " ".join(filter(None, [field.description, f"[default: {field.default}]" if shown else ""]))
    if field.annotation is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}", name], help=text)
    if get_origin(field.annotation) is Literal:
        return click.Option([flag, name], type=click.Choice(get_args(field.annotation)), help=text)
    union = get_origin(field.annotation) in (Union, UnionType)
    kinds = get_args(field.annotation) if union else [field.annotation]
    many = any(get_origin(kind) in (tuple, list) for kind in kinds)
    return click.Option([flag, name], multiple=many, metavar="VALUE ..." if many else "VALUE", help=text)


def _value(typed: Any) -> Any:
    """Text as it was typed, but for a mapping or a list written as in the config: {a: sum}, [a, b]."""
    from tcdf.documents import parse_yaml

    if isinstance(typed, tuple):
        items = [parse_yaml(item, item) if _LIST.fullmatch(item) else _value(item) for item in typed]
        return items[0] if len(items) == 1 and isinstance(items[0], list) else items
    return parse_yaml(typed, typed) if isinstance(typed, str) and _MAPPING.fullmatch(typed) else typed
