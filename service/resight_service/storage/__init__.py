"""The only package that knows Redis keys and commands."""

from resight_service.storage.client import Transaction
from resight_service.storage.connection import StorageError
from resight_service.storage.store import Store

__all__ = ["StorageError", "Store", "Transaction"]
