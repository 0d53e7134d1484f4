import json
from pathlib import Path

import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.inspect import inspect_log
from dr4sr.errors import UserError

SAMPLES = Path(__file__).parent / "samples"
CASES = [json.loads(line) for line in (SAMPLES / "expected.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_sample_gives_its_stated_result(case):
    options = case["options"]
    config = DataConfig(**{k[2:]: v for k, v in zip(options[::2], options[1::2], strict=True)})
    if "sequences" in case:
        report = json.loads(json.dumps(inspect_log(SAMPLES / case["file"], config, True)))
        assert report["sequences"] == case["sequences"]
        assert report["interactions"] == sum(map(len, case["sequences"].values()))
    else:
        with pytest.raises(UserError, match=f"(?i){case['error_mentions']}"):
            inspect_log(SAMPLES / case["file"], config, True)
