"""How a class is written to a file: under a kind and keys that it chooses itself.

    class Scaler(Part, kind="scaler"):
        center: Annotated[float, Key("center")]

The file knows only "scaler" and "center", so the class and its attributes may be renamed freely.
See docs/format.md.
"""

import inspect
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, NoReturn, Self

State = dict[str, Any]  # a part's saved values, by key

KINDS: dict[str, type["Part"]] = {}  # every part of the library, by kind


class NewerFileError(ValueError):
    """A file holds something that this release does not know."""


class Key(NamedTuple):
    """The name under which an attribute is saved. `Key(None)` keeps it out of files."""

    name: str | None


def keys_of(cls: type) -> dict[str, str | None]:
    """Return the key of each attribute of the class that is annotated with one."""
    return {
        attribute: mark.name
        for base in reversed(cls.__mro__)
        for attribute, hint in inspect.get_annotations(base).items()
        for mark in getattr(hint, "__metadata__", ())
        if isinstance(mark, Key)
    }


class Part:
    """A class that can be saved. An attribute that a file lacks takes the class's own value."""

    def __init_subclass__(cls, kind: str | None = None, **keywords: Any) -> None:
        """Register the class. A public one needs no `kind`, since its name never changes."""
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("tabular_pretrain."):
            taken = KINDS.get(kind := kind or cls.__name__, cls)
            if (taken.__module__, taken.__name__) != (cls.__module__, cls.__name__):
                raise TypeError(f"{cls.__name__} needs a kind of its own. {taken} has {kind!r}.")
            KINDS[kind] = cls

    def to_state(self) -> State:
        """Return the values to save."""
        keys = keys_of(type(self)).items()
        return {key: getattr(self, name) for name, key in keys if key and hasattr(self, name)}

    @classmethod
    def from_state(cls, state: State) -> Any:
        """Rebuild an instance from what `to_state` returned, without calling `__init__`."""
        part = object.__new__(cls)
        vars(part).update(cls.attributes_in(state))
        return part

    @classmethod
    def attributes_in(cls, state: State) -> State:
        """Return the saved values by the names of their attributes."""
        names = {key: name for name, key in keys_of(cls).items()}
        if unknown := [key for key in state if key not in names]:
            raise NewerFileError(f"the keys {unknown}")
        return {names[key]: value for key, value in state.items()}

    @classmethod
    def constructed(cls, parameters: State) -> Self:
        """Call the constructor with saved parameters, and refuse any that it does not have."""
        try:
            inspect.signature(cls).bind(**parameters)
        except TypeError as error:
            raise NewerFileError(f"other parameters for {cls.__name__} ({error})") from None
        return cls(**parameters)


class StandIn(Part):
    """A part that is saved in place of another library's object, and rebuilds it on loading."""

    @classmethod
    def for_value(cls, value: object) -> Self | None:
        """Return the stand-in for `value`, or None if this class is not meant for it."""
        raise NotImplementedError


class NotRecordedError(ValueError, AttributeError):
    """A model was asked for something that its file did not hold.

    Like scikit-learn's `NotFittedError` it is an `AttributeError` too, so that `hasattr` works.
    """


@dataclass(frozen=True)
class NotRecorded(Part, kind="not_recorded"):
    """A placeholder for a part that a file did not hold. Using it raises with `reason`."""

    reason: Annotated[str, Key("reason")]

    def __getattr__(self, name: str) -> NoReturn:
        raise NotRecordedError(vars(self).get("reason", name))

    def __iter__(self) -> NoReturn:
        raise NotRecordedError(self.reason)
