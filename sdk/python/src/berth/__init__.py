"""The Python client of Berth, which gives each AI agent a persistent Linux computer. Start from Berth or AsyncBerth."""

from berth._async import *
from berth._credentials import DEFAULT_URL as DEFAULT_URL
from berth._errors import *
from berth._generated_api import VERSION
from berth._generated_api.errors import *
from berth._generated_api.keywords import *
from berth._generated_api.models import *
from berth._generated_sync import *
from berth._login import forget_login as forget_login
from berth._login import login_file as login_file
from berth._login import save_login as save_login
from berth._results import *
from berth._ssh import disconnect_ssh as disconnect_ssh
from berth._values import *
from berth._wire.backoff import Retry as Retry
from berth._wire.model import Model as Model

__version__ = VERSION
