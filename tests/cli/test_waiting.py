import signal
import subprocess
import sys
import time

from stabkit.cli import main

# A call that never returns to Python stands for the compiler, or for a library's long fit.
STUCK = """
import hashlib, sys
from stabkit import cli
from stabkit.cli import commands

def stuck(*_):
    print("working", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

commands.run, sys.argv[1:] = stuck, ["run"]
sys.exit(cli.console())
"""


def test_ctrl_c_stops_a_command_that_is_inside_a_long_call():
    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", STUCK], preexec_fn=interruptible, **pipes
    ) as child:
        try:
            assert child.stdout.readline() == "working\n"
            time.sleep(0.5)  # for the call to begin
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == 130
            assert child.stderr.read().count("interrupted") == 1
        finally:
            child.kill()


def test_redirected_progress_is_plain_lines_with_the_stage(capsys):
    assert main(["advise", "planted", "--pilot", "10", "--splits", "2", "--shuffles", "19"]) == 0
    out, err = capsys.readouterr()
    stages = [line.partition(",")[0] for line in err.splitlines() if line.startswith("Stage")]
    assert list(dict.fromkeys(stages)) == [f"Stage {k} of 5" for k in range(1, 6)]
    assert "\r" not in err
    assert "Stage" not in out
