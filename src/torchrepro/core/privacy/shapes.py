"""Credentials that are told by their look, or by the name before them, in code and in logs.

The shapes are our own. detect-secrets knows neither Hugging Face's tokens nor a Bearer header and
is slow to import, and CredSweeper brings 300 MB.
"""

import re
import string

HIDDEN = "***"

# How a provider's tokens begin, and what follows.
_TOKENS = {
    "hf_": r"[A-Za-z0-9]{20,}",  # Hugging Face
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_"), r"[A-Za-z0-9]{20,}"),
    **dict.fromkeys(("github_pat_", "wandb_v1_", "sk_live_", "rk_live_"), r"\w{20,}"),
    **dict.fromkeys(("glpat-", "nvapi-", "ya29.", "pypi-AgE", "AIza"), r"[\w.-]{20,}"),
    **dict.fromkeys(("AKIA", "ASIA"), r"[A-Z0-9]{16}\b"),  # AWS
    "sk-": r"(?=[\w-]{0,60}[A-Z])[\w-]{20,}",  # OpenAI, Anthropic
    "xox": r"[abeprs]-[\w-]{10,}",  # Slack
    "dapi": r"[0-9a-f]{32}",  # Databricks
    "eyJ": r"[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",  # a JSON Web Token
}
_REST_OF_URL = r"""(?![^\s'"`]{0,200}[{$])[^\s'"`<>\\)]{8,}"""
# Each is compiled and tried only if its key is in the text. It begins with a literal, so that
# `re` can skip ahead. What the group `kept` matches stays.
_SHAPES = {
    **{
        start: rf"{re.escape(start)}(?<![A-Za-z0-9_-]{'.' * len(start)}){rest}(?P<kept>)"
        for start, rest in _TOKENS.items()
    },
    "PRIVATE KEY": r"(?P<kept>PRIVATE KEY(?: BLOCK)?-----)(?:(?:\s|\\+[nr])+[\w+/=]{16,})+"
    r"(?:(?:\s|\\+[nr])+[\w+/=]+(?=(?:\s|\\+[nr])+-----END))?",
    "://hooks.": rf"(?P<kept>://hooks\.[\w.-]+/){_REST_OF_URL}",
    "/api/webhooks/": rf"(?P<kept>/api/webhooks/){_REST_OF_URL}",
    "webhook.office.com/": rf"(?P<kept>webhook\.office\.com/){_REST_OF_URL}",
    "office.com/webhook/": rf"(?P<kept>office\.com/webhook/){_REST_OF_URL}",
    "/bot/v2/hook/": rf"(?P<kept>/bot/v2/hook/){_REST_OF_URL}",
    "api.telegram.org/bot": r"(?P<kept>api\.telegram\.org/bot)\d+:[\w-]+",
    "earer ": r"(?P<kept>earer )(?<=[Bb]earer )(?=[\w.+/~-]{0,60}\d)[\w.+/~-]{12,}=*",
    "curl ": r"""(?P<kept>curl [^\n]{0,200}?(?:-u|--user) ['"]?[\w.@-]+:)[^\s'"${*][^\s'"]*""",
}

_ENDINGS = (
    *("token", "secret", "password", "passwd", "passphrase", "pwd", "pass", "key", "auth"),
    *("authorization", "credential", "credentials", "cookie", "signature", "sig"),
    *("webhook", "webhook_url", "webhook-url"),
)
_QUOTE = r"""\\{0,3}['"]"""  # also inside a repr or JSON
_ENDING = rf"""(?:{"|".join(_ENDINGS)})(?=[=: '"\\])"""
_VALUE = rf"""(?ix)
    (?P<link> (?:{_QUOTE}\]?)? (?::\ str)? \ {{0,9}}[:=]\ {{0,9}} | {_QUOTE},\ ? | \  )
    (?:[bfr]?(?P<quote>{_QUOTE}))?
    (?P<scheme>(?:bearer|basic|token|digest|negotiate|bot|apikey|key)\ )?
    (?P<value>(?(quote) (?:(?!(?P=quote))[^\n])*+ | (?:[^\s&;,'"`\\)]++|\\(?![\\'"nrt]))++ ))
"""
_ENOUGH_TO_JUDGE = 120  # characters; reading each long value to its end would be quadratic
_NAME_LETTERS = string.ascii_lowercase + string.digits + "_-"
# After these names any literal is a credential. After the others only its look tells.
_SURE = (
    r"pass(?:word|wd|phrase)$|secret$|[-_]pwd$|(?:^|(?<!no)(?<!use)[-_])auth$|authorization$|webhook(?:[-_]url)?$"
    r"|(?:api|access|private|secret|account|subscription|wandb)[-_]?key$"
    r"|(?:api|access|auth|refresh|session|private|bot|hf|hub|github|slack)[-_]?token$"
)
_WEBHOOK = r"webhook(?:[-_]url)?$"
_POSSIBLE = r"token$|credentials?$|cookie$|[-_]pass$"
_SPECIAL_TOKEN = r"(?:pad|eos|bos|unk|sep|cls|mask|start|end|next|image)[-_]token$"
# It stands for a credential: a variable, a field to fill in, or the name of either.
_PLACEHOLDER = (
    r"$|[${<*-]|%[s(]|\.\.\.|(?i:none|null|true|false|yes|no|on|off)$|[A-Z]+(?:_[A-Z]+)+$"
)
_PROSE = ("and", "flag", "for", "if", "is", "option", "or", "requires", "to", "with")
_OF_AZURE = ("AccountKey", "SharedAccessKey")
# A name with a dot or in snake case, a call, a subscript, a comparison or a number.
_CODE = (
    r"(?!hf_[A-Z])(?:[a-z]*+\d{0,2}+[_.])++(?:[a-z]*+\d{0,2}|[A-Z_]+)[]}:]*$"
    r"|[\w.]+[(\[]|\w+[=!<>]=\w|0x|[\d.e]+$"
)
_MIXED = r"hf_|(?=.*\d)(?=.*[A-Za-z])|(?=.*[A-Z]{2})(?=.*[a-z])"


def hide_shapes(text: str) -> str:
    """Hide what looks like a credential. In code, that is inside a string or a comment."""
    for hint, pattern in _SHAPES.items():
        if hint in text:
            text = re.sub(pattern, rf"\g<kept>{HIDDEN}", text)
    return _hide_named_values(text)


def _hide_named_values(text: str) -> str:
    lower = text.replace("\u0130", "I").lower()  # the one letter that would change the length
    if not any(ending in lower for ending in _ENDINGS):
        return text
    pieces, done, value = [], 0, re.compile(_VALUE)
    for ending in re.finditer(_ENDING, lower):
        end = ending.end()
        if end > done and (found := value.match(text, end, end + _ENOUGH_TO_JUDGE)):
            before = lower[max(0, end - 60) : end]
            name = before[len(before.rstrip(_NAME_LETTERS)) :]
            if _is_credential(name, found, lower[max(0, end - len(name) - 1)]):
                whole = value.match(text, end) or found
                pieces += [text[done : whole.start("value")], HIDDEN]
                done = whole.end("value")
    return "".join([*pieces, text[done:]])


def _is_credential(name: str, found: re.Match[str], before: str) -> bool:
    """`found` is what follows `name`, and `before` is the character in front of that."""
    link, quote, value = found["link"], found["quote"], found["value"]
    is_flag = name.startswith("--") and ":" not in link
    if (link == " " and not is_flag) or re.match(_PLACEHOLDER, value):
        return False
    is_sure = bool(re.search(_SURE, name))
    if not is_sure and re.search(_SPECIAL_TOKEN, name):
        return False
    is_possible = is_sure or bool(re.search(_POSSIBLE, name))
    if found["scheme"] and (name.endswith("authorization") or (quote and is_sure)):
        return True
    if link.rstrip().endswith(",") and not (quote and is_flag):  # as in ["--token", "x"]
        return False
    if is_flag:
        is_key = name.endswith("key") and _is_random(value, shortest=16)
        is_help = (value.isupper() and value.lower() in name) or value in _PROSE
        return (is_possible or is_key) and not is_help
    if quote:
        if re.search(_WEBHOOK, name):
            return "://" in value and "{" not in value
        return is_sure or (is_possible and _is_random(value, shortest=10))
    if link == "=" and before in "?&;":  # in a URL or a connection string
        return is_possible or name in ("sig", "key", "pwd") or name.endswith("signature")
    if link == "=" and found.string.endswith(_OF_AZURE, 0, found.start()):
        return True
    is_code = found["scheme"] or re.match(_CODE, value)
    shortest = 20 if " =" in link else 6 if is_sure else 10
    return is_possible and not is_code and _is_random(value, shortest)


def _is_random(value: str, shortest: int) -> bool:
    """Whether it is no word: it has letters and digits, or capitals in its middle."""
    return len(value) >= shortest and " " not in value and bool(re.match(_MIXED, value))
