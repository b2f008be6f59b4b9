"""The ProxmoxMachine controller. docs/architecture.md has the rules that its steps keep."""
