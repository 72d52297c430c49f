"""The technical report, for an auditor: of a fit, of a bank with or without data, or of an adaptive study."""
