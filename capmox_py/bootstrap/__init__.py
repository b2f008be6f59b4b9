"""What a guest reads on its first boot: identity, network and bootstrap data, packed into an ISO. Pure: no I/O."""
