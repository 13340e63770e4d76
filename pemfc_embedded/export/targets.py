"""The processors that an export is built for, and the tools that each needs."""

import os
import shutil
from dataclasses import dataclass

from pemfc_embedded.errors import PemfcError


@dataclass(frozen=True)
class Target:
    name: str
    install: str
    tool_prefix: str = ""
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()

    def compiler(self) -> list[str]:
        if self.emulator:
            return [f"{self.tool_prefix}gcc"]
        return os.environ.get("CC", "").split() or [next(filter(shutil.which, ("gcc", "clang")), "cc")]

    def missing_tools(self) -> list[str]:
        return [tool for tool in (self.compiler()[0], *self.emulator[:1]) if shutil.which(tool) is None]

    def require_tools(self) -> None:
        if missing := self.missing_tools():
            raise PemfcError(
                f"Building for {self.name} needs {' and '.join(missing)}, not found on PATH. {self.install}"
            )


def _memory(flash_origin: int, ram_origin: int, memory_bytes: int) -> str:
    return (
        f"-Wl,--defsym=flash_origin={flash_origin},--defsym=ram_origin={ram_origin},"
        f"--defsym=memory_bytes={memory_bytes}"
    )


def _cortex(name: str, fpu: str, board: str, counter: int, memory_bytes: int) -> Target:
    return Target(
        name,
        "On Debian or Ubuntu: apt install gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm",
        "arm-none-eabi-",
        (f"-mcpu={name}", "-mthumb", "-mfloat-abi=hard", f"-mfpu={fpu}", f"-DHARNESS_COUNTER={counter}u"),
        ("--specs=nano.specs", _memory(0, 0x2000_0000, memory_bytes)),
        ("qemu-system-arm", "-M", board, "-icount", "shift=7,align=off,sleep=off"),
    )


HOST = Target("host", "Install gcc or clang (on Debian or Ubuntu: apt install gcc), or name one in CC.")
TARGETS = {
    target.name: target
    for target in (
        HOST,
        _cortex("cortex-m4", "fpv4-sp-d16", "mps2-an386", 0x4002_8018, 4 << 20),
        _cortex("cortex-m7", "fpv5-sp-d16", "mps2-an500", 0x4002_8018, 4 << 20),
        _cortex("cortex-m55", "auto", "mps3-an547", 0x4930_2018, 512 << 10),
        Target(
            "rv32",
            "On Debian or Ubuntu: apt install gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf "
            "qemu-system-misc",
            "riscv64-unknown-elf-",
            ("-march=rv32imfc", "-mabi=ilp32f", "--specs=picolibc.specs"),
            (_memory(0x8000_0000, 0x8040_0000, 4 << 20),),
            ("qemu-system-riscv32", "-M", "virt", "-bios", "none", "-icount", "shift=0,align=off,sleep=off"),
        ),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise PemfcError(f"Unknown target {name!r}. Choose one of: {', '.join(TARGETS)}.")
    return TARGETS[name]
