"""The interface of a service that keeps a wrapping key, and never hands the key out."""

from abc import ABC, abstractmethod

from worker.records.errors import ServiceRefused, ServiceUnavailable

TIMEOUT_SECONDS = 4


class KeyService(ABC):
    """One key in a service. Each method raises ServiceUnavailable or ServiceRefused.

    A library's error text is never passed on, since it may quote a token.
    """

    def __init__(self, url: str) -> None:
        self.url = url

    @abstractmethod
    def check(self) -> None:
        """Raises if the key is missing, or cannot decrypt. A caller that may only decrypt must pass."""

    @abstractmethod
    def encrypt(self, secret: bytes) -> bytes: ...

    @abstractmethod
    def decrypt(self, ciphertext: bytes) -> bytes: ...

    def _refused(self, reason: str) -> ServiceRefused:
        return ServiceRefused(f"cannot use the wrapping key {self.url}: {reason}")

    def _unavailable(self, reason: str) -> ServiceUnavailable:
        return ServiceUnavailable(f"the service of the wrapping key {self.url} is not available: {reason}")
