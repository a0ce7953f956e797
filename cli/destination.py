"""Keeping `-o` from destroying a file that xnorforge did not write."""

from pathlib import Path

from ..model.checks import require


def require_replaceable(path: Path, start: bytes, kind: str) -> None:
    """Refuse `path` unless it is new, empty, or an earlier file of ours, known by its `start`."""
    if path.exists():
        require(path.is_file(), f"{path} is not a file; name a file")
        with path.open("rb") as file:
            require(
                file.read(len(start)) in (b"", start),
                f"{path} exists and is not {kind}; choose another name or remove it",
            )
