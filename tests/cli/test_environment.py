import json
import os
import subprocess
import sys

PROBE = """
import json, os
before = dict(os.environ)
{}
print(json.dumps({{name: value for name, value in os.environ.items() if before.get(name) != value}}))
"""


def set_by(code, **given):
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("THP_", "GOMP_", "OMP_WAIT"))}
    command = [sys.executable, "-c", PROBE.format(code)]
    changed = json.loads(subprocess.run(command, env=bare | given, capture_output=True, check=True).stdout)
    return changed


def test_the_library_leaves_the_environment_alone():
    assert (
        set_by("import gpustyle, numpy; gpustyle.synthesize(numpy.eye(9), device='cpu').image; gpustyle.Painter") == {}
    )


def test_the_command_tunes_only_what_the_user_has_not():
    code = "from gpustyle.cli.main import main\ntry: main([])\nexcept SystemExit: pass"
    assert set_by(code) == {"THP_MEM_ALLOC_ENABLE": "1", "GOMP_SPINCOUNT": "2000"}
    assert set_by(code, THP_MEM_ALLOC_ENABLE="0", OMP_WAIT_POLICY="active") == {}
