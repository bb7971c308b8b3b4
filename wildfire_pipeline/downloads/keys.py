"""Providers' keys: where they come from, and how they are kept out of everything that is written."""

import logging
import netrc
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from wildfire_pipeline.errors import WildfireError

EARTHDATA_HOST = "urs.earthdata.nasa.gov"
CDS_CURE = "Set CDSAPI_KEY to the token on https://cds.climate.copernicus.eu/profile, or put it in ~/.cdsapirc."
EARTHDATA_CURE = f"Set EARTHDATA_TOKEN to a token from https://{EARTHDATA_HOST}; one lasts about 60 days."
FIRMS_CURE = "Set FIRMS_MAP_KEY to a key from https://firms.modaps.eosdis.nasa.gov/api/map_key."

_secrets: set[str] = set()


class MissingKey(WildfireError):
    pass


def secret(value: str | None) -> str:
    """Note a value that must never be shown."""
    value = (value or "").strip()
    if value:
        _secrets.update({value, quote(value, safe=""), repr(value)[1:-1]})
    return value


def scrub(text: str) -> str:
    for value in sorted(_secrets, key=len, reverse=True):
        text = text.replace(value, "***")
    # A signed address is as good as a key.
    return re.sub(r"\?[\w%.\[\]-]+=[^\s'\"]*", "?***", text)


def _scrub_record(record: logging.LogRecord) -> bool:
    record.msg, record.args, record.exc_info = scrub(record.getMessage()), None, None
    return True


# These log the address of a request, and FIRMS takes its key in the address.
for _name in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_name}").addFilter(_scrub_record)


def cds_setting(name: str) -> str:
    """`key` or `url`, from where cdsapi looks for it."""
    if given := os.environ.get(f"CDSAPI_{name.upper()}", "").strip():
        return given
    path = Path(os.environ.get("CDSAPI_RC") or "~/.cdsapirc").expanduser()
    found = re.search(rf"(?m)^\s*{name}\s*:(.*)$", path.read_text("utf-8-sig") if path.is_file() else "")
    return found[1].strip() if found else ""


def cds_key() -> str:
    key = secret(cds_setting("key"))
    if not key:
        raise MissingKey(f"ERA5-Land needs a key for the Climate Data Store. {CDS_CURE}")
    if ":" in key:
        raise MissingKey(f"The key for the Climate Data Store has the retired form UID:KEY. {CDS_CURE}")
    return key


def firms_key() -> str:
    if key := secret(os.environ.get("FIRMS_MAP_KEY")):
        return key
    raise MissingKey(f"Fire detections need a key for NASA FIRMS. {FIRMS_CURE}")


def earthdata_strategy() -> str:
    """The way in which earthaccess can log in."""
    if token := secret(os.environ.get("EARTHDATA_TOKEN")):
        os.environ["EARTHDATA_TOKEN"] = token
        return "environment"
    # earthaccess would prefer an empty token to a good password.
    os.environ.pop("EARTHDATA_TOKEN", None)
    if os.environ.get("EARTHDATA_USERNAME") and secret(os.environ.get("EARTHDATA_PASSWORD")):
        return "environment"
    with suppress(OSError, netrc.NetrcParseError):
        entry = netrc.netrc(Path(os.environ.get("NETRC") or "~/.netrc").expanduser()).hosts.get(EARTHDATA_HOST)
        if entry and secret(entry[2]):
            return "netrc"
    raise MissingKey(f"MODIS and VIIRS need a NASA Earthdata login. {EARTHDATA_CURE}")
