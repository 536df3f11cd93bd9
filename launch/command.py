"""What all launchers share: their own absl flags, config overrides, and one-line errors."""

import contextlib
import errno
import gc
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from floorjax.base.errors import FloorjaxError


class _PathParser(flags.ArgumentParser):
    def parse(self, argument: str) -> Path:  # type: ignore[override]
        if not str(argument):
            raise ValueError("the path is empty")
        return Path(argument).expanduser()


class Command:
    """A launcher's flags. They are its own, so that launchers can share a process and flag names."""

    def __init__(self, usage: str | None, takes_overrides: bool = False) -> None:
        self.usage = (usage or "").strip()
        self.takes_overrides = takes_overrides
        self.flags = flags.FlagValues()
        self.overrides: dict[str, str] = {}

    def define(self, definer: Callable[..., Any], name: str, default: Any, *args: Any, **options: Any) -> Any:
        """Any absl DEFINE function, on this command's flags. The holder's `value` is set while the command runs."""
        return definer(name, default, *args, flag_values=self.flags, **options)

    def path(self, name: str, description: str, required: bool = True) -> Any:
        serializer: flags.ArgumentSerializer = flags.ArgumentSerializer()
        return flags.DEFINE(_PathParser(), name, None, description, self.flags, serializer, required=required)

    def text(self, name: str, default: str | None, description: str, required: bool = False) -> Any:
        return self.define(flags.DEFINE_string, name, default, description, required=required)

    def choice(self, name: str, default: str | None, options: Sequence[str], description: str, **more: Any) -> Any:
        return self.define(flags.DEFINE_enum, name, default, list(options), description, **more)

    def number(self, name: str, default: int | None, description: str, lowest: int = 0) -> Any:
        return self.define(flags.DEFINE_integer, name, default, description, lower_bound=lowest)

    def switch(self, name: str, description: str) -> Any:
        return self.define(flags.DEFINE_bool, name, False, description)

    def names(self, name: str, default: str | None, description: str, required: bool = False) -> Any:
        return self.define(flags.DEFINE_list, name, default, description, required=required)

    def launcher(self, body: Callable[[], None]) -> Callable[..., None]:
        """Decorates a launcher's `main`, which then takes the arguments, by default those of the process."""

        def main(arguments: Sequence[str] | None = None) -> None:
            arguments = sys.argv[1:] if arguments is None else arguments
            gc.set_threshold(200_000)  # a corpus is millions of small tuples, which would be scanned again and again
            try:
                if {"--help", "-h"} & set(arguments):
                    print(f"{self.usage}\n{self.flags.get_help(include_special_flags=False).partition(':')[2]}")
                    return
                self._parse(arguments)
                body()
            except (FloorjaxError, flags.Error) as error:
                sys.exit(f"floorjax: {' '.join(str(error).split())}")
            except BrokenPipeError:
                with contextlib.suppress(BrokenPipeError):
                    sys.stdout.close()
            except OSError as error:
                advice = "; free some space and run the command again" if error.errno == errno.ENOSPC else ""
                sys.exit(f"floorjax: {error}{advice}")
            except KeyboardInterrupt:
                sys.exit("floorjax: interrupted")

        return main

    def _parse(self, arguments: Sequence[str]) -> None:
        self.flags.unparse_flags()
        self.flags.set_gnu_getopt()
        try:
            rest = self.flags(["floorjax", *arguments], known_only=self.takes_overrides)[1:]
        except flags.IllegalFlagValueError as error:
            missing = [f"--{name}" for name in self.flags if f"--{name} must have a value" in str(error)]
            raise FloorjaxError(f"missing {', '.join(missing)}; see --help" if missing else str(error)) from None
        self.overrides = {}
        while rest:
            argument = rest.pop(0)
            if not argument.startswith("--"):
                raise FloorjaxError(f"unexpected argument {argument!r}; flags are written --name=value")
            name, has_value, value = argument[2:].partition("=")
            if not has_value:
                value = rest.pop(0) if rest and not rest[0].startswith("--") else "true"
            self.overrides[name] = value


def dispatch(
    group: str,
    usage: str | None,
    actions: Sequence[Callable[[Command], Callable[[], None]]],
    arguments: Sequence[str] | None,
) -> None:
    """Runs the action that the first argument names. Each defines its flags, and returns what to run with them."""
    by_name = {action.__name__.removeprefix("_"): action for action in actions}
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("--help", "-h", "help"):
        print((usage or "").strip())
    elif name in by_name:
        command = Command(inspect.getdoc(by_name[name]))
        command.launcher(by_name[name](command))(rest)
    else:
        sys.exit(f"floorjax: unknown {group} action {name!r}; the actions are {', '.join(by_name)}")
