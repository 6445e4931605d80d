"""The parts of a printed caption: its label, its text and its credit."""

import re
from collections.abc import Sequence

from capjax.text.figures import NUMBER

LABEL = re.compile(
    rf"((?:(?:Supplementary|Extended Data|Appendix)\s)?(?i:fig(?:ure)?)\.?\s{{0,2}}{NUMBER})\s?([.:|—–-](?!\d)|$)?\s*"
)
_OPENING = re.compile(r"\s[A-Z][a-z]")
_AGENCY = r"(?:AP|AFP|Reuters|REUTERS|Getty|EPA|Bloomberg|Shutterstock|Associated Press|The New York Times)"
_ROLE = r"(?:photo(?:graph)?s?|images?|pictures?|illustration|graphic)"
_CREDIT = re.compile(
    rf"(?:^|(?<=[.!?”\")\]])\s*|\s*[(\[|]\s*|(?=Credits?:)|\s(?=©|(?:Submitted|File|Staff) [Pp]hoto$))"
    rf"(?:(?i:(?:{_ROLE} )?(?:credits?\s?(?::|\.\.\.)|courtesy(?: of|:)?|copyright:)|{_ROLE}(?: by\b|:)|source:)\s*"
    r"|(?=©|(?:AP|AFP|Reuters|REUTERS|Getty|EPA|Submitted|File|Staff)(?: [Pp]hotos?| Images)?(?:/|[)\]]?$))"
    rf"|(?=[A-Z][\w'’-]+(?: [A-Z][\w'’-]+){{1,3}} ?/ ?{_AGENCY}[\w /]{{0,30}}[)\]]?$)"
    r"|(?<=\[)(?=[A-Z][^\[\].]{1,60}\]$))"
    r"(.{1,160}?)[)\]]?$"
)


_TELLING = 6
"""A caption of this many words is cut wherever it stands. A shorter one, such as a name, only where it stands alone."""


def without_captions(text: str, captions: Sequence[str]) -> str:
    """Some sources repeat a caption in the body, and so do some authors. Empty if nothing else is left."""
    for caption in sorted((each.rstrip(".") for each in captions if each.rstrip(".") in text), key=len, reverse=True):
        if len(caption.split()) >= _TELLING or split_label(text)[1].rstrip(".") == caption:
            text = " ".join(text.replace(f"{caption}.", "").replace(caption, "").split()) if caption else text
    return text if re.search(r"\w", split_label(text)[1]) else ""


def split_label(text: str, *, styled: bool = False) -> tuple[str, str]:
    """The label, if the text has one, and the rest. "Figure 2 shows" has none, unless it is `styled` as a caption.

    "Figure 2 Test loss" has one, as some publishers print it.
    """
    match = LABEL.match(text)
    if match and (styled or match[2] is not None or _OPENING.match(text, match.end() - 1)):
        return " ".join(match[1].split()), text[match.end() :]
    return "", text


def split_credit(text: str) -> tuple[str, str]:
    """The caption, and a credit at its end such as "Credit: ESA" or "(AP Photo/Name)"."""
    match = _CREDIT.search(text, max(0, len(text) - 200))
    return (text[: match.start()].strip(), match[1].strip()) if match else (text, "")
