"""Makes a wheel of both programs for each platform that GoReleaser has built: wheels.py DIST VERSION"""

import base64
import hashlib
import json
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

# The programs are static, so one Linux wheel serves glibc and musl.
PLATFORMS = {
    ("linux", "amd64"): "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
    ("windows", "arm64"): "win_arm64",
}


def record_line(name: str, content: bytes) -> str:
    digest = (
        base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    )
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(dist: Path, version: str, platform: str, programs: list[Path]) -> Path:
    stem = f"unstitch-{version}"
    info = f"{stem}.dist-info"
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platform.split("."))
    files = {
        f"{stem}.data/scripts/{program.name}": program.read_bytes()
        for program in programs
    }
    files[f"{info}/licenses/LICENSE"] = Path("LICENSE").read_bytes()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: unstitch\nRoot-Is-Purelib: false\n{tags}".encode()
    )
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.4\nName: unstitch\nVersion: {version}\n"
        "Summary: Undo for AI agents\nLicense-Expression: Apache-2.0\nLicense-File: LICENSE\n"
    ).encode()
    record = "".join(record_line(name, content) for name, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    path = dist / f"{stem}-py3-none-{platform}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def main(dist: Path, version: str) -> None:
    programs: defaultdict[str, list[Path]] = defaultdict(list)
    for artifact in json.loads((dist / "artifacts.json").read_bytes()):
        if artifact["type"] == "Binary":
            programs[PLATFORMS[artifact["goos"], artifact["goarch"]]].append(
                Path(artifact["path"])
            )
    with (dist / "checksums.txt").open("a", encoding="utf-8") as checksums:
        for platform, paths in programs.items():
            wheel = write_wheel(dist, version, platform, paths)
            print(
                f"{hashlib.sha256(wheel.read_bytes()).hexdigest()}  {wheel.name}",
                file=checksums,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
