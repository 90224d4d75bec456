"""Install micromamba under a cache folder with nothing but Python, and print its path."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

cache = Path(sys.argv[1])
prefix, helper = cache / "micromamba", cache / "rattler"
program = prefix / "bin" / "micromamba"

if not program.exists():
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(helper), "py-rattler"]
    subprocess.run(pip, check=True, stdout=sys.stderr)
    sys.path.insert(0, str(helper))
    import rattler

    async def install() -> None:
        records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, show_progress=False)

    asyncio.run(install())

print(program, flush=True)
os._exit(0)  # py-rattler can crash while the interpreter shuts down
