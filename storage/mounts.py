"""Whether a shared volume's file locks hold between machines, by how Linux mounted it."""

import re
from pathlib import Path

MOUNTS = Path("/proc/self/mounts")
# Of NFS, SMB and Lustre.
_LOCAL_OPTION = re.compile(r"nolock|local_lock=(all|flock|posix)|nobrl|localflock|noflock")
# Most of FUSE's file systems stand on an object store, which has no locks.
_LOCAL_KIND = re.compile(r"fuse(\.(?!ceph|glusterfs|juicefs).*)?|9p")


def why_locks_stay_local(path: Path) -> str | None:
    """The kind of file system or the mount option that is at fault, if any."""
    text = MOUNTS.read_text(errors="replace") if MOUNTS.exists() else ""
    mounts = {
        Path(point.replace(r"\040", " ")): (kind, options.split(","))
        for _, point, kind, options, *_ in map(str.split, text.splitlines())
    }
    path = path.resolve()
    kind, options = next((mounts[p] for p in (path, *path.parents) if p in mounts), ("", []))
    return (
        kind
        if _LOCAL_KIND.fullmatch(kind)
        else next(filter(_LOCAL_OPTION.fullmatch, options), None)
    )
