"""The lab: a page on this machine that asks the engine for every number that it shows."""
