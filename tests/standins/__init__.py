"""Loopback stand-ins for every provider. They serve one simulated world, and publish it as the clock moves."""

from tests.standins.providers import Providers

__all__ = ["Providers"]
