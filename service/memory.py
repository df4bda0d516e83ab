"""Keeping the memory of a long-lived process small. Only glibc has these calls, or needs them."""

import ctypes

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "gnu_get_libc_version")
M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8


def keep_heap_small() -> None:
    """By default each thread keeps what it once used, as for a long history."""
    if _IS_GLIBC:
        _LIBC.mallopt(M_ARENA_MAX, 2)
        _LIBC.mallopt(M_MMAP_THRESHOLD, 2 * 2**20)


def give_back_freed_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
