"""Write commands.md from the command line's own declarations: python docs/make_commands.py"""

from pathlib import Path

from footfall.cli.commands import parser
from footfall.settings import DECLARATIONS

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """# Commands and settings

<!-- Written by make_commands.py. -->

Results go to standard output, and progress and warnings to standard error. The exit status is 0 even if
nothing is found, 1 for an error, 2 for a wrong command line and 130 when interrupted.

Every command takes `--quiet`. It then prints only the answer that it was asked for, errors, and the warnings
that the store's last run did not give.
"""
SETTINGS = """
## Settings

Each setting is an option (`--session-gap 45m`), a key of the TOML file that `--config` names, and a keyword
in Python (`session_gap="45m"`). Options win over the file. A store remembers the settings marked so until it
is given another value; to clear one, give an empty list or table in the file.

```toml
session-gap = "45m"
trusted-proxy = ["192.0.2.0/24"]
ignore = ["/internal/*"]

[aliases]
"/home.html" = "/"
"/courses/CMSC*" = "/courses/*"  # a final * stands for the rest

[parameters]
tab = true
lang = false

[names]
1 = "Applicants"            # by number,
"It help" = "Help desk"     # by the name that footfall found,
"/library/" = "Borrowers"   # or by a page, for the profile that visits it most
```

| setting | commands | meaning | remembered |
|---|---|---|---|"""


def cell(text):
    return (text or "").replace("|", "\\|")


def page():
    commands = parser()._subparsers._group_actions[0].choices
    lines, users = [INTRODUCTION], {name: [] for name in DECLARATIONS}
    for name, command in commands.items():
        lines += [f"## footfall {name}\n", command.description + "\n", "| argument | meaning |\n|---|---|"]
        for action in command._actions[1:]:
            if action.dest in users:
                users[action.dest].append(name)
            elif action.dest != "quiet":
                words = [*action.option_strings, action.metavar or "|".join(action.choices or ())]
                many = "..." * (action.nargs in ("*", "+"))
                lines.append(f"| `{cell(' '.join(words))}{many}` | {cell(action.help) % vars(action)} |")
        lines.append("")
    lines[-1] = SETTINGS
    for name, it in DECLARATIONS.items():
        spelled = f"--{name.replace('_', '-')} {it.metavar}" if it.metavar else f"[{name}]"
        meaning = it.help + "; may be repeated" * it.repeats
        where = ", ".join(users[name]) or "the file and Python"
        lines.append(f"| `{cell(spelled)}` | {where} | {cell(meaning)} | {'yes' * it.remembered} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
