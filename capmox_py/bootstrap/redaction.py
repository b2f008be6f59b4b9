"""Makes a guest's error fit to be shown. It may quote the bootstrap data, which holds tokens and keys."""

import re

_WORD = re.compile(r"[\w+/=.@!#$%^&*~-]+")
# A key of cloud-config, or the path of a file that it writes: these say where the fault lies, and are never the secret.
_LABEL = re.compile(r"""^(\w+):|^[ -]*path: +["']?(/[\w/.-]+)""", re.MULTILINE)
# The words of cloud-init's and kubeadm's commonest failures, which the data may happen to use too.
_STOCK_WORDS = re.compile(
    r"(?i)runparts|failures?|failed|attempted|commands?|unexpected|error|while|running|exit|code|reason|std(out|err)"
    r"|cloud-init|jinja|template|kubeadm|kubelet|execution|phase|preflight|container|runtime|found"
)
_LOOKS_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}", re.IGNORECASE)
_SHORTEST_SECRET = 4
_SHORTEST_FRAGMENT = 8  # a shorter part of a word is found in any certificate by chance


def redact(message: str, payload: bytes) -> str:
    """Returns the message without each word that is, holds or is part of a value in the payload.

    Any word that looks random goes too, since the payload may be compressed or hold its secrets in base64.
    """
    text = payload.decode(errors="replace")
    labels = {label for found in _LABEL.findall(text) for label in found}
    values = {part for word in _WORD.findall(text) for part in (word, *word.split("="))} - labels
    long_values = [value for value in values if len(value) >= _SHORTEST_FRAGMENT]

    def is_secret(word: str) -> bool:
        if len(word) < _SHORTEST_SECRET or word in labels or _STOCK_WORDS.fullmatch(word.rstrip(".")):
            return False
        if word in values or _LOOKS_RANDOM.search(word):
            return True
        return len(word) >= _SHORTEST_FRAGMENT and any(word in value or value in word for value in long_values)

    def replace(match: re.Match[str]) -> str:
        word = match[0]
        return "[redacted]" if any(map(is_secret, (word, word.strip("."), *word.split("=")))) else word

    return _WORD.sub(replace, message)
