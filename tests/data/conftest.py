import pytest

SAVINGS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16-le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank-rows": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "no-last-line-feed": lambda text: text.rstrip("\n").encode(),
}


@pytest.fixture(params=SAVINGS)
def saved(request, write):
    """`write`, once for each way in which editors save the same text."""
    return lambda name, text: write(name, SAVINGS[request.param](text))
