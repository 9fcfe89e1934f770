"""Recognises the errors that a limit of the machine causes."""

import errno
import sys

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def blame_machine(error: Exception) -> str | None:
    """What to tell the user, unless the error may be a fault of tercet's."""
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        return f"The output could not be written: {error.strerror}."
    if isinstance(error, PermissionError):
        return f"Cannot use {error.filename}: {error.strerror}."
    if limit := address_limit():  # libraries then fail in many ways: to load, to start a thread, to allocate
        return (
            f"Out of memory, it seems ({type(error).__name__}: {str(error)[:100]}). "
            f"This process may use {limit / 1e9:.1f} GB of address space; raise that with ulimit -v."
        )
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns, a smaller model or a smaller trainer.batch_size."
    return None


def address_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit
