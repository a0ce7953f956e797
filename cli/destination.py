"""Keeping `-o` from destroying a file that xnorforge did not write."""

from pathlib import Path

from ..model.checks import require


def require_replaceable(path: Path, start: bytes, kind: str, offset: int = 0) -> None:
    """Refuse `path` unless it is new, empty, or an earlier file of ours, known by its `start`."""
    if path.exists():
        require(path.is_file(), f"{path} is not a file; name a file")
        with path.open("rb") as file:
            head = file.read(offset + len(start))
            require(
                not head or head[offset:] == start,
                f"{path} exists and is not {kind}; choose another name or remove it",
            )


def require_replaceable_network(path: Path) -> None:
    # A safetensors file starts with the length of its header, in eight bytes.
    require_replaceable(path, b'{"__metadata__":{"xnorforge_format_version"', "a .bnn file", 8)
