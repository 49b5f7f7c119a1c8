"""Where bytes are kept, and where deliveries are picked up."""

from lakegate.storage.files import Storage, checksum, open_storage
from lakegate.storage.inbox import Offer, list_offers, local_file

__all__ = ["Offer", "Storage", "checksum", "list_offers", "local_file", "open_storage"]
