import subprocess
import sys

import click
import pandas as pd
import pytest
from click.testing import CliRunner

from tcdf.cli.main import main
from tcdf.cli.options import SettingsCommand
from tcdf.cli.terminal import print_table
from tcdf.discovery.settings import DiscoverySettings


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from tcdf.cli.main import main; main(['--help'], standalone_mode=False);"
        "print({'numpy', 'pandas', 'prefect', 'pydantic', 'rich', 'torch'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "serve" in output
    assert output.endswith("set()\n")


def test_every_command_has_help():
    for name in main.list_commands(click.Context(main)):
        assert f"Usage: main {name}" in CliRunner().invoke(main, [name, "--help"]).output


def test_our_errors_are_one_line(tmp_path):
    result = CliRunner().invoke(main, ["run", str(tmp_path / "absent.yaml")])
    assert result.exit_code == 1
    assert result.output.startswith("Error: There is no config file")
    assert result.output.count("\n") == 1


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["--max-lag", "3", "--targets", "a", "--targets", "b*"], {"max_lag": 3, "targets": ("a", "b*")}),
        (["--events", "{fair: [2026-05-01]}"], {"events": {"fair": ("2026-05-01",)}}),
        (
            ["--allowed", "{service}/load -> {service}/cpu"],
            {"allowed": [("{service}/load", "{service}/cpu")]},
        ),
        (["--required", "{host}:in -> out:{host}"], {"required": [("{host}:in", "out:{host}")]}),
        (["--targets", "[a, b]"], {"targets": ("a", "b")}),
        (["--tiers", "[a, b]", "--tiers", "c"], {"tiers": [["a", "b"], ["c"]]}),
        (["--tiers", "[[a, b], [c]]"], {"tiers": [["a", "b"], ["c"]]}),
    ],
)
def test_options_come_from_settings(typed, expected):
    @click.command(cls=SettingsCommand, settings={"given": "tcdf.discovery.settings:DiscoverySettings"})
    def command(given):
        return DiscoverySettings.of(given)

    assert command.main(typed, standalone_mode=False) == DiscoverySettings(**expected)


def test_a_table_shows_durations_briefly(capsys):
    print_table(pd.DataFrame({"lag_time": pd.to_timedelta(["0min", "10min", "2D"])}))
    assert capsys.readouterr().out == "lag_time\n0\n10 min\n2 d\n"


def test_a_table_shows_names_as_text(capsys):
    print_table(pd.DataFrame({"cause": ["[red]\x1b[2J", "b", "c"], "p": [0.12345, None, 1.0]}), limit=2)
    assert capsys.readouterr().out == "cause             p\n[red]\\x1b[2J  0.123\nb\n… and 1 more\n"
