"""What all launchers share: their own absl flags, config overrides, and one-line errors."""

import contextlib
import errno
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from floorjax.base import memory
from floorjax.base.errors import FloorjaxError
from floorjax.launch.process import configure_process, keep_compiled_code

HELP_ONLY = "-"  # stands for each required flag that was not given beside --help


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
        self._required: list[str] = []
        self.setup: list[Callable[[], object]] = []  # run once the flags are parsed
        self.more_help: Callable[[], str] | None = None  # from whichever flags were given beside --help

    def define(self, definer: Callable[..., Any], name: str, default: Any, *args: Any, **options: Any) -> Any:
        """Any absl DEFINE function, on this command's flags. The holder's `value` is set while the command runs."""
        self._required += [name] if options.get("required") else []
        return definer(name, default, *args, flag_values=self.flags, **options)

    def path(self, name: str, description: str, required: bool = True) -> Any:
        """A flag whose value is a Path."""
        self._required += [name] if required else []
        serializer: flags.ArgumentSerializer = flags.ArgumentSerializer()
        return flags.DEFINE(_PathParser(), name, None, description, self.flags, serializer, required=required)

    def text(self, name: str, default: str | None, description: str, required: bool = False) -> Any:
        """A flag whose value is a string."""
        return self.define(flags.DEFINE_string, name, default, description, required=required)

    def choice(self, name: str, default: str | None, options: Sequence[str], description: str, **more: Any) -> Any:
        """A flag whose value is one of the options."""
        return self.define(flags.DEFINE_enum, name, default, list(options), description, **more)

    def number(self, name: str, default: int | None, description: str, lowest: int = 0) -> Any:
        """A flag whose value is an integer."""
        return self.define(flags.DEFINE_integer, name, default, description, lower_bound=lowest)

    def switch(self, name: str, description: str) -> Any:
        """A flag that is off unless it is given."""
        return self.define(flags.DEFINE_bool, name, False, description)

    def names(self, name: str, default: str | None, description: str, required: bool = False) -> Any:
        """A flag whose value is a list, written with commas."""
        return self.define(flags.DEFINE_list, name, default, description, required=required)

    def launcher(self, body: Callable[[], None]) -> Callable[..., None]:
        """Decorates a launcher's `main`, which then takes the arguments, by default those of the process."""

        def main(arguments: Sequence[str] | None = None) -> None:
            arguments = sys.argv[1:] if arguments is None else arguments
            configure_process()
            try:
                if {"--help", "-h"} & set(arguments):
                    return self._print_help([each for each in arguments if each not in ("--help", "-h")])
                self._parse(arguments)
                keep_compiled_code()
                for step in self.setup:
                    step()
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
            except Exception as error:
                if not memory.is_out_of_memory(error):
                    raise
                sys.exit(f"floorjax: {memory.ADVICE} ({' '.join(str(error).split()):.150})")

        return main

    def _print_help(self, arguments: Sequence[str]) -> None:
        print(f"{self.usage}\n{self.flags.get_help(include_special_flags=False).partition(':')[2]}")
        if self.more_help and arguments:
            self._parse([*(f"--{name}={HELP_ONLY}" for name in self._required), *arguments])
            print(self.more_help())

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
