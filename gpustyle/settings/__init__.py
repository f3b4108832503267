"""Every setting, with its default, range and help. Flags, config keys and the reference derive from these."""
