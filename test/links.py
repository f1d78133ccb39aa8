"""Checks that whatever points at a page of the documentation finds it.  For "make lint",
and for the .deb.

The arguments are all of the project's files, relative to its root, which is the current directory.
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)\)")
MENTION = re.compile(r"(?<![\w./$*{}-])\w[\w/-]*\.md(?:#[\w-]+)?")


def without_code(text: str) -> str:
    return re.sub(r"^ *```.*?^ *```", "", text, flags=re.MULTILINE | re.DOTALL)


@cache
def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings, less the numbered ones of headings that repeat."""
    headings = re.findall(r"^#+ (.*)", without_code(page.read_text()), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(reference: str, directory: Path, page: Path) -> bool:
    name, _, anchor = reference.partition("#")
    target = directory / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_references(file: Path) -> Iterator[str]:
    text = file.read_bytes().decode(errors="replace")
    if file.suffix == ".md":
        links = LINK.findall(without_code(text))
        yield from (link for link in links if not resolves(link, file.parent, file))
        text = re.sub(r"\[[^]]*\]\([^)]*\)", "", text)
    # A comment or a message names a page from its own folder, from one above it, or from docs/.
    directories = [*file.parents, Path("docs")]
    for mention in MENTION.findall(text):
        if not any(resolves(mention, directory, file) for directory in directories):
            yield mention


def faults(files: list[Path]) -> Iterator[str]:
    for file in files:
        yield from (f"{file}: {reference} leads nowhere" for reference in broken_references(file))
    listed = {link.partition("#")[0] for link in LINK.findall(Path("README.md").read_text())}
    for file in files:
        if file.match("docs/*.md") and str(file) not in listed:
            yield f"README.md has no link to {file}"


if __name__ == "__main__":
    sys.exit("\n".join(faults([Path(name) for name in sys.argv[1:]])) or None)
