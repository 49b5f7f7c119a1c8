"""Where bytes are kept, and where deliveries are picked up."""

from lakegate.storage.files import Storage, checksum, open_storage
from lakegate.storage.inbox import Offer, local_file
from lakegate.storage.listing import Glob, Inboxes

__all__ = ["Glob", "Inboxes", "Offer", "Storage", "checksum", "local_file", "open_storage"]
