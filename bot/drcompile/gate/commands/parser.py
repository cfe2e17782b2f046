"""Parses `@bot ...` in a comment into a command, or into a message that says what is wrong."""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass

from drcompile.errors import suggestion
from drcompile.gate.commands.command_types import (
    AnchorCommand,
    BenchmarkCommand,
    CancelMergeCommand,
    Command,
    ForceMergeCommand,
    HelpCommand,
    MergeCommand,
    OverrideCommand,
    RevertCommand,
    SelectionCommand,
)
from drcompile.gate.commands.visible_lines import visible_lines
from drcompile.gate.merge_bot.conventions import REVERT_CLASSES
from drcompile.render.markdown import messages
from drcompile.render.markdown.merge_bot import reverts

_OPTIONS = {"-f": "-f", "--force": "-f", "-k": "-k", "-h": "-h", "--help": "-h"}
_OWN_OPTIONS = {
    "merge": {"-i": "-i", "--ignore-current": "-i", "--cancel": "--cancel"},
    "revert": {"-m": "-m", "--message": "-m", "-c": "-c", "--classification": "-c"},
}
_MAX_PATTERNS = 20
_MAX_PATTERN_LENGTH = 200

# A quote counts only around a whole argument, so that the apostrophe in "it's" opens none.
_ARGUMENT = re.compile(
    r"""["“”„«](?P<double>.*?)["“”»][.!,]?(?=\s+-|\s+[0-9a-fA-F]{7,}\b|\s*$)
    | ["“”„«](?P<short>.*?)["“”»](?=\s)
    | ['‘’‚](?P<single>.*?)['‘’][.!,]?(?=\s|$)
    | `(?P<code>.*?)`(?=\s|$)
    | (?P<bare>\S+)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class ParseError:
    """A line that addresses the bot but is not a valid command."""

    message: str


@dataclass(frozen=True)
class _Argument:
    text: str
    quoted: bool = False

    @property
    def option(self) -> str | None:
        """The option's name, or None. Any dash will do, since phones replace hyphens with them."""
        if self.quoted or not re.match(r"[-–—−]+[A-Za-z]", self.text):
            return None
        name = self.text.lstrip("-–—−").lower().rstrip(".!")
        return f"-{name}" if len(name) == 1 else f"--{name}"


@dataclass(frozen=True)
class _Options:
    """The arguments that follow the verb, by kind."""

    commit: str | None
    patterns: tuple[str, ...]
    reason: str | None
    own: Mapping[str, str]
    """The verb's own options, with the values of those that take one."""
    mention: str


def _benchmark(options: _Options) -> Command | ParseError:
    if options.patterns and options.reason:
        return ParseError(messages.PATTERN_DECIDES_NOTHING)
    if options.patterns:
        return SelectionCommand(options.patterns, options.commit)
    if options.reason:
        return OverrideCommand(options.reason, options.commit)
    return BenchmarkCommand(options.commit)


def _merge(options: _Options) -> Command | ParseError:
    if options.patterns:
        return ParseError(messages.PATTERN_DECIDES_NOTHING)
    if len(options.own) + bool(options.reason) > 1:
        return ParseError(messages.ONE_WAY_TO_MERGE)
    if "--cancel" in options.own:
        return CancelMergeCommand()
    if options.reason:
        return ForceMergeCommand(options.reason, options.commit)
    return MergeCommand(options.commit, ignore_current="-i" in options.own)


def _revert(options: _Options) -> Command | ParseError:
    reason, kind = options.own.get("-m", ""), options.own.get("-c", "").lower().rstrip(".!,")
    others = options.commit or options.patterns or options.reason
    if others or not reason or kind not in REVERT_CLASSES:
        return ParseError(reverts.needs_options(options.mention, REVERT_CLASSES))
    return RevertCommand(reason, kind)


_VERBS: dict[str, Callable[[_Options], Command | ParseError]] = {
    "benchmark": _benchmark,
    "merge": _merge,
    "revert": _revert,
    "anchor": lambda options: AnchorCommand(options.commit, options.patterns, options.reason or ""),
    "help": lambda _: HelpCommand(),
}


def parse(comment: str, mention: str) -> Command | ParseError | None:
    """Return the command in a comment, or None if the comment does not address the bot."""
    address = re.compile(rf"{re.escape(mention)}[:,]?(?: (.*))?", re.IGNORECASE)
    commands: list[Command | ParseError] = []
    for line in visible_lines(comment):
        plain = " ".join(re.sub("[\u200b-\u200f\u2060\ufeff]", "", line).split())
        if match := address.fullmatch(plain):
            commands.append(_parse_line((match[1] or "")[:2000], mention))
    if len(set(commands)) > 1:
        return ParseError(messages.ONE_COMMAND)
    return commands[0] if commands else None


def _parse_line(line: str, mention: str) -> Command | ParseError:
    arguments = _split(line)
    verb = arguments[0].text.lower().rstrip(".!?,") if arguments else "help"
    if verb == "help" or any(_OPTIONS.get(argument.option or "") == "-h" for argument in arguments):
        return HelpCommand()
    if verb not in _VERBS:
        return ParseError(messages.unknown_command(verb, suggestion(verb, _VERBS), mention))
    options = _parse_options(verb, arguments[1:], mention)
    return options if isinstance(options, ParseError) else _VERBS[verb](options)


def _parse_options(verb: str, rest: list[_Argument], mention: str) -> _Options | ParseError:
    commit, reason, patterns = None, None, []
    known, own = _OPTIONS | _OWN_OPTIONS.get(verb, {}), {}
    while rest:
        argument = rest.pop(0)
        option = known.get(argument.option or "")
        word = argument.text.lower().rstrip(".!,")
        if option == "-f":
            reason = _take_reason(rest)
            if sum(any(char.isalnum() for char in word) for word in reason.split()) < 2:
                return ParseError(messages.reason_needed(verb, mention))
        elif option == "-k":
            if not rest or rest[0].option or not rest[0].text.strip():
                return ParseError(messages.pattern_needed(mention))
            patterns.append(rest.pop(0).text.strip())
        elif option:
            own[option] = _take_reason(rest, known) if verb == "revert" else ""
        elif argument.option:
            hint = suggestion(argument.option, known)
            return ParseError(messages.unknown_option(argument.text, hint, mention))
        elif commit is None and re.fullmatch(r"[0-9a-f]{7,64}", word):
            commit = word
        elif word == "please":
            continue
        elif verb == "revert":
            return ParseError(reverts.needs_options(mention, REVERT_CLASSES))
        elif verb == "anchor" and reason is None and (argument.quoted or _more_words(rest)):
            rest.insert(0, argument)
            reason = _take_reason(rest)
        else:
            return ParseError(messages.stray_argument(argument.text, verb, mention))
    if len(patterns) > _MAX_PATTERNS or max(map(len, patterns), default=0) > _MAX_PATTERN_LENGTH:
        return ParseError(messages.too_many_patterns(_MAX_PATTERNS, _MAX_PATTERN_LENGTH))
    return _Options(commit, tuple(patterns), reason, own, mention)


def _more_words(rest: list[_Argument]) -> bool:
    """Whether more plain words follow. One word alone is more likely a benchmark than a reason."""
    return bool(rest) and not rest[0].option and not rest[0].quoted


def _split(line: str) -> list[_Argument]:
    reverts_options = "|-[mc]|--message|--classification" * line.lower().startswith("revert")
    line = re.sub(rf"(?i)(?<!\S)(-[fk]|--force{reverts_options})(?:=|(?=[\"“'‘]))", r"\1 ", line)
    return [
        _Argument(match[match.lastgroup or "bare"], match.lastgroup != "bare")
        for match in _ARGUMENT.finditer(line)
    ]


def _take_reason(rest: list[_Argument], options: Container[str | None] = _OPTIONS) -> str:
    """Remove and return one quoted argument, or else all the words up to the next option."""
    if rest and rest[0].quoted:
        return rest.pop(0).text.strip()
    words = []
    while rest and rest[0].option not in options:
        words.append(rest.pop(0).text)
    return " ".join(words).lstrip("\"“„«'‘")
