"""Build sparsesvd 0.2.2 from its source distribution, and install it into the environment of this interpreter.

pip downloads the archive from the configured package index and verifies its hash before any of it runs. The build
needs a C compiler. setuptools and Cython are installed into a temporary directory, not into the environment.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SHA256 = "3f775ac22a35764dad97c0d83b2cb47caa46fd11d0f6a9eb1883a0e07dd88df8"
REQUIREMENT = f"sparsesvd==0.2.2 --hash=sha256:{SHA256}"
BUILD_REQUIREMENTS = "setuptools>=84", "Cython>=3.3"

# pip runs setup.py even to download the archive, so the file cannot be patched first. This sitecustomize module
# provides the two obsolete modules that setup.py imports.
SITE_CUSTOMIZATION = """
import functools, sys, types

def use_setuptools():
    import setuptools

    original_setup = setuptools.setup

    @functools.wraps(original_setup)
    def setup(**metadata):
        # py_modules disables package discovery, which fails on this layout. Cython is not a runtime dependency.
        return original_setup(**metadata | {"py_modules": [], "install_requires": ["scipy"]})

    setuptools.setup = setup

def get_numpy_include_dirs():
    import numpy

    return [numpy.get_include()]

sys.modules["ez_setup"] = types.SimpleNamespace(use_setuptools=use_setuptools)
sys.modules["numpy.distutils.misc_util"] = types.SimpleNamespace(get_numpy_include_dirs=get_numpy_include_dirs)
"""


def install_sparsesvd(build_directory: Path) -> None:
    pip_install = [sys.executable, "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip_install, "--target", build_directory, *BUILD_REQUIREMENTS], check=True)
    (build_directory / "sitecustomize.py").write_text(SITE_CUSTOMIZATION)
    requirements_path = build_directory / "requirements.txt"
    requirements_path.write_text(REQUIREMENT)
    options = ["--no-binary=sparsesvd", "--no-build-isolation", "--no-deps", "--require-hashes"]
    python_path = os.pathsep.join(filter(None, [str(build_directory), os.environ.get("PYTHONPATH")]))
    subprocess.run(
        [*pip_install, *options, "--requirement", requirements_path],
        check=True,
        env=os.environ | {"PYTHONPATH": python_path},
    )
    subprocess.run([sys.executable, "-c", "import sparsesvd"], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        try:
            install_sparsesvd(Path(directory))
        except subprocess.CalledProcessError:
            sys.exit("error: sparsesvd was not installed; see the output above. The build needs a C compiler.")
    print(f"sparsesvd is installed in {sys.prefix}")
