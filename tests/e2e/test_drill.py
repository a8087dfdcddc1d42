import os
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.usefixtures("pi_command")

SMALL = ("--messages", "80", "--conversations", "10")


def drill(folder, *options):
    paths = os.pathsep.join(str(ROOT / each) for each in ("scripts", "tests"))
    command = [sys.executable, "-m", "drilling", "--folder", folder / "drill", *options]
    environment = os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            report = process.communicate()[0]
        finally:
            process.terminate()  # Unlike a kill, this lets it end its nodes.
    return process.returncode, report


def test_one_node_keeps_every_guarantee_under_faults(tmp_path):
    slow = ("hang_every_try", "freeze_host_briefly", "freeze_host_for_long")
    code, report = drill(tmp_path, *SMALL, "--skip", *slow)
    assert code == 0, report
    assert "last messages answered: 10 of 10" in report and "2 kill node" in report
    assert "full disk: a " in report or sys.platform != "linux"


@pytest.mark.usefixtures("postgres_server")  # Only to skip where there is no PostgreSQL.
def test_three_nodes_keep_every_guarantee_under_faults(tmp_path):
    slow = ("hang_every_try", "hang_provider", "take_provider_down", "suspend_node")
    # These stay within one daemon and one turn, so the drill of one node covers them.
    local = ("edit_prompt", "break_config", "fail_provider", "loop_model")
    local += ("refuse_message", "refuse_result", "flood_chat")
    code, report = drill(tmp_path, *SMALL, "--nodes", "3", "--no-mount", "--skip", *slow, *local)
    assert code == 0, report
    assert "last messages answered: 10 of 10" in report and "1 restart database" in report


def test_drill_fails_a_gateway_that_lets_the_token_through(tmp_path):
    size = ("--messages", "20", "--conversations", "10")
    code, report = drill(tmp_path, *size, "--sabotage", "--only")
    assert code == 1 and "BROKEN silence" in report, report
