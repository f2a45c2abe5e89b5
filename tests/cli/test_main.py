import os
import subprocess
import sys
from pathlib import Path

import pytest

from sheafdgl.cli import COMMANDS, main


@pytest.mark.parametrize("argument", ["--help", "list", "plugins"])
def test_quick_commands_load_no_heavy_library_and_print_in_any_locale(argument):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sheafdgl", argument],
        capture_output=True,
        encoding="utf-8",
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert argument != "list" or "81.30 ± 1.70" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "pandas", "dgl"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    result = cli(command, "--help")
    assert (result.exit_code, result.stdout.split()[2]) == (0, command)


def test_list(cli):
    rows = [line.split() for line in cli("list", "cora/sheaf-hyper*").stdout.splitlines()]
    assert rows[1] == ["cora/sheaf-hypergnn", "sheaf-hypergnn", "cora", "81.30", "±", "1.70"]
    assert [row[0] for row in rows[2:]] == ["cora/sheaf-hypergcn", "cora/sheaf-hypergnn-known"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list", "cora/sheaf-hypergn"], "Did you mean 'cora/sheaf-hypergnn'"),
        (["list", "--registry", "missing.toml"], "missing.toml"),
        (["run", "demo/mlp", "--set", "layers"], "KEY=VALUE"),
        (["run", "demo/mlp", "--set", "maps={name="], "not valid TOML"),
        (["run", "demo/mlp", "--set", "lr=fast"], "--set: lr = 'fast'"),
        (["rnu"], "Did you mean 'run'"),
    ],
)
def test_a_mistake_exits_2_with_a_few_lines(cli, arguments, message):
    result = cli(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) <= 5


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_exits_130(cli, command, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(main.get_command(None, command), "make_context", interrupt)
    result = cli(command)
    assert (result.exit_code, result.stderr) == (130, "Interrupted.\n")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize("argument", ["list", "--version"])
def test_output_to_a_full_disk_is_one_line_and_status_2(argument):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "sheafdgl", argument]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "Error: Cannot write the output: No space left on device. Make room.\n"
