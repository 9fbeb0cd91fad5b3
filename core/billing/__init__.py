"""What model calls cost: as recorded (`bill`), under a strategy (`meter`), and where it went (`ledger`)."""
