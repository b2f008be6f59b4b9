from tests.controllers.commands import command
from tests.controllers.patch_night import play


def test_a_patch_night_restarts_and_replaces_no_vm(stepped):
    def run(*arguments):
        result = command(stepped, *arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    play(stepped, run, stats_lag=10, tasks={"qmigrate": 3})
