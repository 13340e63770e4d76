"""Build the Cython bindings, and ship csrc/ and export/ as data packages."""

import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_namespace_packages, setup

# No contraction, so that the host gives the firmware's bits. -O2, because -O3 vectorises the kernels worse.
FLAGS = ["/O2", "/fp:precise"] if sys.platform == "win32" else ["-O2", "-g0", "-ffp-contract=off"]
DATA_PACKAGES = {"pemfc_embedded._csrc": "csrc", "pemfc_embedded._templates": "export"}


def extension(binding: Path) -> Extension:
    """One module per .pyx file, linked with the host sources that carry its name."""
    host_sources = sorted(Path("csrc/host").glob(f"{binding.stem}_*.c"))
    return Extension(
        f"pemfc_embedded._native.{binding.stem}",
        [path.as_posix() for path in (binding, *host_sources)],
        depends=sorted(path.as_posix() for path in Path("csrc").rglob("*.[ch]")),
        include_dirs=["csrc", numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
    )


setup(
    packages=[*find_namespace_packages(include=["pemfc_embedded*"]), *DATA_PACKAGES],
    package_dir={"pemfc_embedded": "pemfc_embedded", **DATA_PACKAGES},
    package_data={"": ["py.typed", "*.pyi", "*.j2"], **{name: ["**/*"] for name in DATA_PACKAGES}},
    include_package_data=False,
    ext_modules=cythonize(
        [extension(path) for path in sorted(Path("pemfc_embedded/_native").glob("*.pyx"))],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "boundscheck": False, "wraparound": False},
    ),
    options={"build_ext": {"parallel": 2}},
)
