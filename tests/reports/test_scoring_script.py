import json
import os
import subprocess
import sys
from pathlib import Path

from scripted_team import Team, verdict

SCRIPT = Path(__file__).parents[2] / "scripts" / "claim_scoring.py"
EVIDENCE = "It rained. Revenue fell 12% in Europe."
CLAIMS = {
    "Revenue in Europe dropped 12%.": "supported",
    "Revenue rose 12%.": "contradicted",
    "Revenue in Asia fell 12%.": "unsupported",
}


def test_script_scores_labelled_claims_with_the_configured_model(model, tmp_path):
    model.script = team = Team([])
    team.evaluate = lambda brief: (
        verdict(0.9)
        | {
            "verdicts": [
                {"sentence": 1, "span": "fell 12% in Europe", "verdict": "supported"}
                if "Europe" in brief["content"].partition("[")[0]
                else {"sentence": 1, "verdict": "unsupported"}
            ]
        }
    )
    lines = [{"claim": c, "evidence": EVIDENCE, "label": label} for c, label in CLAIMS.items()]
    (claims := tmp_path / "claims.jsonl").write_text("\n".join(map(json.dumps, lines)))
    local = {"baseUrl": model.url, "model": "scripted"}
    (config := tmp_path / "config.jsonc").write_text(json.dumps({"agent": {"localModel": local}}))
    folders = {"PI_GATEWAY_HOME": tmp_path / "home", "PI_CODING_AGENT_DIR": tmp_path / "pi"}
    done = subprocess.run(
        [sys.executable, SCRIPT, claims, "--config", config],
        capture_output=True,
        text=True,
        env=os.environ | folders,
    )
    assert [" ".join(line.split()) for line in done.stdout.splitlines()] == [
        "set label claims supported quoted uncited unsupported contradicted flagged",
        "all bad 2 0 0 0 1 1 100.0%",
        "all supported 1 1 0 0 0 0 0.0%",
    ], done.stderr
