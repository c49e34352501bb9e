"""Where one reasoning step ends and the next begins."""

import re

_SENTENCE_END = re.compile(r"""[.!?。！？]["')*]*\s*\Z""")
_NO_SENTENCE = re.compile(
    r"""(
        (^|\n)\W*(step\ )?\d+        # a list number
        | \b(e|e\.g|i|i\.e|approx|vs|mr|mrs|ms|dr)
    )\.\s*\Z""",
    re.I | re.X,
)


def ends_sentence(step: str) -> bool:
    """Whether the text since the last insertion may be a whole sentence."""
    has_words = re.search(r"[^\W\d]", step)
    return bool(has_words and _SENTENCE_END.search(step) and not _NO_SENTENCE.search(step))


def continues_number(text: str, next_text: str) -> bool:
    """A point before a digit is a decimal point, as in 5.1s, which only the next token shows."""
    return bool(re.search(r"[\d\s]\.\Z", text)) and next_text[:1].isdigit()
