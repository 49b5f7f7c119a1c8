"""Where bytes are kept, and where deliveries are picked up."""

from lakegate.storage.files import Storage, checksum, open_storage
from lakegate.storage.inbox import Incoming, checksum_of, list_inbox, local_file

__all__ = ["Incoming", "Storage", "checksum", "checksum_of", "list_inbox", "local_file", "open_storage"]
