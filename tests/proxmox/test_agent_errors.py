import pytest

from capmox_py.proxmox.errors import AgentRefused, AgentSilent, AgentUnable, refusal


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Agent error: Command guest-exec has been disabled: the command is not allowed", AgentUnable),
        ("Agent error: Failed to execute child process 'sh' (No such file or directory)", AgentUnable),
        ("Agent error: Command guest-exec has been disabled: the agent is in frozen state", AgentRefused),
        ("Agent error: PID 1201 does not exist", AgentRefused),
        ("VM 100 qga command 'guest-exec' failed - client closed connection", AgentRefused),
        ("VM 100 qga command 'guest-exec' failed - got timeout", AgentSilent),
    ],
)
def test_only_what_the_agent_will_never_do_counts_as_unable(text, kind):
    assert type(refusal(text)) is kind
