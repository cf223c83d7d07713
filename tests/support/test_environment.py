import ctypes
import shutil
import subprocess

import pytest

from shelfsight.support.environment import load_cusolver


@pytest.mark.skipif(not shutil.which("gcc"), reason="The stand-in for cuSOLVER needs gcc")
def test_pips_cusolver_is_found_by_its_name_alone_as_tensorflow_asks(tmp_path, monkeypatch):
    name, folder = "libcusolver.so.999", tmp_path / "nvidia/cusolver/lib"
    folder.mkdir(parents=True)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-xc", "-", "-o", folder / name]
    subprocess.run(command, input=b"int answer(void) { return 7; }", check=True)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(OSError):
        ctypes.CDLL(name)
    load_cusolver()
    assert ctypes.CDLL(name).answer() == 7
