"""Give PyTorch back its own BLAS and LAPACK, in a process that had loaded others.

Linux's loader binds a library's calls to the first routine of that name in the process. Inside R that is R's BLAS,
not the one that PyTorch was built and tested with. OpenBLAS's `cblas_dgemm_batch` then ends the session with a
segmentation fault, and its threads do not heed `torch.set_num_threads`. Loader flags come too late once another
package has imported PyTorch, so we correct the table through which its library makes those calls.
"""

import ctypes
import mmap
import re
import struct
import sys
from itertools import count, takewhile
from pathlib import Path

import torch

ROUTINE = re.compile(rb"cblas_\w+|[sdcz][a-z0-9]+_")  # the C interface's names, and Fortran's

# From <dlfcn.h> and <elf.h>.
RTLD_DI_LINKMAP = 2
DT_PLTRELSZ, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ, DT_JMPREL, DT_RELACOUNT = 2, 5, 6, 7, 8, 23, 0x6FFFFFF9
ENTRY_BYTES = 24  # of a symbol, and of a relocation


def restore_blas() -> None:
    """Point each of PyTorch's calls to BLAS or LAPACK at the routine that it would find in a process of its own."""
    path = Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"
    if sys.platform != "linux" or not path.exists():
        return
    process, library = ctypes.CDLL(None), ctypes.CDLL(str(path))
    if not hasattr(process, "dgemm_") or _address(process, "dgemm_") == _address(library, "dgemm_"):
        return
    for name, slot in _calls(process, library):
        if (own := _address(library, name)) and own != slot.value:
            page = ctypes.addressof(slot) // mmap.PAGESIZE * mmap.PAGESIZE  # read-only in some builds
            if process.mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE) == 0:
                slot.value = own


def _address(library: ctypes.CDLL, name: str) -> int | None:
    """Of a routine in the library or in those that it depends on."""
    return ctypes.cast(getattr(library, name, None), ctypes.c_void_p).value  # type: ignore[arg-type]


def _calls(process: ctypes.CDLL, library: ctypes.CDLL) -> list[tuple[str, ctypes.c_void_p]]:
    """The BLAS and LAPACK routines that the library calls, each with the slot that holds its address."""
    link_map = ctypes.POINTER(ctypes.c_uint64)()  # the load address, the name, the dynamic section, ...
    process.dlinfo(ctypes.c_void_p(library._handle), RTLD_DI_LINKMAP, ctypes.byref(link_map))
    base, words = link_map[0], ctypes.cast(link_map[2], ctypes.POINTER(ctypes.c_uint64))
    dynamic = dict(takewhile(lambda entry: entry[0], ((words[i], words[i + 1]) for i in count(0, 2))))

    def address(tag: int) -> int:
        """glibc has added the load address to these, and musl has not."""
        return dynamic[tag] + base * (dynamic[tag] < base)

    # pip's build makes its calls through the first table, and conda-forge's through the second, which starts with
    # relocations that have no symbol.
    tables = (DT_JMPREL, DT_PLTRELSZ, 0), (DT_RELA, DT_RELASZ, ENTRY_BYTES * dynamic.get(DT_RELACOUNT, 0))
    entries = b"".join(
        ctypes.string_at(address(table) + skipped, dynamic[size] - skipped)
        for table, size, skipped in tables
        if table in dynamic
    )
    names, symbols, calls = address(DT_STRTAB), address(DT_SYMTAB), []
    for offset, info, _ in struct.iter_unpack("QQq", entries):
        name = ctypes.string_at(names + ctypes.c_uint32.from_address(symbols + ENTRY_BYTES * (info >> 32)).value)
        if ROUTINE.fullmatch(name):
            calls.append((name.decode(), ctypes.c_void_p.from_address(base + offset)))
    return calls
