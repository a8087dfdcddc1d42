"""Lints the pages and the extensions for pi, and checks the extensions against the types of pi.

Arguments go to Biome: ``--write`` formats the files.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from pi_gateway.gateway.pi.install import find_node, npm_install, private_pi

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
TOOLS = ROOT / "build" / "javascript"


def main() -> int:
    lock, stamp = (HERE / "package-lock.json").read_text(), TOOLS / "installed.txt"
    if not stamp.exists() or stamp.read_text() != lock:
        shutil.rmtree(TOOLS, ignore_errors=True)
        npm_install("Biome and TypeScript", HERE, TOOLS)
        (TOOLS / "biome.json").unlink()  # Biome refuses a second copy under the project's folder.
        stamp.write_text(lock)
    (TOOLS / "pi").unlink(missing_ok=True)
    (TOOLS / "pi").symlink_to(private_pi() / "node_modules")
    lint = ["check", "--error-on-warnings", f"--config-path={HERE}", *sys.argv[1:]]
    lint += ["gateway/pi/js", *page_files()]
    return max(run("biome", *lint), run("tsc", "--project", str(HERE)))


def page_files() -> list[str]:
    """Return the scripts and styles of the plugins' pages, without the bundled libraries."""
    return [
        str(file.relative_to(ROOT))
        for file in sorted(ROOT.glob("plugins/*/static/*"))
        if file.suffix in (".js", ".css") and not file.name.startswith("vendor-")
    ]


def run(tool: str, *arguments: str) -> int:
    script = TOOLS / "node_modules" / ".bin" / tool
    return subprocess.run([find_node(), script, *arguments], cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
