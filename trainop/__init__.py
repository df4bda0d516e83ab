"""The Python client of Trainop: `from trainop import Client`."""

from service.client import *  # noqa: F403
from service.client import __all__ as __all__
