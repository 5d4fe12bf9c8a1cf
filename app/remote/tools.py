# Batchdeck's helpers for files. Usage: measure PATHS | snapshot FOLDER COPY
#
# Passed to `python3 -c` on the cluster, so it uses only Python 3.6's standard library.

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from typing import Any, Dict, Iterator, List, Tuple

MOST_BYTES = 500 * 2**20
MOST_FILES = 20000
MEASURING_TIME = 4.0


def files_in(folder: str) -> Iterator[str]:
    """Relative names of all that is no real folder, leaving out git's own."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for name in names + links:
            yield os.path.relpath(os.path.join(parent, name), folder)


def sizes_in(path: str, unpack: bool) -> Iterator[int]:
    if os.path.isdir(path):
        yield from (os.lstat(os.path.join(path, name)).st_size for name in files_in(path))
    elif unpack and path.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as zipped:
            yield from (entry.file_size for entry in zipped.infolist())
    elif unpack and not path.lower().endswith((".tar", ".zst")):
        with tarfile.open(path) as archive:
            yield from (entry.size for entry in archive)
    else:
        yield os.path.getsize(path)


def measure(request: str) -> None:
    """For each path, a problem or else the least that it takes up once copied or unpacked."""
    deadline = time.monotonic() + MEASURING_TIME
    answers: List[Dict[str, Any]] = []
    for text, use in json.loads(request):
        path = wanted = os.fsdecode(text.encode())
        size = 0
        try:
            while use == "create" and not os.path.exists(path):
                path = os.path.dirname(path)
            os.stat(path)
            if use == "enter":
                os.chdir(path)
            elif not os.access(path, os.W_OK if path != wanted else os.R_OK):
                raise PermissionError(13, "Permission denied")
            for part in sizes_in(path, use == "unpack") if use in ("copy", "unpack") else ():
                size += part
                if time.monotonic() > deadline:
                    size = max(size, os.path.getsize(path))
                    break
            answers.append({"size": size})
        except OSError as error:
            answers.append({"problem": error.strerror or str(error)})
        except (tarfile.TarError, zipfile.BadZipFile, EOFError):
            answers.append({"problem": "Not an archive that can be unpacked"})
    print(json.dumps(answers))


def git_files(folder: str, *options: str) -> List[str]:
    command = ["git", "-C", folder, "ls-files", "-z", "--exclude-standard", *options]
    listed = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return [os.fsdecode(name).rstrip("/") for name in listed.split(b"\0") if name]


def sort_out(folder: str) -> Tuple[Iterator[str], List[str]]:
    """The files to copy, and what git ignores: data, environments and outputs, which are linked."""
    try:
        listed = git_files(folder, "--cached", "--others")
        ignored = git_files(folder, "--others", "--ignored", "--directory")
    except (OSError, subprocess.CalledProcessError):
        listed = []
    if not listed:
        return files_in(folder), []

    def with_submodules() -> Iterator[str]:
        for name in listed:
            path = os.path.join(folder, name)
            if os.path.isdir(path) and not os.path.islink(path):
                yield from (os.path.join(name, inner) for inner in files_in(path))
            elif os.path.lexists(path):
                yield name

    return with_submodules(), [name for name in ignored if "__pycache__" not in name]


def snapshot(folder: str, copy: str) -> None:
    os.chdir(folder)
    names, ignored = sort_out(folder)
    chosen: List[str] = []
    size = 0
    for name in names:
        chosen.append(name)
        size += os.lstat(name).st_size
        if size > MOST_BYTES or len(chosen) > MOST_FILES:
            sys.exit("It holds over 500 MB or 20,000 files. Have git ignore its data and outputs.")
    os.makedirs(copy, 0o700)
    try:
        fill(copy, folder, chosen, ignored)
    except OSError:
        shutil.rmtree(copy, ignore_errors=True)  # Half a copy would keep a full disk full.
        raise


def fill(copy: str, folder: str, chosen: List[str], ignored: List[str]) -> None:
    for name in chosen + ignored:
        target = os.path.join(copy, name)
        if os.path.lexists(target):
            continue
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.islink(name) or name in ignored:
            os.symlink(os.path.join(folder, name), target)
        else:
            shutil.copy2(name, target)


if __name__ == "__main__":
    actions: Dict[str, Any] = {"measure": measure, "snapshot": snapshot}
    try:
        actions[sys.argv[1]](*sys.argv[2:])
    except OSError as failure:
        sys.exit(f"{failure.filename}: {failure.strerror}.")
