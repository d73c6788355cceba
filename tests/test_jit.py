import subprocess
import sys


def test_a_cached_kernel_sees_a_change_two_files_away(tmp_path):
    def write(name, imports, value):
        (tmp_path / f"{name}.py").write_text(
            f"from crowdlib._jit import kernel\n{imports}\n"
            f"@kernel\ndef {name}():\n    return {value}\n"
        )

    def run():
        command = [sys.executable, "-B", "-c", "from outer import outer; print(outer())"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    write("outer", "from middle import middle", "middle()")
    write("middle", "from inner import inner", "inner()")
    write("inner", "", 1)
    assert run() == "1"
    assert list(tmp_path.glob("__pycache__/outer*.nbi"))
    write("inner", "", 22)
    assert run() == "22"
