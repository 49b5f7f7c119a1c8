"""The secret that masked values are hashed with."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

SHORTEST_KEY = 16
_BLOCK = 64
"""The bytes in a block of SHA-256."""


@dataclass(frozen=True)
class MaskKey:
    secret: bytes = field(repr=False)

    @cached_property
    def fingerprint(self) -> str:
        """What stands for the key in a contract's fingerprint. It is slow to compute, to hinder guessing."""
        return hashlib.scrypt(self.secret, salt=b"lakegate mask_key", n=1 << 14, r=8, p=1, dklen=16).hex()

    def pads(self) -> tuple[bytes, bytes]:
        """Return the inner and the outer block of HMAC-SHA256. They are as secret as the key."""
        short = self.secret if len(self.secret) <= _BLOCK else hashlib.sha256(self.secret).digest()
        block = short.ljust(_BLOCK, b"\0")
        return bytes(byte ^ 0x36 for byte in block), bytes(byte ^ 0x5C for byte in block)
