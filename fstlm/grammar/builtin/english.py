"""The English words of the built-in grammars, with what each stands for."""


def _numbered(words: str, first: int, step: int = 1) -> dict[str, int]:
    return {word: first + step * index for index, word in enumerate(words.split())}


UNITS = _numbered("one two three four five six seven eight nine", 1)
TEENS = _numbered("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10)
TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
DIGITS = {"zero": 0, "oh": 0, **UNITS}
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
ORDINALS = {
    **_numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1),
    **_numbered("thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth", 13),
    **_numbered("twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth", 20, 10),
}
MONTHS = _numbered("january february march april may june july august september october november december", 1)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MULTIPLES = {"double": 2, "triple": 3}

YES = ("yes", "yes please", "yeah", "yep", "sure", "okay", "ok", "correct", "right", "that's right", "true")
NO = ("no", "no thanks", "no thank you", "nope", "incorrect", "wrong", "that's wrong", "false")
CURRENCIES = {
    "dollar": "USD",
    "dollars": "USD",
    "euro": "EUR",
    "euros": "EUR",
    "pound": "GBP",
    "pounds": "GBP",
}
HUNDREDTHS = {"cent": "", "cents": "", "penny": "GBP", "pence": "GBP"}  # with the currency that they imply
MORNING = ("am", "a m", "in the morning")
AFTERNOON = ("pm", "p m", "in the afternoon", "in the evening")
NIGHT = "at night"

_CARDINAL_WORDS = {value: word for word, value in {"zero": 0, **UNITS, **TEENS, **TENS}.items()}
_ORDINAL_WORDS = {value: word for word, value in ORDINALS.items()}


def spelled(number: int, *, ordinal: bool = False) -> str:
    """A number below 100 in words, with no hyphen."""
    last_words = _ORDINAL_WORDS if ordinal else _CARDINAL_WORDS
    if number in last_words:
        return last_words[number]
    return f"{_CARDINAL_WORDS[number - number % 10]} {last_words[number % 10]}"
