import fcntl
import os
import socket
import struct
from pathlib import Path

import pytest

SET_INTERFACE_FLAGS, UP = 0x8914, 1  # from Linux's sockios.h and if.h


@pytest.fixture
def private_network():
    """Moves the test, and all it starts, to a network that has nothing but a loopback device.

    There the real port numbers are free, and what listens on 0.0.0.0 cannot be reached from outside.
    """
    with Path("/proc/thread-self/ns/net").open("rb") as outside:
        try:
            os.unshare(os.CLONE_NEWNET)
        except PermissionError:
            pytest.skip("only root can make a private network")
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
            yield
        finally:
            os.setns(outside, os.CLONE_NEWNET)
