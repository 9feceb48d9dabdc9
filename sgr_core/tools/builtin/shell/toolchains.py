"""Finds the files outside the root that commands need: the system's programs, and the Pythons on PATH."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from sgr_core.tools.builtin.files.fence import real_path

_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix/store")
# The rest of /etc is left out, since it holds passwords, private keys and the tokens of package registries.
_ETC = (
    *("alternatives", "ld.so.*", "localtime", "timezone", "os-release", "passwd", "group", "nsswitch.conf"),
    *(
        "hosts",
        "resolv.conf",
        "protocols",
        "services",
        "mime.types",
        "terminfo",
        "fonts",
        "python3*",
        "java*",
    ),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
)
# Only these parts are shown, because a prefix may be a folder that holds other things too, such as ~/.local.
_PREFIX_PARTS = ("bin", "lib", "lib64", "include", "ssl", "pyvenv.cfg")
_PYENV_PARTS = ("bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions")


def system_paths() -> list[Path]:
    """Return the system's programs and libraries, and the files in /etc that they need."""
    paths = [Path("/", name) for name in _SYSTEM]
    paths += [path for pattern in _ETC for path in Path("/etc").glob(pattern)]
    return list(filter(os.path.exists, paths))


def python_paths(search_path: str, root: Path) -> list[Path]:
    """Return the parts of each virtual environment, conda environment and pyenv that is on PATH or in the root."""
    folders = [Path(folder) for folder in search_path.split(os.pathsep) if folder.startswith("/")]
    paths: list[Path] = []
    for folder in [*folders, root / ".venv/bin", root / "venv/bin"]:
        with contextlib.suppress(OSError, ValueError):
            if folder.name == "bin":
                paths += _environment(folder.parent)
            elif folder.name == "shims" and (folder.parent / "versions").is_dir():
                paths += [folder.parent / part for part in _PYENV_PARTS]
    return list(filter(os.path.exists, paths))


def _environment(prefix: Path) -> Iterator[Path]:
    settings = prefix / "pyvenv.cfg"
    if settings.is_file() or _is_python(prefix):
        yield from (prefix / part for part in _PREFIX_PARTS)
    if settings.is_file():
        # A command can change an environment in the root, so only a real Python is accepted as its base.
        program = prefix / "bin/python"
        bases = [real_path(program).parent.parent]
        if program.is_symlink():  # it may lead through a link to a folder, such as 3.12 for 3.12.4
            bases.append(Path(os.path.normpath(program.parent / program.readlink())).parent.parent)
        with settings.open(errors="replace") as file:
            pairs = [line.partition("=") for line in file.read(4096).splitlines()]
        bases += [
            Path(os.path.normpath(home.strip())).parent for key, _, home in pairs if key.strip() == "home"
        ]
        for base in filter(_is_python, bases):
            yield from (base / part for part in _PREFIX_PARTS)


def _is_python(prefix: Path) -> bool:
    return prefix.is_absolute() and any(prefix.glob("lib/python3*/os.py"))
