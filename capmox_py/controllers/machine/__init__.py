"""The ProxmoxMachine controller. docs/architecture.md has the seven rules that its steps keep.

A reconcile looks at what is there and takes the next step. A step that has to wait raises `Wait`, so each flow reads
from top to bottom: `provision`, `health` once that is over, and `delete`.
"""
