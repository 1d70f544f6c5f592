"""The settings of the pip that downloads pystruct: the user's own, whether for pip or for uv."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

# These are for the user's environment, not for this download: a constraint may pin another
# pystruct. An empty value would not override a pip.conf.
_OVERRIDES = {
    "PIP_CONSTRAINT": os.devnull,
    "PIP_REQUIREMENT": os.devnull,
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
}


def pip_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """Return `environ` with uv's settings put as pip's. Lists are joined; else pip's value wins."""

    def listed(variable: str) -> list[str]:
        return environ.get(variable, "").split()

    default = environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL")
    extras = listed("UV_INDEX") + listed("UV_EXTRA_INDEX_URL")
    folders = filter(str.strip, environ.get("UV_FIND_LINKS", "").split(","))
    settings = {
        "PIP_INDEX_URL": [_index_url(default, environ)] if default else [],
        "PIP_EXTRA_INDEX_URL": [_index_url(index, environ) for index in extras],
        "PIP_FIND_LINKS": [_url(folder, environ) for folder in folders],
        "PIP_TRUSTED_HOST": [re.sub(r"^\w+://|/$", "", h) for h in listed("UV_INSECURE_HOST")],
        "PIP_KEYRING_PROVIDER": listed("UV_KEYRING_PROVIDER"),
    }
    result = {**environ, **_OVERRIDES}
    for variable, values in settings.items():
        if variable in ("PIP_INDEX_URL", "PIP_KEYRING_PROVIDER") and environ.get(variable):
            continue
        if values:
            result[variable] = " ".join(listed(variable) + values)
    return _local_only(result) if is_offline(environ) else result


def is_offline(environ: Mapping[str, str]) -> bool:
    """Tell whether the user has forbidden uv the network."""
    return environ.get("UV_OFFLINE", "").lower() in ("1", "y", "yes", "t", "true", "on")


def without_credentials(text: str) -> str:
    """Hide the user name and password of every URL. pip hides them in only some messages."""
    return re.sub(r"://\S*@", "://****@", text)


def _index_url(index: str, environ: Mapping[str, str]) -> str:
    """Turn uv's ``url`` or ``name=url`` into a URL that holds the credentials for that name."""
    named = re.fullmatch(r"([\w.-]+)=(.*)", index)
    if not named:
        return _url(index, environ)
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", named[1]).upper()
    user, password = (environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    url = _url(named[2], environ)
    if not (user or password):
        return url
    # In the environment, unlike on a command line, other users cannot read them.
    credentials = f"{quote(user, safe='')}:{quote(password, safe='')}"
    return re.sub(r"^(https?://)([^/]*@)?", rf"\g<1>{credentials}@", url)


def _url(place: str, environ: Mapping[str, str]) -> str:
    """Spell a folder or a URL without spaces, at which pip would split it."""
    if "://" in place:
        return place.strip().replace(" ", "%20")
    # The build runs in the source tree, but a relative path starts where the user's shell is.
    return Path(environ.get("PWD", ""), os.path.expanduser(place)).absolute().as_uri()


def _local_only(environ: dict[str, str]) -> dict[str, str]:
    """Keep only the indexes and links on this machine. A pip.conf could name others."""

    def local(variable: str) -> list[str]:
        places = environ.get(variable, "").split()
        return [place for place in places if not re.match(r"https?://", place, re.IGNORECASE)]

    indexes = local("PIP_INDEX_URL") + local("PIP_EXTRA_INDEX_URL")
    return environ | {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": indexes[0] if indexes else "",
        "PIP_EXTRA_INDEX_URL": " ".join(indexes[1:]),
        "PIP_FIND_LINKS": " ".join(local("PIP_FIND_LINKS")),
        **({} if indexes else {"PIP_NO_INDEX": "1"}),
    }
