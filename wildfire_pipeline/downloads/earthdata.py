"""NASA Earthdata through earthaccess: its search, and its authorised session.

`earthaccess.login()` is avoided, because it sends the token to the cloud's metadata address.
"""

import dataclasses
import warnings
from datetime import date
from typing import Any

import requests

from wildfire_pipeline.config import ProviderSettings
from wildfire_pipeline.downloads.keys import EARTHDATA_CURE, EARTHDATA_HOST, earthdata_strategy, secret
from wildfire_pipeline.downloads.transfer import Link, ProviderError, Refused, Transient
from wildfire_pipeline.region import Bounds

NAME = "NASA Earthdata"


def explain(status: int, text: str) -> ProviderError | None:
    if status in (401, 403) and "eula" in text.lower():
        page = f"https://{EARTHDATA_HOST}/users/earthaccess/unaccepted_eulas"
        return Refused(f"{NAME}'s terms for this product have not been accepted. Accept them at {page}")
    refused = status == 401 or (status == 200 and "Earthdata Login" in text)
    return Refused(f"{NAME} refused the login. {EARTHDATA_CURE}") if refused else None


def _refuse_partial(response: requests.Response, **_: Any) -> None:
    if response.headers.get("CMR-Time-Out", "").lower() == "true":
        raise Transient(f"{NAME}'s search ran out of time.")


class Earthdata:
    def __init__(self, settings: ProviderSettings) -> None:
        strategy = earthdata_strategy()
        import earthaccess

        self.link, self.auth = Link(NAME, settings, explain), earthaccess.Auth()
        system = dataclasses.replace(earthaccess.PROD, cmr_base_url=f"{settings.cmr_url}/")  # type: ignore[arg-type]

        def log_in() -> None:
            try:
                self.auth.login(strategy, system=system)
            except earthaccess.exceptions.LoginAttemptFailure:
                raise Refused(f"{NAME} refused the login. {EARTHDATA_CURE}") from None

        self.link.call(log_in)
        secret((self.auth.token or {}).get("access_token"))
        self.link.session = self.link.adopt(self.auth.get_session())

    def search(self, product: str, version: str, area: Bounds, first: date, last: date) -> list[str]:
        """The addresses of the granules' files."""
        import earthaccess

        def attempt() -> list[str]:
            query = earthaccess.DataGranules(self.auth).parameters(
                short_name=product,
                version=version,
                provider="LPCLOUD",
                bounding_box=area,
                temporal=(f"{first}T00:00:00Z", f"{last}T23:59:59Z"),
            )
            self.link.adopt(query.session).hooks["response"].append(_refuse_partial)
            hits = query.hits()
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # It warns of its own calls.
                granules = query.get(hits) if hits else []
            # A short page ends the client's search without a word.
            if len(granules) < hits:
                raise Transient(f"{NAME} listed {len(granules)} of the {hits} granules of {product}.")
            links = (link for granule in granules for link in granule.data_links(access="external"))
            return [link for link in links if link.endswith((".hdf", ".h5"))]

        return self.link.call(attempt)
