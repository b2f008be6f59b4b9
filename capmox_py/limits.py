"""The most that is read from objects, Secrets and Proxmox. Each limit lies well above real use.

They keep one bad input from taking the memory or time that all clusters share. docs/configuration.md lists them.
"""

SPEC_KIB = 128  # as JSON
LIST_ENTRIES = {"dnsServers": 32, "ipPoolRef": 32}  # each entry is copied to every NIC, or makes a claim

URLS = 64
CREDENTIAL_KIB = 8
CA_KIB = 512  # a distribution's whole bundle has about 220

REPLY_MIB = 16  # a listing takes about 0.5 KiB for each guest
AGENT_REPLY_MIB = 4
REPLY_TIMEOUTS = 2  # a reply that keeps trickling in is cut off after this many times the call's timeout
RANGE_NUMBERS = 8192  # in a list of CPUs or NUMA nodes; Linux supports no more CPUs
LEASES_PER_NIC = 64
