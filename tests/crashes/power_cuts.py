"""What a power cut could leave of a folder, at each moment of one command.

A file's bytes last only once the file is synced, and a name comes or goes only once its folder is. SQLite's
syncs are seen through its VFS, so the catalog's files are treated like any others.
"""

import _sqlite3
import ctypes
import os
import shutil
import stat
import threading
from contextlib import suppress
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_void_p
from dataclasses import dataclass
from pathlib import Path

# The kernel may write any unsynced change early. These are the orders that do the most harm.
SURVIVORS = NOTHING, DELETIONS, NAMES = ("nothing unsynced", "unsynced deletions", "unsynced names")


@dataclass(frozen=True)
class Image:
    """A folder after a power cut."""

    moment: str
    entries: tuple[tuple[str, bytes | None, int], ...]
    """Each path with its bytes, or None for a folder, and its time of change."""
    is_after_command: bool

    def restore(self, folder):
        shutil.rmtree(folder)
        folder.mkdir()
        for name, content, changed in self.entries:
            if content is None:
                (folder / name).mkdir(0o700)
            else:
                (folder / name).write_bytes(content)
                os.utime(folder / name, ns=(changed, changed))


class Disk:
    """Follows every sync in this process from now on. All that is in the folder so far counts as synced."""

    def __init__(self, folder):
        self._folder = folder.resolve()
        self._descriptors = {}  # Never closed: an inode could be reused, and SQLite would lose its locks.
        self._names, self._contents, self._images = {}, {}, {}
        self._lock = threading.Lock()
        self._root = self._inode(folder)
        for path in (folder, *folder.rglob("*")):
            self._persist(self._inode(path))
        fsync = os.fsync

        def synced(descriptor):
            self._sync(os.readlink(f"/proc/self/fd/{descriptor}"))
            fsync(descriptor)

        os.fsync = synced
        self._callbacks = _follow_sqlite(self._sync)

    def images(self):
        """Return each different image that a cut could have left so far, or could leave now."""
        with self._lock:
            self._cut("after the command", is_after_command=True)
        return list(self._images.values())

    def _sync(self, path):
        if Path(path).is_relative_to(self._folder):
            with self._lock:
                self._cut(f"before a sync of {Path(path).relative_to(self._folder)}")
                self._persist(self._inode(path))

    def _cut(self, moment, is_after_command=False):
        for survivors in SURVIVORS:
            entries = tuple(self._walk(self._root, "", survivors))
            key = (is_after_command, *(entry[:2] for entry in entries if not entry[0].endswith("-shm")))
            self._images.setdefault(key, Image(f"{moment}, keeping {survivors}", entries, is_after_command))

    def _walk(self, folder, prefix, survivors):
        names = self._listing(folder) if survivors == NAMES else self._names.get(folder, {})
        if survivors == DELETIONS:
            names = {name: names[name] for name in names.keys() & os.listdir(self._descriptors[folder])}
        for name, inode in sorted(names.items()):
            if self._is_folder(inode):
                yield prefix + name, None, 0
                yield from self._walk(inode, f"{prefix}{name}/", survivors)
            else:
                yield prefix + name, *self._contents.get(inode, (b"", 0))

    def _persist(self, inode):
        if self._is_folder(inode):
            self._names[inode] = self._listing(inode)
        else:
            facts = os.fstat(descriptor := self._descriptors[inode])
            self._contents[inode] = (os.pread(descriptor, facts.st_size, 0), facts.st_mtime_ns)

    def _listing(self, folder):
        names, descriptor = {}, self._descriptors[folder]
        for name in os.listdir(descriptor):
            with suppress(FileNotFoundError):  # Another thread has just deleted it.
                names[name] = self._inode(name, descriptor)
        return names

    def _inode(self, path, folder=None):
        inode = os.stat(path, dir_fd=folder).st_ino
        if inode not in self._descriptors:
            self._descriptors[inode] = os.open(path, os.O_RDONLY, dir_fd=folder)
        return inode

    def _is_folder(self, inode):
        return stat.S_ISDIR(os.fstat(self._descriptors[inode]).st_mode)


_Sync = CFUNCTYPE(c_int, c_void_p, c_int)
_OpenFolder = CFUNCTYPE(c_int, c_char_p, c_void_p)


class _Methods(ctypes.Structure):
    """`sqlite3_io_methods`."""

    _fields_ = (("version", c_int), ("first", c_void_p * 4), ("sync", _Sync), ("last", c_void_p * 13))


_Open = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(POINTER(_Methods)), c_int, c_void_p)


class _Vfs(ctypes.Structure):
    """`sqlite3_vfs`."""

    _fields_ = (
        ("sizes", c_int * 3),
        ("first", c_void_p * 3),
        ("open", _Open),
        ("others", c_void_p * 12),
        ("set_system_call", CFUNCTYPE(c_int, c_void_p, c_char_p, _OpenFolder)),
        ("get_system_call", CFUNCTYPE(c_void_p, c_void_p, c_char_p)),
    )


def can_follow_syncs():
    return os.path.isdir("/proc/self/fd") and hasattr(_sqlite(), "sqlite3_vfs_find")


def _sqlite():
    return ctypes.CDLL(getattr(_sqlite3, "__file__", None))


def _follow_sqlite(on_sync):
    """Have each path reported that SQLite syncs. Returns the callbacks, which must be kept alive."""
    find = _sqlite().sqlite3_vfs_find
    find.restype = POINTER(_Vfs)
    vfs = find(None).contents
    real_open = _Open(ctypes.cast(vfs.open, c_void_p).value)
    real_open_folder = _OpenFolder(vfs.get_system_call(ctypes.byref(vfs), b"openDirectory"))

    @_Open
    def open_file(own_vfs, name, file, flags, flags_out):
        code = real_open(own_vfs, name, file, flags, flags_out)
        if name and file[0]:
            path, real = os.fsdecode(ctypes.string_at(name)), file[0].contents
            methods = _Methods.from_buffer_copy(real)
            methods.sync = _Sync(lambda *arguments: on_sync(path) or real.sync(*arguments))
            callbacks.append(methods)
            file[0] = ctypes.pointer(methods)
        return code

    @_OpenFolder
    def open_folder(name, descriptor):  # SQLite opens a file's folder only to sync it.
        on_sync(os.path.dirname(os.fsdecode(name)))
        return real_open_folder(name, descriptor)

    callbacks = [open_file, open_folder]
    vfs.open = open_file
    vfs.set_system_call(ctypes.byref(vfs), b"openDirectory", open_folder)
    return callbacks
