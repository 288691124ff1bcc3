"""`sketchdist init`: the job files and their companions, for users with no checkout."""

from pathlib import Path

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import say

FOLDERS = ("jobs", "shards", "cluster", "infra")
IGNORED = b"# `ray job submit --working-dir` leaves these out too.\n/runs/\n"
PACKAGE = Path(__file__).parents[1]


def init(folder: str) -> None:
    """A file that is there already is left as it is."""
    if storage.is_remote(folder):
        raise UserError("init writes to a local folder.")
    source = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent  # a wheel, or a checkout
    written, target = 0, Path(folder).expanduser()
    storage.create(storage.absolute(target / ".gitignore"), IGNORED)
    for file in sorted(file for name in FOLDERS for file in (source / name).rglob("*") if _is_ours(file)):
        copy, data = target / file.relative_to(source), file.read_bytes()
        if not copy.exists():
            storage.write(storage.absolute(copy), data)
            copy.chmod(copy.stat().st_mode | 0o111 * data.startswith(b"#!"))
            written += 1
        elif copy.read_bytes() != data:
            say(f"Kept {copy}, which differs from the packaged one.")
    say(f"Wrote {written} files to {target.absolute()}. There, try: sketchdist run jobs/train_gen.yaml")


def _is_ours(file: Path) -> bool:
    """A checkout's infra/.env holds its owner's secrets, and .gitignore keeps the new one out of git."""
    return file.is_file() and (file.name == ".gitignore" or not file.name.startswith("."))
