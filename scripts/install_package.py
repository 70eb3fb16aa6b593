"""Installs a package of conda-forge into a folder, on a machine that has only Python."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(package: str, prefix: str) -> None:
    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# The threads of rattler may still call into Python while it shuts down, which aborts the process.
os._exit(0)
