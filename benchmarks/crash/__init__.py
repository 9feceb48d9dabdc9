"""The crash benchmark: real processes are killed, stopped and frozen, and a ledger outside the journal is checked."""
