"""Checksums, digests and AES."""

import hashlib
import os
import zlib
from hmac import digest as hmac_digest
from typing import Annotated

from worker.records.types import STRING
from worker.sql.declare import SHOWN, Binary, Family, Int, Long, Prepared, String
from worker.sql.errors import ExpressionError
from worker.sql.treatment import ENCRYPTED, HASHED, KEYED

family = Family("Hashes and ciphers")

_SHA2 = {
    0: hashlib.sha256,
    224: hashlib.sha224,
    256: hashlib.sha256,
    384: hashlib.sha384,
    512: hashlib.sha512,
}
_HMAC_ALGORITHMS = ("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512")
_BLOCK = 16
_PADDINGS = {"ECB": "PKCS", "CBC": "PKCS", "GCM": "NONE"}
_IV_LENGTHS = {"ECB": 0, "CBC": 16, "GCM": 12}


@family.function()
def crc32(data: Binary) -> Long:
    """The CRC-32 checksum.

    crc32('abc') => 891568578
    """
    return zlib.crc32(data)


@family.function(hides=HASHED)
def md5(data: Binary) -> String:
    """The MD5 digest, in hex. Anyone can guess a short value from it: to anonymize, use `pseudonym`.

    md5('abc') => "900150983cd24fb0d6963f7d28e17f72"
    """
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


@family.function("sha", hides=HASHED)
def sha1(data: Binary) -> String:
    """The SHA-1 digest, in hex.

    sha1('abc') => "a9993e364706816aba3e25717850c26c9cd0d89d"
    """
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


@family.function(hides=HASHED)
def sha2(data: Binary, bits: Int) -> String | None:
    """The SHA-2 digest of 224, 256, 384 or 512 bits, in hex. 0 means 256, and any other size gives null.

    sha2('abc', 224) => "23097d223405d8228642a477bda255b32aadbce4bda0b3f7e36c9da7"
    """
    return _SHA2[bits](data).hexdigest() if bits in _SHA2 else None


def _hmac_algorithm(name: str) -> str:
    for known in _HMAC_ALGORITHMS:
        if name.upper() in (known, known.replace("-", "")):
            return known.replace("-", "").lower()
    message = f"'hmac' needs one of the algorithms {', '.join(_HMAC_ALGORITHMS)}"
    raise ExpressionError("INVALID_PARAMETER_VALUE.HMAC_ALGORITHM", message)


@family.function(hides=KEYED.to(-1, "hashed with a key of its own"))
def hmac(
    key: Binary, message: Binary, algorithm: Annotated[str, STRING, Prepared(_hmac_algorithm)] = "SHA-256"
) -> Binary:
    """The HMAC of a message, with MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512.

    hex(hmac('Jefe', 'what do ya want for nothing?', 'MD5')) => "750C783E6AB0B503EAA86E310A5DB738"
    """
    if not key:
        raise ExpressionError(
            "INVALID_PARAMETER_VALUE.HMAC_CRYPTO_ERROR", "'hmac' needs a key that is not empty"
        )
    return hmac_digest(key, message, algorithm)


def _aes_mode(key: bytes, mode: str, padding: str, aad: bytes) -> str:
    mode = mode.upper()
    if len(key) not in (16, 24, 32):
        raise ExpressionError("INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "an AES key has 16, 24 or 32 bytes")
    if mode not in _PADDINGS or padding.upper() not in ("DEFAULT", _PADDINGS[mode]):
        message = "AES has the modes GCM, with padding NONE, and CBC and ECB, with padding PKCS"
        raise ExpressionError("UNSUPPORTED_FEATURE.AES_MODE", message)
    if aad and mode != "GCM":
        raise ExpressionError(
            "UNSUPPORTED_FEATURE.AES_MODE_AAD", "only GCM takes additional authenticated data"
        )
    return mode


def _aes(data: bytes, key: bytes, mode: str, iv: bytes, aad: bytes, *, encrypt: bool) -> bytes:
    """Raises ValueError for what cannot be decrypted."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives import ciphers, padding
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    if mode == "GCM":
        try:
            return (AESGCM(key).encrypt if encrypt else AESGCM(key).decrypt)(iv, data, aad)
        except InvalidTag:
            raise ValueError from None
    cipher = ciphers.Cipher(
        ciphers.algorithms.AES(key), ciphers.modes.CBC(iv) if mode == "CBC" else ciphers.modes.ECB()
    )
    blocks = padding.PKCS7(8 * _BLOCK)
    if not encrypt and not data:
        return b""
    for stage in (
        (blocks.padder(), cipher.encryptor()) if encrypt else (cipher.decryptor(), blocks.unpadder())
    ):
        data = stage.update(data) + stage.finalize()
    return data


@family.function(deterministic=False, hides=ENCRYPTED)
def aes_encrypt(
    data: Binary,
    key: Binary,
    mode: String = "GCM",
    padding: String = "DEFAULT",
    iv: Annotated[Binary, SHOWN] = b"",
    aad: Binary = b"",
) -> Binary:
    """Encrypts in GCM, CBC or ECB mode. The first two put their IV in front, a random one unless it is given.

    base64(aes_encrypt('pump', '0123456789abcdef', 'ECB')) => "Wmn+FUH2gCL5KEeAr2Dcaw=="
    """
    mode = _aes_mode(key, mode, padding, aad)
    if iv and mode == "ECB":
        raise ExpressionError("UNSUPPORTED_FEATURE.AES_MODE_IV", "ECB takes no initialization vector")
    if iv and len(iv) != _IV_LENGTHS[mode]:
        message = f"{mode} needs an initialization vector of {_IV_LENGTHS[mode]} bytes"
        raise ExpressionError("INVALID_PARAMETER_VALUE.AES_IV_LENGTH", message)
    iv = iv or os.urandom(_IV_LENGTHS[mode])
    return iv + _aes(data, key, mode, iv, aad, encrypt=True)


@family.function(reveals=ENCRYPTED)
def aes_decrypt(
    data: Binary, key: Binary, mode: String = "GCM", padding: String = "DEFAULT", aad: Binary = b""
) -> Binary:
    """The reverse of `aes_encrypt`.

    string(aes_decrypt(aes_encrypt('pump', '0123456789abcdef'), '0123456789abcdef')) => "pump"
    """
    mode = _aes_mode(key, mode, padding, aad)
    start = _IV_LENGTHS[mode]
    try:
        return _aes(data[start:], key, mode, data[:start], aad, encrypt=False)
    except ValueError:
        message = "'aes_decrypt' was given the wrong key, mode or additional data, or a damaged value"
        raise ExpressionError("INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR", message) from None


@family.function(reveals=ENCRYPTED)
def try_aes_decrypt(
    data: Binary, key: Binary, mode: String = "GCM", padding: String = "DEFAULT", aad: Binary = b""
) -> Binary | None:
    """As `aes_decrypt`, but null for what cannot be decrypted.

    try_aes_decrypt(x'00', '0123456789abcdef') => null
    """
    try:
        return aes_decrypt(data, key, mode, padding, aad)
    except ExpressionError:
        return None
