"""The grammar of `@bot ...`: a comment in, a command or the reason it is none out."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from drcompile.errors import suggestion
from drcompile.gate.commands.visible_lines import visible_lines
from drcompile.render.markdown import messages

Verb = Literal["benchmark", "merge", "anchor", "help"]

VERBS: dict[str, Verb] = {verb: verb for verb in get_args(Verb)}
_OPTIONS = {"-f": "-f", "--force": "-f", "-k": "-k", "-h": "-h", "--help": "-h"}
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
class Command:
    verb: Verb
    commit: str | None = None
    """A prefix of the SHA that the writer means."""
    patterns: tuple[str, ...] = ()
    reason: str | None = None
    """Set by `-f`, which `anchor` can do without."""


@dataclass(frozen=True)
class ParseError:
    message: str


@dataclass(frozen=True)
class _Argument:
    text: str
    quoted: bool = False

    @property
    def option(self) -> str | None:
        """Phones turn one hyphen or two into a dash."""
        if self.quoted or not re.match(r"[-–—−]+[A-Za-z]", self.text):
            return None
        name = self.text.lstrip("-–—−").lower().rstrip(".!")
        return f"-{name}" if len(name) == 1 else f"--{name}"


def parse(comment: str, mention: str) -> Command | ParseError | None:
    """None if the comment does not address the bot."""
    address = re.compile(rf"{re.escape(mention)}[:,]?(?: (.*))?", re.IGNORECASE)
    said: list[Command | ParseError] = []
    for line in visible_lines(comment):
        plain = " ".join(re.sub("[\u200b-\u200f\u2060\ufeff]", "", line).split())
        if found := address.fullmatch(plain):
            said.append(_parse_line((found[1] or "")[:2000], mention))
    if len(set(said)) > 1:
        return ParseError(messages.ONE_COMMAND)
    return said[0] if said else None


def _parse_line(line: str, mention: str) -> Command | ParseError:
    arguments = _split(line)
    verb = arguments[0].text.lower().rstrip(".!?,") if arguments else "help"
    if verb == "help" or any(_OPTIONS.get(each.option or "") == "-h" for each in arguments):
        return Command("help")
    if verb not in VERBS:
        return ParseError(messages.unknown_command(verb, suggestion(verb, VERBS), mention))
    commit, reason, patterns = None, None, []
    rest = arguments[1:]
    while rest:
        argument = rest.pop(0)
        option = _OPTIONS.get(argument.option or "")
        word = argument.text.lower().rstrip(".!,")
        if option == "-f":
            reason = _take_reason(rest)
            if sum(any(char.isalnum() for char in word) for word in reason.split()) < 2:
                return ParseError(messages.reason_needed(verb, mention))
        elif option == "-k":
            if not rest or rest[0].option or not rest[0].text.strip():
                return ParseError(messages.pattern_needed(mention))
            patterns.append(rest.pop(0).text.strip())
        elif argument.option:
            hint = suggestion(argument.option, _OPTIONS)
            return ParseError(messages.unknown_option(argument.text, hint, mention))
        elif commit is None and re.fullmatch(r"[0-9a-f]{7,64}", word):
            commit = word
        elif word == "please":
            continue
        elif verb == "anchor" and reason is None and (argument.quoted or _more_words(rest)):
            rest.insert(0, argument)
            reason = _take_reason(rest)
        else:
            return ParseError(messages.stray_argument(argument.text, verb, mention))
    if patterns and verb != "anchor" and (verb == "merge" or reason):
        return ParseError(messages.PATTERN_DECIDES_NOTHING)
    if len(patterns) > _MAX_PATTERNS or any(len(p) > _MAX_PATTERN_LENGTH for p in patterns):
        return ParseError(messages.too_many_patterns(_MAX_PATTERNS, _MAX_PATTERN_LENGTH))
    return Command(VERBS[verb], commit, tuple(patterns), reason)


def _more_words(rest: list[_Argument]) -> bool:
    """A word on its own is more likely a benchmark's name than a reason."""
    return bool(rest) and not rest[0].option and not rest[0].quoted


def _split(line: str) -> list[_Argument]:
    line = re.sub(r"(?i)(?<!\S)(-[fk]|--force)(?:=|(?=[\"“'‘]))", r"\1 ", line)
    return [
        _Argument(found[found.lastgroup or "bare"], found.lastgroup != "bare")
        for found in _ARGUMENT.finditer(line)
    ]


def _take_reason(rest: list[_Argument]) -> str:
    """One quoted argument, or else all the words up to the next option."""
    if rest and rest[0].quoted:
        return rest.pop(0).text.strip()
    words = []
    while rest and rest[0].option not in _OPTIONS:
        words.append(rest.pop(0).text)
    return " ".join(words).lstrip("\"“„«'‘")
