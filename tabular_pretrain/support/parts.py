"""How a class takes part in a file: under a kind and keys that it chooses itself.

    class Scaler(Part, kind="scaler"):
        center: Annotated[float, Key("center")]

The class and its attributes may then be renamed freely. See docs/format.md.
"""

import inspect
from typing import Any, NamedTuple, Self

State = dict[str, Any]

KINDS: dict[str, type["Part"]] = {}


class NewerFileError(ValueError):
    """A file holds something that this release does not know."""


class Key(NamedTuple):
    name: str | None  # None for what must stay out of files


def keys_of(cls: type) -> dict[str, str | None]:
    """For each attribute that has one."""
    return {
        attribute: mark.name
        for base in reversed(cls.__mro__)
        for attribute, hint in inspect.get_annotations(base).items()
        for mark in getattr(hint, "__metadata__", ())
        if isinstance(mark, Key)
    }


class Part:
    """An attribute that an older file lacks is left to the class's own value."""

    def __init_subclass__(cls, kind: str | None = None, **keywords: Any) -> None:
        """A public class needs no `kind`, as its name stays anyway."""
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("tabular_pretrain."):
            KINDS[kind or cls.__name__] = cls

    def to_state(self) -> State:
        keys = keys_of(type(self)).items()
        return {key: getattr(self, name) for name, key in keys if key and hasattr(self, name)}

    @classmethod
    def from_state(cls, state: State) -> Any:
        part = object.__new__(cls)
        vars(part).update(cls.attributes_in(state))
        return part

    @classmethod
    def attributes_in(cls, state: State) -> State:
        names = {key: name for name, key in keys_of(cls).items()}
        if unknown := [key for key in state if key not in names]:
            raise NewerFileError(f"the keys {unknown}")
        return {names[key]: value for key, value in state.items()}

    @classmethod
    def constructed(cls, parameters: State) -> Self:
        try:
            inspect.signature(cls).bind(**parameters)
        except TypeError as error:
            raise NewerFileError(f"other parameters for {cls.__name__} ({error})") from None
        return cls(**parameters)


class StandIn(Part):
    """Writes another library's object in place of its private attributes, and rebuilds it."""

    @classmethod
    def of(cls, value: object) -> Self | None:
        raise NotImplementedError
