"""Keeping credentials in files out of prompts."""

import re

_SECRET_NAME = re.compile(
    r"^\.|^id_(?:rsa|dsa|ecdsa|ed25519)|^(?:secrets?|credentials?)(?:\.txt)?$|^passwords?\.(?:txt|csv)$"
    r"|(?:^|[._-])(?:secrets?|credentials?)\.(?:json|ya?ml|toml|ini|cfg|conf|csv|xml|properties)$"
    r"|\.(?:env|pem|key|p12|pfx|jks|keystore|kdbx|ppk|gpg|tfstate|tfvars|ovpn)$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"
    r"|\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AKIA|ASIA|AIza|eyJ)"
    r"(?=[\w.-]{0,200}\d)[\w.-]{16,}"
    r"|(?<=://)[^\s:/@]{0,100}:[^\s/@]{1,200}(?=@)"
)
_ASSIGNMENT = re.compile(
    r"((?:passw(?:or)?d|(?<![a-z])(?:pass|pwd)|secret|token|(?:api|access|private)[_-]?key|密码|密钥)"
    r"(?:[_-]\w{1,20}|key)?[\"']?(?:: ?\w{1,20} (?==))?[ \t]{0,20}[:=：][ \t]{0,20})"
    # A quoted value, or a bare one that ends its line and is not a dotted name or a call.
    r"(\"[ !#-~]{4,500}\"|'[ -&(-~]{4,500}'"
    r"|(?![a-z_]+(?:\.[a-z_]+)+\b)[!-'*+\--Z^-z|~]{6,500}(?=[ \t\r]*(?:$|#|//)))",
    re.IGNORECASE | re.MULTILINE,
)
LEFT_OUT = "[secret left out]"


def is_secret(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or likely to hold credentials."""
    return _SECRET_NAME.search(name) is not None


def without_secrets(text: str) -> str:
    return _SECRET_VALUE.sub(LEFT_OUT, _ASSIGNMENT.sub(rf"\1{LEFT_OUT}", text))
