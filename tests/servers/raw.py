"""Writes the one message that no client library will: one whose header's name is not UTF-8."""

import socket
import struct
import time


def write_with_header_name(address, topic, name, value):
    """To partition 0 of a topic on a single broker. The name and the value must be under 20 bytes."""
    record = b"\0\0\0" + _sized(b"k") + _sized(value) + b"\x02" + _sized(name) + _sized(b"")
    now = int(time.time() * 1000)
    checked = struct.pack(">hiqqqhii", 0, 0, now, now, -1, -1, -1, 1) + _sized(record)
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, _crc32c(checked)) + checked
    request = struct.pack(">hhihhhiih", 0, 3, 1, -1, -1, -1, 30_000, 1, len(topic)) + topic.encode()
    request += struct.pack(">iii", 1, 0, len(batch)) + batch
    host, _, port = address.partition(",")[0].rpartition(":")
    with socket.create_connection((host, int(port)), 30) as broker, broker.makefile("rb") as answers:
        broker.sendall(struct.pack(">i", len(request)) + request)
        answer = answers.read(int.from_bytes(answers.read(4)))
    assert answer[18 + len(topic) :][:2] == b"\0\0"


def _sized(data):
    return bytes([len(data) << 1]) + data


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    return crc ^ 0xFFFFFFFF
