"""Makes ./consumer ask vcpkg for idem with every feature, and prints those as CMake components.

Writes an empty port to ./stand-ins for each of idem's dependencies, once it is seen to exist in vcpkg.

Usage: vcpkg_consumer.py <idem's port> <vcpkg's ports>
"""

import json
import sys
from pathlib import Path


def write_stand_in(name: str, real_ports: Path) -> None:
    if not (real_ports / name).is_dir():
        sys.exit(f"vcpkg has no port named {name}")
    port = Path("stand-ins") / name
    port.mkdir(parents=True, exist_ok=True)
    (port / "vcpkg.json").write_text(json.dumps({"name": name, "version": "0"}))
    (port / "portfile.cmake").write_text("set(VCPKG_POLICY_EMPTY_PACKAGE enabled)\n")


def main(idem_port: Path, real_ports: Path) -> None:
    manifest = json.loads((idem_port / "vcpkg.json").read_text())
    for part in (manifest, *manifest["features"].values()):
        for dependency in part["dependencies"]:
            if isinstance(dependency, str):  # The others are vcpkg's own build helpers.
                write_stand_in(dependency, real_ports)
    features = list(manifest["features"])
    wanted = {"dependencies": [{"name": "idem", "features": features}]}
    Path("consumer/vcpkg.json").write_text(json.dumps(wanted))
    print(";".join(features).replace("-", "_"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
