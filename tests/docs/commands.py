"""Finds the manual's commands, in blocks and in code spans, and splits them into words."""

import re
import shlex
from functools import cache
from itertools import dropwhile, groupby
from typing import NamedTuple

import typer

from capmox_py.cli.main import app
from tests.docs.pages import INLINE, PROJECT, examples

# A block may use no other program. Of these, only the shell's syntax is checked.
OTHER_PROGRAMS = {
    *("base64", "cat", "cd", "docker", "eval", "export", "grep", "pip", "sleep", "source", "ssh", "tr", "truncate"),
    *("cloud-init", "numactl", "pvecm", "pveum", "qm", "talosctl"),
}
CHECKED_PROGRAMS = ("capmox-py", "kubectl", "clusterctl", "hack/", ".venv/bin/pytest")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")
_KEYWORD_OR_VARIABLE = re.compile(r"(until|do|done|[A-Z_0-9]+=.*)", re.DOTALL)


class Command(NamedTuple):
    where: str
    words: tuple[str, ...]
    is_inline: bool = False

    @property
    def is_mention(self):
        """Whether prose only names a command or its flags, as `capmox-py drain --dry-run` does."""
        rest = self.words[1 + len(subcommands_in(self.words[1:])) if self.words[0] == "capmox-py" else 2 :]
        return self.is_inline and all(word.startswith("-") for word in rest)

    def __str__(self):
        return f"{self.where} {' '.join(self.words)[:60]}"


@cache
def command_tree():
    return typer.main.get_command(app)


def subcommands_in(words):
    """Returns the commands of capmox-py that these words start with, such as `template` and `import`."""
    found = [command_tree()]
    for word in words:
        if word not in getattr(found[-1], "commands", {}):
            break
        found.append(found[-1].commands[word])
    return found[1:]


def is_placeholder(word):
    return re.fullmatch(r"[A-Z]{2,}|\.\.\.", word) is not None


def script_of(example):
    """Returns what the reader would type. That is nothing for a code span which is no command."""
    if example.language == "console":
        return "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", example.text, re.MULTILINE))
    if example.language != INLINE:
        return example.text
    first, _, rest = example.text.partition(" ")
    if rest and first in command_tree().commands:
        return f"capmox-py {example.text}"
    is_command = first.startswith("hack/") or (rest and first in (*CHECKED_PROGRAMS, *OTHER_PROGRAMS))
    return example.text if is_command else ""


def split(script):
    """Yields the words of each simple command, without its variables and redirections."""
    script = re.sub(r"(?m)(^|\s)#.*", "", script).replace("\\\n", "")
    for inner in _SUBSTITUTION.findall(script):
        yield from split(inner)
    lexer = shlex.shlex(
        re.sub(r"\s[<>]+ *\S+", "", _SUBSTITUTION.sub("", script)), posix=True, punctuation_chars="|&;\n"
    )
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " ", True, ""
    for is_separator, words in groupby(lexer, lambda word: re.fullmatch(r"[|&;\n]+", word) is not None):
        if not is_separator and (command := tuple(dropwhile(_KEYWORD_OR_VARIABLE.fullmatch, words))):
            yield command


def commands_in(example):
    return [Command(example.where, words, example.language == INLINE) for words in split(script_of(example))]


def commands(program=""):
    """Returns each different command once."""
    found = (command for example in examples("sh", "console", INLINE) for command in commands_in(example))
    return list({each[1:]: each for each in found if each.words[0].startswith(program)}.values())


def folder_for(command):
    """Returns where a command with `--simulate` finds its files, or None if it needs more than the project has."""
    words = command.words
    if words[0] != "capmox-py" or "--simulate" not in words[:-1] or "--kubeconfig" in words or words[1] == "lab":
        return None
    named = [word for word in words if word.endswith((".yaml", ".txt")) or is_placeholder(word)]
    folders = (PROJECT, PROJECT / "examples/forecasts")
    return next((folder for folder in folders if all((folder / name).exists() for name in named)), None)
