import os
import subprocess
import sys

SCRIPT = """
from floorjax.launch.command import Command

@Command("").launcher
def main():
    import jax
    jax.monitoring.register_event_listener(lambda name, **_: name.endswith("cache_hits") and print("kept"))
    print(jax.jit(lambda x: 3 * x)(2))

main([])
"""


def test_compiled_code_is_kept_for_a_month_and_a_damaged_entry_is_harmless(tmp_path):
    def run():
        variables = {"XDG_CACHE_HOME": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        variables |= {"PATH": os.environ["PATH"], "JAX_PLATFORMS": "cpu"}
        done = subprocess.run([sys.executable, "-c", SCRIPT], env=variables, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout.split()

    assert run() == ["6"]
    (entry,) = tmp_path.glob("floorjax/compiled/*/*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert run() == ["6"]
    os.utime(entry, (0, 0))
    assert run() == ["6"] and run() == ["kept", "6"]
