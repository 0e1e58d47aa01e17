import json
import shlex

import pytest

from bellmark.cli.main import BAD_INPUT, main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in a scratch folder, and gives its report, its JSON or its error."""
    monkeypatch.chdir(tmp_path)

    def call(line, status=0, *, after_report=False):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        if status == BAD_INPUT:
            assert bool(out) == after_report
            return err
        return json.loads(out, parse_constant=pytest.fail) if "--json" in line else out

    return call
