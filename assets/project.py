"""The resource through which assets reach regions and their store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import dagster as dg

from wildfire_pipeline.errors import WildfireError

if TYPE_CHECKING:
    from wildfire_pipeline.region import Region


class Project(dg.ConfigurableResource):
    config_path: str

    @contextmanager
    def region(self, name: str) -> Iterator["Region"]:
        """A user's mistake fails the step with its own sentence."""
        from wildfire_pipeline.region import load_region

        try:
            yield load_region(name, self.config_path)
        except WildfireError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
